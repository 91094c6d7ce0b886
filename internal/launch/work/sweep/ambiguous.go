package sweep

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nsd/nsd/internal/lazy"
)

// A table that splits cleanly may still have rows that are no runs. Nothing here changes
// what is read: it refuses the table, or warns.

var likeAName = lazy.Regexp(`^\s*[\pL_]`)

// checkNoTitle refuses a table of one column that may be a wider one below a title: its first row with a
// separator reads as names. CSV leaves a semicolon unquoted, so for that it also takes a number further down.
func checkNoTitle(text string, header record) error {
	if len(header.fields) > 1 {
		return nil
	}
	for _, separator := range separators {
		var names record
		for reader := newReader(text, separator); ; {
			r, err := next(reader)
			if errors.Is(err, io.EOF) {
				break
			} else if r.fields = slices.DeleteFunc(r.fields, isBlank); err != nil || len(r.fields) < 2 {
				continue
			}
			if names.fields == nil {
				if names = r; slices.ContainsFunc(r.fields, func(f string) bool { return !likeAName().MatchString(f) }) {
					break
				}
			}
			if separator != ';' || slices.ContainsFunc(r.fields, number().MatchString) {
				return names.errorf("the row has %d fields, but the header on line %d has 1; "+removeTitle+
					"put such values in quotes", len(names.fields), header.line, header.line)
			}
		}
	}
	return nil
}

// checkFirstRow refuses a first row that reads as units, or as the header below a title.
func checkFirstRow(header record, rows []record) error {
	if word, likely := wordsAboveNumbers(rows); likely {
		return rows[0].errorf("the row has %.80q above numbers; if it gives units, remove it; "+removeTitle+
			"move it below another row", word, header.line)
	}
	return nil
}

// repeatsHeader ignores case and spaces, unless one column makes that a likely value.
func repeatsHeader(row, header record) bool {
	return slices.EqualFunc(row.fields, header.fields, func(a, b string) bool {
		return a == b || len(header.fields) > 1 && strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
	})
}

// noValue matches what people write in a column of numbers to give none.
var noValue = lazy.Regexp(`^\s*(?i:|-|none|null|n/?a|auto|default|all|off|false)\s*$`)

// wordsAboveNumbers returns a word of a first row with no number, in a column that has only numbers
// below it. The row is likely no run if it has several such, or nothing else.
func wordsAboveNumbers(rows []record) (word string, likely bool) {
	if len(rows) < 2 || slices.ContainsFunc(rows[0].fields, number().MatchString) {
		return "", false
	}
	var words, others []string
	for column, field := range rows[0].fields {
		switch {
		case noValue().MatchString(field):
		case hasOnlyNumbers(rows[1:], column):
			words = append(words, field)
		default:
			others = append(others, field)
		}
	}
	if words == nil {
		return "", false
	}
	return words[0], len(words) > 1 || others == nil
}

func hasOnlyNumbers(rows []record, column int) (found bool) {
	for _, row := range rows {
		if field := row.fields[column]; number().MatchString(field) {
			found = true
		} else if !noValue().MatchString(field) {
			return false
		}
	}
	return found
}

var (
	otherSeparator = lazy.Regexp(`\||  `)
	commentOrTotal = lazy.Regexp(`^ *(#|(?i:total):? *$)`)
)

// mayBeNote holds for a comment, a total, and a heading, which leaves a wide row empty.
func mayBeNote(r record) bool {
	return commentOrTotal().MatchString(r.fields[0]) || len(r.fields) > 2 && hasText(r.fields[0]) && !slices.ContainsFunc(r.fields[1:], hasText)
}

func warnings(header record, rows []record) (warnings []string) {
	if i := slices.IndexFunc(header.fields, number().MatchString); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("line %d is taken for the header, though it has the number %.80s", header.line, header.fields[i]))
	}
	if len(header.fields) == 1 && otherSeparator().MatchString(strings.TrimSpace(header.fields[0])) {
		warnings = append(warnings, fmt.Sprintf("line %d names one column, as only commas, semicolons and tabs separate them", header.line))
	}
	if i := slices.IndexFunc(rows, mayBeNote); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("every row is a task, even line %d, which starts with %.80q", rows[i].line, rows[i].fields[0]))
	}
	if word, _ := wordsAboveNumbers(rows); word != "" {
		warnings = append(warnings, fmt.Sprintf("line %d is taken for a task, not for units, though it has %.80q above numbers", rows[0].line, word))
	}
	if len(header.fields) == 1 && len(rows) > 0 && rows[0].line > header.line+1 {
		warnings = append(warnings, fmt.Sprintf("line %d is taken for the header, not for a title, though an empty line follows it", header.line))
	}
	warnOfFirst := func(what string, is func(field string) bool) {
		for _, row := range rows {
			if i := slices.IndexFunc(row.fields, is); i >= 0 {
				warnings = append(warnings, fmt.Sprintf("%s; the first such is %.80q on line %d", what, row.fields[i], row.line))
				return
			}
		}
	}
	if len(header.fields) == 1 {
		warnOfFirst(fmt.Sprintf("line %d is taken for the header of one column, not for a title, so a semicolon is part of a value", header.line),
			func(f string) bool { return strings.Contains(f, ";") })
	}
	if !isResults(header.fields) {
		warnOfFirst("spaces at either end of a value are part of it", func(f string) bool { return f != strings.TrimSpace(f) })
		warnOfFirst("a ' in front of a value is part of it, unless the table has the columns task, state and attempts of nsd results",
			func(f string) bool { return f != unguard(f) })
	}
	return warnings
}
