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

func wantsJSON(command *kong.Context) bool {
	return slices.ContainsFunc(command.Flags(), func(f *kong.Flag) bool {
		return f.Name == "json" && f.Target.Bool()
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

// heading names the columns, for a person only: a script gets rows alone.
func (p *printer) heading(columns string) {
	if p.terminal && !p.json {
		fmt.Fprintln(p.w, strings.ReplaceAll(columns, " ", "\t"))
	}
}

func (p *printer) flush() error { return cmp.Or(p.err, p.w.Flush()) }

// printList prints a row for each item, page by page.
func printList[T any](out *printer, columns string, items iter.Seq2[T, error], fields func(T) []any) error {
	first := true
	for item, err := range items {
		if err != nil {
			return err
		}
		if first {
			out.heading(columns)
			first = false
		}
		out.row(item, fields(item)...)
	}
	return nil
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
