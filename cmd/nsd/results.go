package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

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
	return `It exits 1 if any task is dead or unfinished. With --json it prints every task, with its
payload and result in base64.`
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
		if c.CSV {
			table = append(table, task)
			continue
		}
		result := string(task.Result)
		if !c.Raw && result != "" && !strings.HasSuffix(result, "\n") {
			result += "\n"
		}
		out.text(task, result)
	}
	if c.CSV {
		err = printTable(ctx, cl.JobMeta(job.Job), out, table)
	}
	return cmp.Or(err, missing.err())
}

func printTable(ctx context.Context, meta client.Meta, out *printer, tasks []api.Task) error {
	headers := map[string]bool{}
	for header, err := range meta.List(ctx, sweep.HeaderPrefix) {
		if err != nil {
			return err
		}
		headers[header.Key] = true
	}
	return sweep.WriteResults(out.w, tasks, headers)
}
