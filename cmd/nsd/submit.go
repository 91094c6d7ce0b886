package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/work"
	"github.com/nsd/nsd/internal/launch/work/sweep"
)

type submitCmd struct {
	poolFlags
	Payloads    []string `arg:"" optional:"" name:"payload" help:"One for each task; put -- before one that begins with a dash."`
	From        *string  `placeholder:"FILE" help:"Also read payloads from this file, one a line; - is standard input."`
	CSV         *string  `name:"csv" placeholder:"FILE" help:"Also make a task of each row of this table, below its header; - is standard input."`
	Dedupe      bool     `help:"Add no task for a payload that was submitted with --dedupe before."`
	MaxAttempts uint32   `default:"3" placeholder:"N" help:"How often a task may fail before it is dead. Default: ${default}."`
	GPUs        *uint32  `name:"gpus" placeholder:"N" help:"How many of a worker's GPUs each task needs. A table's column nsd_gpus comes first."`
	CPUs        *uint32  `name:"cpus" placeholder:"N" help:"How many of a worker's slots each task needs. A table's column nsd_cpus comes first."`
	Wait        bool     `help:"Wait until the queue is empty, and exit 1 if a task is dead."`
	connection
}

func (submitCmd) Help() string {
	return `It prints the ID of each task. A task may run more than once; one result is recorded.

Examples:

	nsd submit --job sweep --csv params.csv
	nsd submit --job sweep 0.1 0.01 0.001
	nsd submit --job sweep --from params.txt --dedupe --wait`
}

func (c *submitCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	tasks, header, err := c.tasks()
	if err != nil {
		return err
	}
	if !c.hasInput() { // a mistyped name must not pass for a finished sweep
		job, err := cl.JobByName(ctx, c.Job)
		if err == nil {
			err = work.RefuseLaunched(ctx, cl, job)
		}
		if err != nil {
			return err
		}
		return awaitQueue(ctx, cl, job.Job)
	}
	job, err := c.job(ctx, cl)
	if err != nil {
		return err
	}
	if header != nil { // first, as a worker may take a row at once
		key, value := header.Meta()
		if _, err := cl.JobMeta(job).Create(ctx, key, value); err != nil && !errors.Is(err, api.PreconditionFailed) {
			return err
		}
	}
	ids, err := cl.Submit(ctx, job, tasks)
	for _, id := range ids {
		out.row(map[string]uint64{"task": id}, id)
	}
	if err != nil {
		return fmt.Errorf("stopped after %d of %d tasks (%s): %w", len(ids), len(tasks), c.repeatAdvice(), err)
	}
	if err := out.flush(); err != nil || !c.Wait {
		return err
	}
	return awaitQueue(ctx, cl, job)
}

func (c *submitCmd) repeatAdvice() string {
	if c.Dedupe {
		return "running it again is safe"
	}
	return "see nsd queue list before you run it again"
}

func (c *submitCmd) hasInput() bool { return len(c.Payloads) > 0 || c.From != nil || c.CSV != nil }

// tasks reads them all, so that a bad line is found before any is submitted. The header is that of --csv.
func (c *submitCmd) tasks() (tasks []api.NewTask, _ sweep.Header, err error) {
	switch {
	case !c.hasInput() && !c.Wait:
		return nil, nil, usageError{errors.New("give one or more payloads, --from FILE or --csv FILE")}
	case c.MaxAttempts < 1 || c.MaxAttempts > api.MaxAttempts:
		return nil, nil, usageError{fmt.Errorf("--max-attempts must be from 1 to %d", api.MaxAttempts)}
	case max(valueOf(c.GPUs), valueOf(c.CPUs)) > api.MaxSlots:
		return nil, nil, usageError{fmt.Errorf("--gpus and --cpus must be at most %d", api.MaxSlots)}
	}
	for _, payload := range c.Payloads {
		tasks = append(tasks, c.task([]byte(payload), sweep.Needs{}))
	}
	if c.From != nil {
		if ext := strings.ToLower(filepath.Ext(*c.From)); ext == ".csv" || ext == ".tsv" {
			notef("nsd: warning: --from makes a task of every line; for a table with a header, use --csv")
		}
		err = readItems(*c.From, "payload", api.MaxValueBytes, func(line string) error {
			tasks = append(tasks, c.task([]byte(line), sweep.Needs{}))
			return nil
		})
	}
	if c.CSV == nil || err != nil {
		return tasks, nil, err
	}
	table, err := sweep.ReadTable(*c.CSV)
	if err == nil && table.Payloads == nil {
		notef("nsd: warning: --csv %s has no row below a header", *c.CSV)
	}
	for _, warning := range table.Warnings {
		notef("nsd: warning: %s", warning)
	}
	for i, payload := range table.Payloads {
		var needs sweep.Needs
		if table.Needs != nil {
			needs = table.Needs[i]
		}
		tasks = append(tasks, c.task(payload, needs))
	}
	return tasks, table.Header, err
}

func (c *submitCmd) task(payload []byte, own sweep.Needs) api.NewTask {
	task := api.NewTask{Payload: payload, MaxAttempts: &c.MaxAttempts}
	if gpus, cpus := cmp.Or(own.GPUs, c.GPUs), cmp.Or(own.CPUs, c.CPUs); gpus != nil || cpus != nil {
		task.Needs = &api.Resources{GPUs: valueOf(gpus), CPUs: valueOf(cpus)}
	}
	if c.Dedupe {
		task.Name = new(fmt.Sprintf("sha256:%x", sha256.Sum256(task.Payload)))
	}
	return task
}
