package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/work/sweep"
)

type resultsCmd struct {
	Job string `required:"" placeholder:"NAME" help:"The job's name."`
	Raw bool   `help:"Add no line feed to a result that lacks one."`
	CSV bool   `name:"csv" help:"Print a table, with a row for every task."`
	connection
}

func (resultsCmd) Help() string {
	return `It exits 1 if any task is dead or unfinished, or its result is a file that is missing or has changed.
With --json it prints every task, with its payload and result in base64.`
}

func (c *resultsCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	if c.CSV && (c.Raw || out.json) {
		return usageError{errors.New("--csv goes with neither --raw nor --json")}
	}
	job, err := cl.JobByName(ctx, c.Job)
	if err != nil {
		return err
	}
	var missing missingResults
	var table []api.Task // its columns are known only at the end
	for task, err := range cl.Tasks(ctx, job.Job, "") {
		if err != nil {
			return err
		}
		if task.State != api.Done {
			missing.add(task)
		}
		switch {
		case c.CSV:
			table = append(table, task)
		case out.json:
			task.Result = missing.read(task)
			out.text(task, "")
		default:
			result := &lineEnder{w: out.w}
			if missing.unreadable(task, client.CopyResult(result, task)); !c.Raw && result.isOpen {
				fmt.Fprintln(out.w)
			}
		}
	}
	if c.CSV {
		err = printTable(ctx, cl.JobMeta(job.Job), out, sweep.Results{Tasks: table, Read: missing.read})
	}
	return cmp.Or(err, missing.err())
}

// A lineEnder notes whether its output stops within a line.
type lineEnder struct {
	w      *bufio.Writer
	isOpen bool
}

func (l *lineEnder) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.isOpen = p[len(p)-1] != '\n'
	}
	_, _ = l.w.Write(p) // the flush tells of any failure
	return len(p), nil
}

func printTable(ctx context.Context, meta client.Meta, out *printer, results sweep.Results) error {
	results.Keys, results.Warn = map[string]bool{}, func(text string) { notef("nsd: warning: %s", text) }
	for _, prefix := range []string{sweep.HeaderPrefix, sweep.FieldsKey} {
		for key, err := range meta.List(ctx, prefix) {
			if err != nil {
				return err
			}
			results.Keys[key.Key] = true
		}
	}
	return results.Write(out.w)
}
