package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

// A join wakes nobody, so the count that is shown takes a read now and then.
const (
	firstStatus = 250 * time.Millisecond
	nextStatus  = time.Second
)

// standBy says what an unranked launcher waits for, until ctx or the job ends.
// The join timeout runs only while the job forms: a spare may wait for days.
func (m *member) standBy(ctx context.Context, timeout *time.Timer) error {
	retry.Sleep(ctx, firstStatus) // most joins are over by then
	for said, spare := "", false; ; {
		if err := m.job.check(ctx); err != nil {
			return err
		}
		if err := m.job.reformIfDegraded(ctx); err != nil { // every ranked launcher may be dead
			return err
		}
		pause := nextStatus
		if m.job.State != api.Forming {
			timeout.Stop()
			spare, pause = true, api.MaxWait
			m.wasSpare = m.wasSpare || !m.ranked(ctx)
		} else if spare {
			timeout.Reset(m.job.spec.JoinTimeout)
			spare = false
		}
		if status := m.job.status(); status != said && !m.ranked(ctx) {
			m.job.progressf("%s", status)
			said = status
		}
		step, cancel := context.WithTimeout(ctx, pause)
		_, err := m.session.AwaitEpoch(step, m.job.Epoch)
		cancel()
		if err != nil && !errors.Is(step.Err(), context.DeadlineExceeded) {
			return err
		}
	}
}

// ranked tells a launcher that has yet to hear of its rank from a spare.
func (m *member) ranked(ctx context.Context) bool {
	if m.job.State == api.Forming {
		return false
	}
	own, err := m.job.client.Member(ctx, m.job.id(), m.job.self.id)
	return err != nil || own.Rank != nil
}

func (j *job) status() string {
	switch alive := j.Alive; {
	case j.State != api.Forming:
		return fmt.Sprintf("waiting as a spare: job %q runs without this node", j.spec.Job)
	case alive < j.spec.MinNodes && j.spec.MinNodes < j.spec.MaxNodes:
		return fmt.Sprintf("waiting for job %q: %d of %d nodes (it takes up to %d)", j.spec.Job, alive, j.spec.MinNodes, j.spec.MaxNodes)
	case alive < j.spec.MinNodes:
		return fmt.Sprintf("waiting for job %q: %d of %d nodes", j.spec.Job, alive, j.spec.MinNodes)
	case j.Generation == 1:
		return fmt.Sprintf("waiting for job %q: %d of %d nodes; it starts once no other has come for %v",
			j.spec.Job, alive, j.spec.MaxNodes, j.settle())
	}
	return fmt.Sprintf("waiting for job %q: its other nodes must come back or time out", j.spec.Job)
}
