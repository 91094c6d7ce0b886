package sweep

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nsd/nsd/internal/lazy"
)

const (
	separators = "\t;,"
	// noSeparator reads each row as one field. Unicode keeps it out of texts.
	noSeparator = '\uffff'
)

// A record is the fields of a row, and the line on which it starts.
type record struct {
	line   int
	fields []string
}

func (r record) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", r.line, fmt.Sprintf(format, args...))
}

// Excel reads a first line of this form as the name of the separator.
var separatorLine = lazy.Regexp(`^sep=([` + separators + `])\r?\n`)

// split returns the rows that are not empty, all of one length. The separator is the one
// that the header has. If that has several, only one may fit the rows.
func split(text string) (found []record, failure error) {
	if m := separatorLine().FindStringSubmatch(text); m != nil {
		return splitAt(text[len(m[0])-1:], rune(m[1][0]))
	}
	for _, separator := range separators {
		header, err := next(newReader(text, separator))
		if errors.Is(err, errQuote) && separator == '\t' {
			header, err = next(newReader(hideQuotes(text), separator))
		}
		if err != nil || len(header.fields) == 1 {
			continue
		}
		switch records, err := splitAt(text, separator); {
		case err != nil:
			failure = cmp.Or(failure, err)
		case found != nil:
			return nil, header.errorf("more than one of comma, semicolon and tab could be the separator; put the names in quotes")
		default:
			found = records
		}
	}
	switch {
	case found != nil:
		return found, nil
	case failure != nil:
		return nil, failure
	}
	return splitAt(text, noSeparator)
}

// splitAt reads quotes as CSV has them. But most programs that write tabs, or one value a line, quote
// nothing. So in such a file, a quote that breaks the rules of CSV makes all its quotes plain text.
func splitAt(text string, separator rune) ([]record, error) {
	quoted, err := readAll(text, separator)
	if separator == ',' || separator == ';' || !strings.Contains(text, `"`) || strings.HasPrefix(text, `"`) {
		return quoted, err
	}
	plain, errPlain := readAll(hideQuotes(text), separator)
	switch {
	case err == nil && errPlain == nil && separator == '\t' && len(plain) > len(quoted):
		i := slices.IndexFunc(quoted, func(r record) bool { return strings.Contains(strings.Join(r.fields, ""), "\n") })
		return nil, quoted[max(i, 0)].errorf(`a " here may be text, or may start a value of several lines; ` +
			`put the names in quotes, and write such text as "5"" disk"`)
	case err == nil:
		return quoted, nil
	case errPlain != nil && !errors.Is(err, errQuote):
		return nil, err
	}
	for _, r := range plain {
		for i, field := range r.fields {
			r.fields[i] = strings.ReplaceAll(field, "\x00", `"`)
		}
	}
	return plain, errPlain
}

// hideQuotes is for text with no NUL.
func hideQuotes(text string) string { return strings.ReplaceAll(text, `"`, "\x00") }

func readAll(text string, separator rune) (records []record, _ error) {
	for reader := newReader(text, separator); ; {
		switch r, err := next(reader); {
		case errors.Is(err, io.EOF):
			return records, nil
		case err != nil:
			return nil, err
		case len(records) > 0 && len(r.fields) != len(records[0].fields):
			return nil, lengthError(records[0], r, len(records) == 1)
		default:
			records = append(records, r)
		}
	}
}

const removeTitle = "if line %d is a title, remove all that is above the header, or else "

func lengthError(header, row record, isFirst bool) error {
	advice, fields := "put a value that holds the separator in quotes", fmt.Sprint(len(row.fields), " fields")
	if len(row.fields) < len(header.fields) {
		advice = "give it a field for each column, even an empty one"
	}
	if len(row.fields) == 1 {
		fields = "1 field"
	}
	if isFirst {
		advice = fmt.Sprintf(removeTitle, header.line) + advice
	}
	return row.errorf("the row has %s, but the header on line %d has %d; %s", fields, header.line, len(header.fields), advice)
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = separator, -1
	for line := range strings.Lines(text) {
		if strings.Trim(line, separators+" \r\n") != "" { // in a header such as "a, b, c", the space is part of the separator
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

func isBlank(field string) bool { return strings.TrimSpace(field) == "" }
func hasText(field string) bool { return !isBlank(field) }
