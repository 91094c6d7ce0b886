package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/retry"
)

const (
	barWidth    = 20
	barInterval = 200 * time.Millisecond
)

// awaitQueue waits until no task is pending or running, with a progress bar if
// standard error is a terminal.
func awaitQueue(ctx context.Context, cl *client.Client, job uint32) error {
	q, err := watchQueue(ctx, cl, job)
	if err != nil {
		return fmt.Errorf("stopped waiting, and the tasks stay in the queue: %w", err)
	}
	var missing missingResults
	for task, err := range cl.Tasks(ctx, job, api.Dead) {
		if err != nil {
			return err
		}
		if missing.add(task); missing.dead == deadShown {
			break
		}
	}
	return missingResults{dead: q.Dead, unfinished: q.Pending + q.Running}.err()
}

// watchQueue also ends when the job closes, as its tasks can then never finish.
// It waits on for tasks that no worker can run, as a larger one may yet come.
func watchQueue(ctx context.Context, cl *client.Client, job uint32) (api.Queue, error) {
	wait, show, newLine, said := 10*time.Second, func(api.Queue) {}, "", ""
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := new(sweepBar)
		wait, show, newLine = barInterval, bar.show, "\r\x1b[K"
		defer fmt.Fprintln(os.Stderr)
	}
	for {
		q, err := cl.Queue(ctx, job, client.Wait(wait))
		if err != nil {
			return q, err
		}
		if q.Unrunnable != nil && q.Unrunnable.String() != said {
			said = q.Unrunnable.String()
			notef("%snsd: %s; waiting for one that can", newLine, said)
		}
		if show(q); q.Pending+q.Running == 0 {
			return q, nil
		}
		if j, err := cl.Job(ctx, job); err != nil || j.State.Closed() {
			return q, err
		}
		if q.Settled() { // so the server does not wait
			retry.Sleep(ctx, time.Second)
		}
	}
}

// A sweepBar shows how far a queue has come. It measures the rate from the first
// sign of work, since workers may start long after the submit.
type sweepBar struct {
	since time.Time
	base  uint64 // tasks that had ended by then
}

func (b *sweepBar) show(q api.Queue) {
	line := b.line(q, time.Now())
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && 0 < width && width <= len(line) {
		line = line[barWidth+len("[] "):] // a line that wraps cannot be drawn over
		line = line[:min(len(line), width-1)]
	}
	fmt.Fprint(os.Stderr, "\r", line, "\x1b[K")
}

func (b *sweepBar) line(q api.Queue, now time.Time) string {
	ended, left := q.Done+q.Dead, q.Pending+q.Running
	if b.since.IsZero() || ended < b.base || ended == b.base && q.Running == 0 {
		b.since, b.base = now, ended
	}
	filled := int(barWidth * ended / max(ended+left, 1))
	line := fmt.Sprintf("[%-*s] %d of %d done, %d running, %d dead",
		barWidth, strings.Repeat("#", filled), q.Done, ended+left, q.Running, q.Dead)
	switch {
	case left == 0:
		return line
	case q.Draining:
		return line + ", draining"
	case q.IdleWorkers+q.BusyWorkers == 0:
		return line + ", no workers"
	case ended == b.base:
		return line
	}
	remaining := time.Duration(float64(now.Sub(b.since)) * float64(left) / float64(ended-b.base))
	return fmt.Sprintf("%s, %v left", line, max(remaining.Round(time.Second), time.Second))
}
