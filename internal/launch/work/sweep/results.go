package sweep

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
)

// maxFields bounds the columns that results add, as every row has a cell for each.
const maxFields = 1000

var outcomeNames = []string{"task", "state", "attempts", "host", "seconds", "result", "message"}

// isResults reports whether a table began as one that [Results.Write] wrote.
func isResults(header []string) bool {
	for _, own := range outcomeNames[:3] {
		if !slices.ContainsFunc(header, func(name string) bool { return strings.ReplaceAll(name, "nsd_", "") == own }) {
			return false
		}
	}
	return true
}

// Results is what became of a job's tasks.
type Results struct {
	Tasks []api.Task
	// Keys holds the job's keys under [HeaderPrefix], and [FieldsKey] if it has that.
	Keys map[string]bool
	// Read returns a task's result. That may be large, so only one is held at a time.
	Read func(api.Task) []byte
	Warn func(string)
}

// A columnSet numbers names in the order in which they came.
type columnSet struct {
	names  []string
	number map[string]int
}

func (c *columnSet) has(name string) bool {
	_, ok := c.number[name]
	return ok
}

func (c *columnSet) add(name string) {
	if c.number == nil {
		c.number = map[string]int{}
	}
	if !c.has(name) {
		c.number[name], c.names = len(c.names), append(c.names, name)
	}
}

// addAnew adds a column even if its name is taken.
func (c *columnSet) addAnew(name, prefix string) {
	for c.has(name) {
		name = prefix + name
	}
	c.add(name)
}

// cells returns a cell for each column.
func (c *columnSet) cells(r Row) []string {
	cells := make([]string, len(c.names))
	for i, name := range r.Header {
		if c.has(name) {
			cells[c.number[name]] = r.Values[i]
		}
	}
	return cells
}

// Write writes a table with a row for each task. Its columns are those of all the tasks, by
// name, then what became of each, and then the fields of their results.
func (r Results) Write(w io.Writer) error {
	var given, all columnSet
	rows, anyPlain := make([]Row, len(r.Tasks)), len(r.Tasks) == 0
	for i, task := range r.Tasks {
		row, ok := ParseRow(task.Payload)
		if key, _ := row.Header.Meta(); !ok || !r.Keys[key] {
			anyPlain = true
			continue
		}
		rows[i] = row
		for _, name := range row.Header {
			given.add(name)
			all.add(name)
		}
	}
	if anyPlain {
		all.addAnew("payload", "nsd_")
	}
	for _, name := range outcomeNames {
		all.addAnew(name, "nsd_")
	}
	fields := r.fieldColumns()
	for _, name := range fields.names {
		all.addAnew(name, "result_")
	}

	err := writeRow(w, all.names)
	for i := 0; i < len(r.Tasks) && err == nil; i++ {
		cells, result := given.cells(rows[i]), r.Read(r.Tasks[i])
		if rows[i].Header == nil {
			cells = append(cells, string(r.Tasks[i].Payload))
		} else if anyPlain {
			cells = append(cells, "")
		}
		if cells = append(cells, outcome(r.Tasks[i], result)...); fields.names != nil {
			found, _ := fieldsOf(result)
			cells = append(cells, fields.cells(found)...)
		}
		err = writeRow(w, cells)
	}
	return err
}

func (r Results) fieldColumns() (fields columnSet) {
	if !r.Keys[FieldsKey] {
		return fields
	}
	warned := false
	for _, task := range r.Tasks {
		found, malformed := fieldsOf(r.Read(task))
		if malformed && !warned {
			warned = true
			r.Warn(fmt.Sprintf("a result that is not one JSON object with distinct names fills no columns; the first such is that of task %d", task.Task))
		}
		for _, name := range found.Header {
			if len(fields.names) == maxFields && !fields.has(name) {
				r.Warn(fmt.Sprintf("only the first %d fields of the results get columns; the rest are in the column result", maxFields))
				return fields
			}
			if hasText(name) {
				fields.add(name)
			}
		}
	}
	return fields
}

func outcome(t api.Task, result []byte) []string {
	seconds := ""
	if !t.EndedAt.IsZero() {
		seconds = fmt.Sprintf("%.3f", t.EndedAt.Sub(t.StartedAt).Seconds())
	}
	text, hadLineFeed := strings.CutSuffix(string(result), "\n")
	if hadLineFeed {
		text = strings.TrimSuffix(text, "\r")
	}
	return []string{fmt.Sprint(t.Task), string(t.State), fmt.Sprint(t.Attempt - t.Unstarted), t.Host, seconds, text, t.Message}
}

// writeRow is stricter than encoding/csv, which leaves semicolons and tabs unquoted. A
// spreadsheet may split a cell there, and run what follows.
func writeRow(w io.Writer, cells []string) error {
	var line []byte
	for _, cell := range cells {
		// One stray byte would have the whole file read in another encoding, or not at all.
		cell = strings.ReplaceAll(strings.ToValidUTF8(cell, "\ufffd"), "\x00", "\ufffd")
		cell = guard(cell)
		if strings.ContainsAny(cell, separators+"\"\r\n") {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		line = append(append(line, cell...), ',')
	}
	line[len(line)-1] = '\n'
	_, err := w.Write(line)
	return err
}
