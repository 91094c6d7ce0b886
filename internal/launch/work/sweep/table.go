package sweep

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/lazy"
	"github.com/nsd/nsd/internal/lines"
)

// maxSeparators bounds a table's fields, each of which costs many times its one byte.
const maxSeparators = 16_000_000

// A Table is a file's rows, ready to be submitted.
type Table struct {
	Header   Header
	Payloads [][]byte
	// Needs has what each row asks for, if the table has the column nsd_gpus or nsd_cpus.
	Needs []Needs
	// Warnings tell of what was kept as it stood, but may not be what its writer meant.
	Warnings []string
}

// Needs is a task's size. A part that is not given is nil.
type Needs struct{ GPUs, CPUs *uint32 }

// ReadTable reads a CSV file or, for "-", standard input. An error names the line and the cause.
func ReadTable(path string) (Table, error) {
	text, err := lines.ReadText(path)
	if err != nil {
		return Table{}, err
	}
	table, err := parseTable(text)
	if err != nil {
		return Table{}, fmt.Errorf("%s, %w", lines.Source(path), err)
	}
	return table, nil
}

func checkText(text string) error {
	at, count := record{}, 0
	for line := range strings.Lines(text) {
		at.line++
		for _, separator := range separators {
			count += strings.Count(line, string(separator))
		}
		switch {
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			return at.errorf("it is not UTF-8 text; save the table as CSV in UTF-8")
		case count > maxSeparators:
			return at.errorf("a table may have %d commas, semicolons and tabs; split the file", maxSeparators)
		}
	}
	return nil
}

func parseTable(text string) (table Table, err error) {
	if err := checkText(text); err != nil {
		return table, err
	}
	records, err := split(text)
	if err != nil || len(records) == 0 {
		return table, err
	}
	header, rows := records[0], records[1:]
	if isResults(header.fields) {
		for _, r := range records {
			for i, field := range r.fields {
				r.fields[i] = unguard(field)
			}
		}
	}
	kept, err := namedColumns(header, rows)
	if err = cmp.Or(err, checkNoTitle(text, header), checkFirstRow(header, rows)); err != nil {
		return table, err
	}
	pick := func(r record) (fields []string) {
		for _, i := range kept {
			fields = append(fields, r.fields[i])
		}
		return fields
	}
	table.Header, table.Warnings = trimmed(pick(header)), warnings(header, rows)
	// Every payload repeats the names, so a small file can make far more than its size.
	names := len(Row{table.Header, make([]string, len(kept))}.payload())
	total := names * len(rows)
	for _, row := range rows {
		if strings.HasPrefix(row.fields[0], "\ufeff") || repeatsHeader(row, header) {
			return Table{}, row.errorf("it repeats the header, as where two files were joined; remove it")
		}
		payload := Row{table.Header, pick(row)}.payload()
		if len(payload) > api.MaxValueBytes {
			return Table{}, row.errorf("the row takes %d bytes with its columns' names; the limit is %d", len(payload), api.MaxValueBytes)
		}
		if total += len(payload) - names; total > lines.MaxFileBytes {
			const tooLarge = "the %d rows take over the limit of %d MiB, as each repeats these %d bytes of names; shorten the names, or split the file"
			return Table{}, header.errorf(tooLarge, len(rows), lines.MaxFileBytes>>20, names)
		}
		table.Payloads = append(table.Payloads, payload)
	}
	if table.Needs, err = needsOf(header, rows); err != nil {
		return Table{}, err
	}
	return table, nil
}

// pandas writes 2.0 in a column that has empty cells.
var wholeNumber = lazy.Regexp(`^(\d+)([.,]0{1,2})?$`)

func needsOf(header record, rows []record) (needs []Needs, _ error) {
	for column, name := range trimmed(header.fields) {
		isGPUs := strings.EqualFold(name, "nsd_gpus")
		if !isGPUs && !strings.EqualFold(name, "nsd_cpus") {
			continue
		}
		if needs == nil {
			needs = make([]Needs, len(rows))
		}
		for i, row := range rows {
			cell := strings.TrimSpace(row.fields[column])
			switch n, err := strconv.ParseUint(wholeNumber().ReplaceAllString(cell, "$1"), 10, 32); {
			case cell == "":
			case err != nil || n > api.MaxSlots:
				return nil, row.errorf("%s is %.80q; give a whole number from 0 to %d, or leave it empty", name, cell, api.MaxSlots)
			case isGPUs:
				needs[i].GPUs = new(uint32(n))
			default:
				needs[i].CPUs = new(uint32(n))
			}
		}
	}
	return needs, nil
}

func trimmed(fields []string) (texts []string) {
	for _, field := range fields {
		texts = append(texts, strings.TrimSpace(field))
	}
	return texts
}

// namedColumns checks the header, and leaves out the columns that are empty throughout.
func namedColumns(header record, rows []record) (kept []int, _ error) {
	seen := map[string]int{}
	for i, name := range trimmed(header.fields) {
		switch {
		case seen[name] > 0:
			return nil, header.errorf("columns %d and %d are both named %.80q; rename one", seen[name], i+1, name)
		case name != "":
			kept, seen[name] = append(kept, i), i+1
		case !slices.ContainsFunc(rows, func(r record) bool { return hasText(r.fields[i]) }):
		case i == 0:
			return nil, header.errorf("column 1 has no name; name it or remove it (in pandas, save with index=False)")
		default:
			return nil, header.errorf("column %d has no name; name it or, if this line is a title, remove all that is above the header", i+1)
		}
	}
	return kept, nil
}
