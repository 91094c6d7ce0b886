package sweep

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/lines"
)

const (
	separators = ",;\t"
	// maxSeparators bounds a table's fields, each of which costs many times its one byte.
	maxSeparators = 16_000_000
)

// A Table is a file's rows, ready to be submitted.
type Table struct {
	Header   Header
	Payloads [][]byte
	// Warnings tell of what was kept as it stood, but may not be what its writer meant.
	Warnings []string
}

// ReadTable reads a CSV file or, for "-", standard input. An error names the line and the cause.
func ReadTable(path string) (Table, error) {
	var text strings.Builder
	count := 0
	err := lines.ReadAll(path, api.MaxValueBytes, func(line string) error {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return errors.New("it is not UTF-8 text; save the table as CSV in UTF-8")
		}
		for _, separator := range separators {
			count += strings.Count(line, string(separator))
		}
		if count > maxSeparators {
			return fmt.Errorf("a table may have %d commas, semicolons and tabs; split the file", maxSeparators)
		}
		text.WriteString(line)
		return text.WriteByte('\n')
	})
	if err != nil {
		return Table{}, err
	}
	table, err := parseTable(text.String())
	if err != nil {
		return Table{}, fmt.Errorf("%s, %w", lines.Source(path), err)
	}
	return table, nil
}

// A record is the fields of a row, and the line on which it starts.
type record struct {
	line   int
	fields []string
}

func (r record) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", r.line, fmt.Sprintf(format, args...))
}

func parseTable(text string) (table Table, err error) {
	records, err := split(text)
	if err != nil || len(records) == 0 {
		return table, err
	}
	header, rows := records[0], records[1:]
	kept, err := namedColumns(header, rows)
	if err != nil {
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
		if slices.Equal(row.fields, header.fields) {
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
	return table, nil
}

// Excel reads a first line of this form as the name of the separator.
var separatorLine = regexp.MustCompile(`^sep=([` + separators + `])\n`)

// split returns the rows that are not empty, all of one length. The separator is the one
// that the header has. If that has several, the rows must settle it.
func split(text string) ([]record, error) {
	if m := separatorLine.FindStringSubmatch(text); m != nil {
		return splitAt(text[len(m[0])-1:], rune(m[1][0]))
	}
	var found []record
	var failure error
	widest := 1
	for _, separator := range separators {
		header, err := next(newReader(text, separator))
		if err != nil || len(header.fields) == 1 {
			continue
		}
		switch records, err := splitAt(text, separator); {
		case err == nil && found != nil:
			return nil, header.errorf("more than one of comma, semicolon and tab could be the separator; put the names in quotes")
		case err == nil:
			found = records
		case len(header.fields) > widest:
			widest, failure = len(header.fields), err
		}
	}
	switch {
	case found != nil:
		return found, nil
	case failure != nil:
		return nil, failure
	}
	return splitOneColumn(text)
}

// splitOneColumn tries every separator, since a row that has any may be the real header,
// below a title.
func splitOneColumn(text string) (records []record, failure error) {
	for _, separator := range separators {
		var err error
		switch records, err = splitAt(text, separator); {
		case errors.Is(err, errQuote): // perhaps only beside another separator
			failure = err
		case err != nil || records == nil:
			return nil, err
		}
	}
	if failure != nil {
		return nil, failure
	}
	return records, nil
}

var decimalComma = regexp.MustCompile(`^[-+]?\d+,\d+([eE][-+]?\d+)?$`)

func splitAt(text string, separator rune) (records []record, _ error) {
	reader := newReader(text, separator)
	for {
		r, err := next(reader)
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		if len(records) > 0 && len(r.fields) != len(records[0].fields) {
			// With one column, a spreadsheet that separates by semicolons writes none.
			header, whole := records[0], strings.Join(r.fields, string(separator))
			if len(header.fields) > 1 || !decimalComma.MatchString(whole) {
				return nil, lengthError(header, r, len(records) == 1)
			}
			r.fields = []string{whole}
		}
		records = append(records, r)
	}
}

func lengthError(header, row record, isFirst bool) error {
	advice := "put a value that holds the separator in quotes"
	if len(row.fields) < len(header.fields) {
		advice = "give it a field for each column, even an empty one"
	}
	if isFirst || len(header.fields) == 1 {
		advice = fmt.Sprintf("if line %d is a title, remove all that is above the header, or else %s", header.line, advice)
	}
	return row.errorf("the row has %s, but the header on line %d has %d; %s", fields(len(row.fields)), header.line, len(header.fields), advice)
}

func fields(n int) string {
	if n == 1 {
		return "1 field"
	}
	return fmt.Sprint(n, " fields")
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = separator, -1
	for line := range strings.Lines(text) {
		if strings.Trim(line, separators+" \n") != "" { // in a header such as "a, b, c", the space is part of the separator
			spaced := strings.Count(line, string(separator)+" ")
			reader.TrimLeadingSpace = separator != '\t' && spaced > 0 && spaced == strings.Count(line, string(separator))
			break
		}
	}
	return reader
}

var errQuote = errors.New(`a quote is misplaced or not closed; a quoted value starts right after its separator, and has "" for each " in it`)

// next returns the next row that is not empty.
func next(reader *csv.Reader) (r record, err error) {
	for !slices.ContainsFunc(r.fields, hasText) {
		r.fields, err = reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return r, fmt.Errorf("line %d: %w", bad.StartLine, errQuote)
		} else if err != nil {
			return r, err
		}
	}
	r.line, _ = reader.FieldPos(0)
	return r, nil
}

func hasText(field string) bool { return strings.TrimSpace(field) != "" }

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

func warnings(header record, rows []record) (warnings []string) {
	if i := slices.IndexFunc(header.fields, number.MatchString); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("line %d is taken for the header, though it has the number %.80s", header.line, header.fields[i]))
	}
	for _, row := range rows {
		if i := slices.IndexFunc(row.fields, func(f string) bool { return f != strings.TrimSpace(f) }); i >= 0 {
			const spaces = "spaces at either end of a value are part of it; the first such is %.80q on line %d"
			return append(warnings, fmt.Sprintf(spaces, row.fields[i], row.line))
		}
	}
	return warnings
}
