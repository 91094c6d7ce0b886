package membership

import (
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// A barrier is one use, or round, of a name. An open one has a record of who is
// missing, and not of who came, so that naming them is cheap.
type barrier struct {
	Job    uint32 `codec:"job"`
	Name   string `codec:"name"`
	Round  uint64 `codec:"round"`
	Absent uint32 `codec:"absent,omitempty"`
	// A released barrier is kept for a while after its delete, so that slow waiters
	// still see the release.
	Deleted   bool  `codec:"deleted,omitempty"`
	DeletedMs int64 `codec:"deleted_ms,omitempty"`

	// linkBytes pays for every ranked member to be missing, since one that has arrived
	// is missing again when it is lost. It is derived.
	linkBytes int
}

func (j *job) linkBytes(barrier string) (bytes int) {
	for _, r := range j.Roles {
		bytes += int(r.Size) * (2*rowCost + len(barrier) + len(r.Name))
	}
	return bytes
}

// ArrivalBytes returns what op would add, which is much only if it opens a barrier.
func (ms *Members) ArrivalBytes(op api.Arrive) int64 {
	j, known := ms.jobs.Get(op.Job)
	_, open := ms.open.Get(table.PairOf(op.Job, op.Name))
	b, released := ms.released.Get(table.PairOf(op.Job, op.Name))
	if !known || open || released && !b.Deleted {
		return 0
	}
	return int64(j.linkBytes(op.Name))
}

func (b barrier) key() key { return table.PairOf(b.Job, b.Name) }

// An Arrival says which round a member arrived at, for [Members.Barrier].
type Arrival struct {
	Round uint64 `codec:"round"`
}

// Arrive applies op.
func (ms *Members) Arrive(env Env, op api.Arrive) (Arrival, error) {
	if err := ms.ClearSilence(Ref{op.Job, op.Member, op.Incarnation}); err != nil {
		return Arrival{}, err
	}
	e, _ := ms.edit(env, op.Job)
	if b, ok := e.released.Get(table.PairOf(e.ID, op.Name)); ok && !b.Deleted && op.Generation == e.Generation {
		return Arrival{b.Round}, nil
	}
	m := e.member(e.ID, op.Member)
	if err := e.checkArrival(m, op); err != nil {
		return Arrival{}, err
	}
	b, ok := e.open.Get(table.PairOf(e.ID, op.Name))
	if !ok {
		b = e.openRound(op.Name)
	}
	if !e.strikeMissing(b.Name, m) {
		return Arrival{b.Round}, nil
	}
	e.withdrawn.Delete(table.PairOf(e.ID, m.ID))
	if b.Absent--; b.Absent > 0 {
		e.open.Put(b.key(), b)
	} else {
		e.open.Delete(b.key())
		e.storeReleased(b)
		env.Changed(e.ID, Barrier, b.Name)
	}
	e.finish()
	return Arrival{b.Round}, nil
}

// checkArrival says why a barrier that is not released cannot be waited at.
func (j *job) checkArrival(m *member, op api.Arrive) error {
	switch {
	case op.Generation != j.Generation:
		return j.errGeneration(op.Generation)
	case j.State != api.Ready:
		return api.Conflict.Errorf("job %d is %s, and a barrier needs it ready", j.ID, j.State)
	case m.Placement == nil:
		return api.Conflict.Errorf("the member %q is unranked, and only ranked ones meet at a barrier", m.ID)
	}
	return nil
}

// openRound opens a round from which every ranked member is missing.
func (e *edit) openRound(name string) barrier {
	e.Rounds++
	b := barrier{Job: e.ID, Name: name, Round: e.Rounds, linkBytes: e.linkBytes(name)}
	for _, r := range e.Roles {
		e.putMissing(e.ID, rankRange{name, r.Name, 0, r.Size - 1})
		b.Absent += r.Size
	}
	return b
}

// withdraw takes back a member's arrivals at the barriers that are still open.
func (e *edit) withdraw(m *member) {
	k := table.PairOf(e.ID, m.ID)
	if _, already := e.withdrawn.Get(k); already { // one batch can replace a member 1,000 times
		return
	}
	open := table.AllUnder(e.open, e.ID)
	if len(open) > 0 {
		e.withdrawn.Put(k, struct{}{})
	}
	for _, b := range open {
		if e.markMissing(b.Name, m) {
			b.Absent++
			e.open.Put(b.key(), b)
		}
	}
}

func (ms *Members) storeReleased(b barrier) {
	if old, ok := ms.released.Get(b.key()); ok {
		ms.cleanups.remove(old.cleanup())
	}
	ms.released.Put(b.key(), b)
	ms.cleanups.add(b.cleanup())
}

// Barrier returns the barrier's state for a member that has arrived at it. It lists
// the missing members only if nameMissing is set.
func (ms *Members) Barrier(op api.Arrive, arrival Arrival, nameMissing bool) (api.Barrier, error) {
	k := table.PairOf(op.Job, op.Name)
	if b, ok := ms.released.Get(k); ok && b.Round == arrival.Round {
		return api.Barrier{Released: true}, nil
	}
	j, err := ms.find(op.Job)
	if err != nil {
		return api.Barrier{}, err
	}
	m, err := ms.current(j, op.Member, op.Incarnation)
	if err == nil {
		err = j.checkArrival(m, op)
	}
	if b, ok := ms.open.Get(k); err == nil && (!ok || b.Round != arrival.Round) {
		err = api.Conflict.Errorf("the barrier %q was deleted before its release; arrive again", op.Name)
	}
	if err != nil || !nameMissing {
		return api.Barrier{}, err
	}
	return api.Barrier{Missing: ms.missing(op.Job, op.Name)}, nil
}

func (ms *Members) missing(job uint32, name string) (ids []string) {
	for l := range ms.missingLinks(job, name+sep) {
		if ids = append(ids, l.Member); len(ids) == api.MaxMissing {
			break
		}
	}
	return ids
}

// OpenBarriers yields a job's unreleased barriers by name, starting at from.
func (ms *Members) OpenBarriers(job uint32, from string) (iter.Seq[api.OpenBarrier], error) {
	_, err := ms.find(job)
	return table.Map(table.Under(ms.open, job, from), func(b barrier) api.OpenBarrier {
		return api.OpenBarrier{Name: b.Name, Absent: b.Absent, Missing: ms.missing(job, b.Name)}
	}), err
}

// DeleteBarrier applies op. A barrier that is not there is no error.
func (ms *Members) DeleteBarrier(env Env, op api.DeleteBarrier) error {
	if _, err := ms.find(op.Job); err != nil {
		return err
	}
	k := table.PairOf(op.Job, op.Name)
	if b, ok := ms.released.Get(k); ok && !b.Deleted {
		b.Deleted, b.DeletedMs = true, env.NowMs()
		ms.storeReleased(b)
		env.Changed(op.Job, Barrier, op.Name)
	} else if ms.open.Delete(k) {
		ms.clearMissing(op.Job, op.Name)
		env.Changed(op.Job, Barrier, op.Name)
	}
	return nil
}

func (ms *Members) clearBarriers(job uint32) {
	for _, b := range table.AllUnder(ms.released, job) {
		ms.cleanups.remove(b.cleanup())
	}
	ms.dropBarriers(job)
}

func (ms *Members) dropBarriers(job uint32) {
	table.DeleteUnder(ms.released, job)
	table.DeleteUnder(ms.open, job)
	table.DeleteUnder(ms.missingRanks, job)
	table.DeleteUnder(ms.withdrawn, job)
}
