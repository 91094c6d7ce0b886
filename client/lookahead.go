package client

import (
	"time"

	"github.com/nsd/nsd/api"
)

const (
	// A worker claims ahead once shortRun tasks have each succeeded within shortTask. Any other
	// task halves that count, so that one stall of the machine does not end it and a few do.
	shortTask = 50 * time.Millisecond
	shortRun  = 16
	// It then claims as many as it has finished in the last horizon, and hands back
	// those that have not started within maxWait, since they may be long ones.
	maxWait = 500 * time.Millisecond
	// It claims again when half of them are left, which must last until the reply. So the
	// horizon is that of claimsPerHorizon claims, which are slow on a shared file system.
	minHorizon       = 200 * time.Millisecond
	maxHorizon       = 300 * time.Millisecond
	claimsPerHorizon = 4
	// reportDelay is how long their results collect.
	reportDelay = 100 * time.Millisecond
)

// A lookahead lets short tasks share log entries, and start without waiting for one. It
// holds the tasks that were claimed before a slot was free, and then their results.
type lookahead struct {
	short     int         // a count of short tasks, up to 4*shortRun
	endedAt   []time.Time // of the latest of them
	backlog   bool        // the last claim got all that it asked for
	claimTook time.Duration

	waiting []waitingTask
	overdue <-chan time.Time // when the first of them has waited for maxWait

	reports    []report
	reportsDue <-chan time.Time
}

type waitingTask struct {
	api.Attempt
	since time.Time
}

// window returns how many tasks should be waiting for a slot.
func (q *lookahead) window(now time.Time) int {
	if q.short < shortRun || !q.backlog {
		return 0
	}
	q.forget(now)
	return len(q.endedAt)
}

func (q *lookahead) forget(now time.Time) {
	horizon := min(max(claimsPerHorizon*q.claimTook, minHorizon), maxHorizon)
	for len(q.endedAt) > 0 && now.Sub(q.endedAt[0]) > horizon {
		q.endedAt = q.endedAt[1:]
	}
}

func (q *lookahead) claimed(c claimed, now time.Time) {
	q.claimTook = c.took
	if q.backlog = c.gotAll(); !c.op.Ahead {
		return
	}
	for _, a := range c.attempts {
		if q.waiting = append(q.waiting, waitingTask{a, now}); len(q.waiting) == 1 {
			q.overdue = time.After(maxWait)
		}
	}
}

func (q *lookahead) pop() {
	first := q.waiting[0]
	if q.waiting = q.waiting[1:]; len(q.waiting) == 0 {
		q.overdue = nil
	} else if since := q.waiting[0].since; since.After(first.since) {
		q.overdue = time.After(maxWait - time.Since(since))
	}
}

func (q *lookahead) ended(f freed, now time.Time) {
	if q.forget(now); f.short {
		q.short, q.endedAt = min(q.short+1, 4*shortRun), append(q.endedAt, now)
	} else {
		q.short /= 2
	}
	if f.unsent != nil {
		if q.reports = append(q.reports, *f.unsent); len(q.reports) == 1 {
			q.reportsDue = time.After(reportDelay)
		}
	}
}

func (q *lookahead) takeReports() (reports []report) {
	reports, q.reports, q.reportsDue = q.reports, nil, nil
	return reports
}

// handBack gives up the waiting tasks, and returns the reports that say so.
func (q *lookahead) handBack(job uint32) (reports []report) {
	for _, w := range q.waiting {
		id := attemptID{w.Task, w.Attempt.Attempt}
		reports = append(reports, report{id, api.RejectTask{Job: job, Task: id.task, Attempt: id.attempt}})
	}
	q.waiting, q.overdue, q.short = nil, nil, 0
	return reports
}
