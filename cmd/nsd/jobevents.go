package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type jobEventsCmd struct {
	jobArg
	Follow bool `short:"f" help:"Print new events as they happen, until the job is closed."`
	staleFlag
}

func (c *jobEventsCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	job, err := c.Job.get(ctx, cl, c.options()...)
	for seen := uint64(0); err == nil; job, err = cl.Job(ctx, job.Job, c.options()...) {
		// The job was read first, so a list that follows its close has its last event.
		options, last := append(c.options(), client.After(seen)), !c.Follow || job.State.Closed()
		if !last {
			options = append(options, client.Wait(time.Minute))
		}
		for e, err := range cl.Events(ctx, job.Job, options...) {
			if err != nil {
				return err
			}
			if e.Seq > seen+1 && !out.json {
				out.text(nil, fmt.Sprintf("(events %d to %d are no longer kept)\n", seen+1, e.Seq-1))
			}
			out.text(e, eventLines(e))
			seen = e.Seq
		}
		if err := out.flush(); err != nil || last {
			return err
		}
	}
	return err
}

// eventLines gives an event one line, and indents its output below that.
func eventLines(e api.Event) string {
	if e.Kind != api.EventExcluded {
		e.Message = where(e.Rank, e.Host) + e.Message
	}
	var text strings.Builder
	first, rest, _ := strings.Cut(e.Message, "\n")
	fmt.Fprintf(&text, "%s  generation %d  %-8s  %s\n", cmp.Or(timeText(e.At), "-"), e.Generation, e.Kind, printable(first))
	for _, more := range []string{rest, e.Output} {
		for line := range strings.Lines(more) {
			line = strings.TrimRight(line, "\r\n")
			line = line[strings.LastIndexByte(line, '\r')+1:] // what a progress bar last drew
			fmt.Fprintf(&text, "    | %s\n", printable(line))
		}
	}
	return text.String()
}

// where starts a message about a rank or a host, either of which may be absent.
func where(rank *uint32, host string) string {
	switch {
	case rank != nil && host != "":
		return fmt.Sprintf("rank %d on %s: ", *rank, host)
	case rank != nil:
		return fmt.Sprintf("rank %d: ", *rank)
	case host != "":
		return fmt.Sprintf("on %s: ", host)
	}
	return ""
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}
