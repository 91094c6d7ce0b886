package replica

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

const (
	// noticeDelay is how long after a commit the followers are told of it, unless
	// the next entry tells them. Raft alone would take a CommitTimeout or two.
	noticeDelay = time.Millisecond
	// tickSlack is how late a tick may be and still count in full.
	tickSlack = 500 * time.Millisecond
)

// A leadership is all that this node does as the leader of one term.
//
// It commits in groups: while one entry is in flight, the next collects. There
// is no timer but for patient commands, so a lone caller never waits.
type leadership struct {
	r    *Replica
	term uint64
	ctx  context.Context // ends with the term, or when this node stops leading

	// opened is closed once an entry of this term is applied. Only then is the
	// machine sure to hold all that earlier leaders acknowledged.
	opened  chan struct{}
	queue   queue
	rounds  rounds
	quota   quotaCheck
	monitor monitor
	claims  claims
	clock   time.Time // how far the entries have accounted for time

	turn    lock // held while an entry is in flight, or the lead is handed over
	changes lock // held while the servers or the format are changed
}

// A lock is held across waits. On a sync.Mutex those would stop a simulated clock.
type lock chan struct{}

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }

func newLeadership(r *Replica, v *view) *leadership {
	l := &leadership{r: r, term: v.term, ctx: v.ctx, opened: make(chan struct{}), clock: time.Now()}
	l.queue.filled = make(chan struct{}, 1)
	l.turn, l.changes = make(lock, 1), make(lock, 1)
	l.rounds.init()
	l.monitor.init()
	l.claims.byJob = map[claimedJob]*pendingClaims{}
	return l
}

// propose queues an encoded command and waits until it is applied.
func (l *leadership) propose(ctx context.Context, command []byte) (fsm.Outcome, error) {
	return l.proposeAs(ctx, command, false)
}

func (l *leadership) proposeAs(ctx context.Context, command []byte, patient bool) (fsm.Outcome, error) {
	b, place, err := l.queue.addAs(command, patient)
	if err == nil {
		err = l.wait(ctx, b)
	}
	if err != nil {
		return fsm.Outcome{}, err
	}
	return b.outcomes[place], nil
}

func (l *leadership) wait(ctx context.Context, b *batch) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return api.OutcomeUnknown.Errorf("the request was given up")
	case <-l.ctx.Done():
	}
	if !l.queue.close(b) {
		return errNotLeader
	}
	select {
	case <-b.done:
		return b.err
	case <-time.After(electionTimeout): // Raft is stuck, or shut down
		return api.OutcomeUnknown.Errorf("the leader was lost")
	}
}

// await waits for a stage of the leadership.
func (l *leadership) await(ctx context.Context, stage <-chan struct{}) error {
	select {
	case <-stage:
		return nil
	case <-l.ctx.Done():
	case <-ctx.Done():
	}
	return errNotLeader
}

// run proposes one entry after another until the leadership ends.
func (l *leadership) run() {
	for l.ctx.Err() == nil && !l.open() {
		pause(l.ctx, retryPause)
	}
	if l.ctx.Err() != nil {
		return
	}
	close(l.opened)
	l.r.running.Go(l.monitorMembers)
	l.r.running.Go(l.raiseFormat1)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for l.awaitWork(timer) {
		l.r.cfg.Lone.pace(l.ctx)
		l.commit()
	}
}

// open logs an entry, and reports whether the leader may now serve: the entry is of
// this term, and a new cluster has reached the format that it was founded at.
func (l *leadership) open() bool {
	founded := l.r.joiner.identity.Load().Format
	if founded > l.r.machine.Format() {
		_, _, _ = l.queue.add(l.upgradeCommand(founded)) // if the queue is full, the next round adds it
	}
	return l.commit() && l.r.machine.Format() >= founded
}

// awaitWork returns when commands are queued or a tick is due, and reports
// whether the leadership goes on. When it falls idle it tells the followers how
// far the log is committed. Until then, patient commands wait for company.
func (l *leadership) awaitWork(timer *time.Timer) bool {
	timer.Reset(noticeDelay)
	for noticed := false; l.queue.empty() || !noticed && !l.queue.urgent(); {
		select {
		case <-l.ctx.Done():
			return false
		case <-l.queue.filled:
		case <-timer.C:
			if noticed || !l.queue.empty() {
				return true
			}
			noticed = true
			l.startRound()
			if due, ok := l.r.due(); ok {
				timer.Reset(due - time.Since(l.clock) + time.Millisecond)
			}
		}
	}
	return l.ctx.Err() == nil
}

// commit logs the next batch, and reports whether it was applied in this term.
func (l *leadership) commit() bool {
	l.turn.Lock()
	defer l.turn.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	b := l.queue.take()
	defer close(b.done)

	start := time.Now()
	header := fsm.Header{
		Term:       l.term,
		ElapsedMs:  l.takeElapsed(start).Milliseconds(),
		Full:       l.quota.check(l.r, start),
		Checkpoint: b.checkpoint,
		Format:     l.r.machine.Format(),
	}
	if header.Format >= 2 {
		header.WallMs, header.QuotaBytes = start.UnixMilli(), l.r.cfg.QuotaBytes
	}
	future := l.r.raft.Apply(header.Entry(b.commands), 0)
	if b.err = classify(future.Error()); b.err != nil {
		return false
	}
	response, ok := future.Response().(applied)
	if !ok { // the node halted in mid-apply
		b.err = api.OutcomeUnknown.Errorf("the leader has failed")
		return false
	}
	b.index, b.outcomes = future.Index(), response.outcomes
	if lead := l.r.view.Load().lead; lead != nil { // which is another, if this entry is outdated
		lead.watchRegistered(b.outcomes)
	}
	l.r.metrics.committed(len(b.commands), time.Since(start))
	return response.term == l.term
}

// takeElapsed returns the time for the next entry to carry. If a tick is long
// overdue the process was paused, and nobody could have met a deadline meanwhile.
func (l *leadership) takeElapsed(now time.Time) time.Duration {
	elapsed := now.Sub(l.clock).Truncate(time.Millisecond)
	l.clock = l.clock.Add(elapsed)
	if due, ok := l.r.due(); ok {
		return min(elapsed, max(due, 0)+tickSlack)
	}
	return elapsed
}

// classify says of Raft's error whether the entry may yet be applied.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrEnqueueTimeout),
		errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return errNotLeader
	}
	return api.OutcomeUnknown.Errorf("%v", err)
}

func (r *Replica) due() (due time.Duration, needed bool) {
	r.state.Read(func(s *state.State) { due, needed = s.Due() })
	return due, needed
}
