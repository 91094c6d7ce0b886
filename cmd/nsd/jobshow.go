package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/jobstate"
	"github.com/nsd/nsd/internal/launch/jobinfo"
)

type jobShowCmd struct{ jobArg }

// A jobDetails is all that nsd job show tells.
type jobDetails struct {
	jobSummary
	Abandoned bool             `json:"abandoned"`
	Launches  []jobinfo.Launch `json:"launches"`
	Members   []api.Member     `json:"members"`
	Failures  []api.Event      `json:"last_failure_events"` // of the last generation that had any
}

func (c *jobShowCmd) Run(ctx context.Context, cl *client.Client, out *printer, job api.Job) error {
	d := jobDetails{jobSummary: jobSummary{Job: job}}
	if err := d.read(ctx, cl); err != nil {
		return err
	}
	out.text(d, d.describe())
	return nil
}

func (d *jobDetails) read(ctx context.Context, cl *client.Client) (err error) {
	id := d.Job.Job
	if d.Queue, err = cl.Queue(ctx, id); err != nil {
		return err
	}
	if d.Launches, err = jobinfo.Launches(ctx, cl.JobMeta(id)); err != nil {
		return err
	}
	for m, err := range cl.Members(ctx, id) {
		if err != nil {
			return err
		}
		d.Members = append(d.Members, m)
	}
	for e, err := range cl.Events(ctx, id) {
		switch {
		case err != nil:
			return err
		case e.Kind != api.EventFailure:
		case d.Failures == nil || e.Generation > d.Failures[0].Generation:
			d.Failures = []api.Event{e}
		case e.Generation == d.Failures[0].Generation:
			d.Failures = append(d.Failures, e)
		}
	}
	if d.Abandoned, err = isAbandoned(ctx, cl, d.Job); err == nil && !d.Abandoned && jobstate.Deserted(d.Job) {
		status, _ := cl.Status(ctx) // a stopped state folder loses its members anew each time it is read
		d.Abandoned = status.State == "stopped"
	}
	return err
}

func (d *jobDetails) describe() string {
	var text strings.Builder
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(&text, "%-13s %s\n", label, printable(value))
				label = ""
			}
		}
	}
	launched := func(field func(jobinfo.Launch) string) []string { return distinct(d.Launches, field) }
	add("job", strings.TrimSpace(fmt.Sprint(d.Job.Job, " ", cmp.Or(d.Label, d.Name))))
	add("state", d.state())
	add("owner", d.Owner)
	add("command", launched(func(l jobinfo.Launch) string { return l.Command })...)
	add("folder", launched(func(l jobinfo.Launch) string { return l.Folder })...)
	add("Slurm job", abridged(launched(slurmJob)))
	add("created", timeText(d.CreatedAt))
	if !d.EndedAt.IsZero() && !d.CreatedAt.IsZero() {
		add("ended", fmt.Sprintf("%s, after %v", timeText(d.EndedAt), d.EndedAt.Sub(d.CreatedAt).Round(time.Second)))
	}
	add("nodes", d.nodes()...)
	if q := d.Queue; q.Pending+q.Running+q.Done+q.Dead > 0 {
		add("tasks", fmt.Sprintf("%d done, %d running, %d pending, %d dead", q.Done, q.Running, q.Pending, q.Dead))
	}
	if len(d.Roles) > 0 {
		add("restarts", fmt.Sprintf("%d, now in generation %d", d.Restarts, d.Generation))
	}
	if logs := launched(func(l jobinfo.Launch) string { return l.Logs }); logs != nil {
		add("logs", logs...)
	} else if d.Launches != nil {
		add("logs", "none, as it had no --log-dir")
	}
	if f := d.LastFailure; f != nil && f.Message != d.AbortMessage {
		add("last failure", where(f.Rank, f.Host)+f.Message)
	}
	for _, e := range d.Failures {
		if e.Output != "" {
			text.WriteString("\n" + eventLines(e))
		}
	}
	return text.String()
}

func (d *jobDetails) state() string {
	switch {
	case d.Abandoned:
		return "abandoned: it has not ended, and its launchers are gone"
	case d.Canceled:
		return "canceled"
	case d.State == api.Failed:
		return "failed: " + d.AbortMessage
	}
	return string(d.State)
}

// nodes has a line for the hosts in each condition.
func (d *jobDetails) nodes() (lines []string) {
	condition := func(m api.Member) string {
		switch {
		case m.Done:
			return "done"
		case m.State == api.TimedOut, m.Reason != "":
			return "lost"
		case m.State == api.Unregistered:
			return "left"
		case m.Rank == nil && len(d.Roles) > 0:
			return "waiting"
		}
		return "running"
	}
	for _, c := range distinct(d.Members, condition) {
		alike := slices.DeleteFunc(slices.Clone(d.Members), func(m api.Member) bool { return condition(m) != c })
		lines = append(lines, fmt.Sprintf("%d %s: %s", len(alike), c, abridged(distinct(alike, func(m api.Member) string { return m.Host }))))
	}
	return lines
}

func slurmJob(l jobinfo.Launch) string {
	if l.SlurmJob == "" || l.Requeues == "" {
		return l.SlurmJob
	}
	return fmt.Sprintf("%s (requeue %s)", l.SlurmJob, l.Requeues)
}

// distinct returns each value of a field once, in order, and without the empty one.
func distinct[T any](items []T, field func(T) string) (values []string) {
	seen := map[string]bool{"": true}
	for _, item := range items {
		if value := field(item); !seen[value] {
			seen[value], values = true, append(values, value)
		}
	}
	return values
}

func abridged(values []string) string {
	const most = 16
	if len(values) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(values[:most], ", "), len(values)-most)
	}
	return strings.Join(values, ", ")
}
