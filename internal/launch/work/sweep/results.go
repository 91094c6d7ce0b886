package sweep

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
)

// WriteResults writes a table with a row for each task. Its columns are those of all the
// tasks, by name, and then what became of each. headers holds the job's keys under [HeaderPrefix].
func WriteResults(w io.Writer, tasks []api.Task, headers map[string]bool) error {
	var names []string
	column := map[string]int{}
	rows, anyPlain := make([]Row, len(tasks)), len(tasks) == 0
	for i, task := range tasks {
		row, ok := ParseRow(task.Payload)
		if key, _ := row.Header.Meta(); !ok || !headers[key] {
			anyPlain = true
			continue
		}
		rows[i] = row
		for _, name := range row.Header {
			if _, known := column[name]; !known {
				column[name], names = len(names), append(names, name)
			}
		}
	}
	own := []string{"task", "state", "attempts", "host", "seconds", "result", "message"}
	if anyPlain {
		own = slices.Insert(own, 0, "payload")
	}
	for _, name := range own {
		for slices.Contains(names, name) {
			name = "nsd_" + name
		}
		names = append(names, name)
	}

	err := writeRow(w, names)
	for i := 0; i < len(tasks) && err == nil; i++ {
		cells := make([]string, len(column), len(names))
		for j, name := range rows[i].Header {
			cells[column[name]] = rows[i].Values[j]
		}
		if rows[i].Header == nil {
			cells = append(cells, string(tasks[i].Payload))
		} else if anyPlain {
			cells = append(cells, "")
		}
		err = writeRow(w, append(cells, outcome(tasks[i])...))
	}
	return err
}

func outcome(t api.Task) []string {
	seconds := ""
	if !t.EndedAt.IsZero() {
		seconds = fmt.Sprintf("%.3f", t.EndedAt.Sub(t.StartedAt).Seconds())
	}
	result, hadLineFeed := strings.CutSuffix(string(t.Result), "\n")
	if hadLineFeed {
		result = strings.TrimSuffix(result, "\r")
	}
	return []string{fmt.Sprint(t.Task), string(t.State), fmt.Sprint(t.Attempt - t.Unstarted), t.Host, seconds, result, t.Message}
}

var (
	number  = regexp.MustCompile(`^ *[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?%? *$`)
	formula = regexp.MustCompile(`^(\s*[-+=@]|[\t\r])`)
)

// writeRow is stricter than encoding/csv, which leaves semicolons and tabs unquoted. A
// spreadsheet may split a cell there, and run what follows.
func writeRow(w io.Writer, cells []string) error {
	var line []byte
	for _, cell := range cells {
		// One stray byte would have the whole file read in another encoding, or not at all.
		cell = strings.ReplaceAll(strings.ToValidUTF8(cell, "\ufffd"), "\x00", "\ufffd")
		if formula.MatchString(cell) && !number.MatchString(cell) {
			cell = "'" + cell
		}
		if strings.ContainsAny(cell, separators+"\"\r\n") {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		line = append(append(line, cell...), ',')
	}
	line[len(line)-1] = '\n'
	_, err := w.Write(line)
	return err
}
