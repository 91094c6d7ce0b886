package main

import (
	"bufio"
	"cmp"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"
	"golang.org/x/term"
)

// A printer writes results, as text or as lines of JSON. A failure to write is
// kept until flush, so that commands need not check each line.
type printer struct {
	w        *bufio.Writer
	json     bool
	terminal bool
	err      error
}

func newPrinter(f *os.File, asJSON bool) *printer {
	return &printer{w: bufio.NewWriter(f), json: asJSON, terminal: term.IsTerminal(int(f.Fd()))}
}

func isSet(command *kong.Context, flag string) bool {
	return slices.ContainsFunc(command.Flags(), func(f *kong.Flag) bool {
		return f.Name == flag && f.Target.Bool()
	})
}

// text prints lines for people, or else reply as JSON.
func (p *printer) text(reply any, lines string) {
	if !p.json {
		fmt.Fprint(p.w, lines)
		return
	}
	p.err = cmp.Or(p.err, json.MarshalWrite(p.w, reply))
	fmt.Fprintln(p.w)
}

// row prints fields with tabs between them, which no name can hold, or else
// reply as JSON.
func (p *printer) row(reply any, fields ...any) { p.text(reply, tabbed(fields...)) }

func (p *printer) flush() error { return cmp.Or(p.err, p.w.Flush()) }

// A layout says how things of one kind are printed as rows.
type layout[T any] struct {
	columns string
	fields  func(T) []any
}

// print prints what a call returned, unless that failed.
func (l layout[T]) print(out *printer, item T, err error) error {
	return l.printAll(out, func(yield func(T, error) bool) { yield(item, err) })
}

// printAll prints a row for each item, page by page. The heading is for a person
// only: a script gets rows alone.
func (l layout[T]) printAll(out *printer, items iter.Seq2[T, error]) error {
	heading := out.terminal && !out.json
	for item, err := range items {
		if err != nil {
			return err
		}
		if heading {
			fmt.Fprintln(out.w, strings.ReplaceAll(l.columns, " ", "\t"))
			heading = false
		}
		out.row(item, l.fields(item)...)
	}
	return nil
}

// orDash stands in for a field that is absent.
func orDash[T any](field *T) any {
	if field == nil {
		return "-"
	}
	return *field
}

func tabbed(fields ...any) string {
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = fmt.Sprint(field)
	}
	return strings.Join(texts, "\t") + "\n"
}

// aligned turns rows from tabbed into a table.
func aligned(rows []string) string {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, strings.Join(rows, ""))
	_ = w.Flush() // a Builder cannot fail
	return table.String()
}

// notef tells the user something that is not a result.
func notef(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
