// Package membership holds the rules of a job's members: who is in it, their
// ranks, its generations, and its groups and barriers.
//
// Each new registration of a member's ID is an incarnation, with a higher number.
// A job forms until its roles have enough members, and is then sealed: they get
// their ranks. A reform takes the ranks back, and starts the next generation.
//
// Every operation costs O(log n) in the job's size, except that a seal, a reform and
// a failure visit every member that is not a spare. The end of an incarnation visits its
// groups and, if it may have arrived at one, the open barriers.
package membership

import (
	"cmp"
	"errors"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/record"
)

// An Env is what the rules need from the rest of the state.
type Env interface {
	// NowMs is the state's clock, which runs only while there is a leader.
	NowMs() int64
	// ReserveVpid hands out a job's next vpid.
	ReserveVpid(job uint32) (uint32, error)
	// Changed is told of every change.
	Changed(job uint32, what Change, name string)
	// Publish is told of each member that callers would see differently, or no longer.
	Publish(m api.Member, dropped bool)
	// PublishAll is told in its place when any number of a job's members look different.
	PublishAll(job uint32)
	// Gone is told that an incarnation has ended. It was lost unless it unregistered.
	Gone(who Ref, lost bool)

	// Format is the cluster's. At 1 no event is kept and nobody is blamed.
	Format() int
	// Record adds an event to a job's history, and returns it with its seq and time.
	Record(job uint32, event api.Event) api.Event
	// Amend makes a failure event name its true cause, unless there is no room for that.
	Amend(job uint32, seq uint64, cause api.Event) (ok bool)
}

// A Change is the kind of thing that changed.
type Change uint8

// The kinds of change. All but the first three have a name.
const (
	Detail  Change = iota // nothing that can be waited for
	Epoch                 // of the job
	Loss                  // of a pool's member, which changes only the epoch
	Member                // it registered, or went
	Group                 // it drained
	Barrier               // it was released or deleted
)

// A Ref is one incarnation of a member.
type Ref struct {
	Job         uint32 `codec:"job"`
	ID          string `codec:"id"`
	Incarnation uint64 `codec:"incarnation"`
}

// key is a job and a name, or several joined by sep, which no name contains.
type key = table.Pair[uint32, string]

const (
	sep     = "\x00"
	rowCost = 64 // of a table's row, apart from its strings
)

// Members is the membership of every job.
type Members struct {
	jobs         *table.Table[uint32, *job]
	members      *table.Table[key, *member]
	groups       *table.Table[key, group]
	open         *table.Table[key, barrier] // barriers that wait for someone
	released     *table.Table[key, barrier] // barriers that were released
	links        *table.Table[key, link]    // who is in which group
	missingRanks *table.Table[key, rankRange]

	// These are derived from the tables above, and are not saved.
	index  *table.Table[key, string] // to a member's ID; see member.indexKeys
	byHost *table.Table[hostKey, struct{}]
	// withdrawn holds ranked members that are known to be missing from every open barrier.
	// It only saves time, so it may be empty after a load.
	withdrawn *table.Table[key, struct{}]
	// Deadlines change forming jobs, so they must fire on time. Cleanups only free memory.
	deadlines, cleanups timers
}

// New returns the membership of no jobs.
func New() *Members {
	return &Members{
		jobs:         table.New(cmp.Compare, func(_ uint32, j *job) int { return j.bytes() }),
		members:      table.NewPairs(func(_ key, m *member) int { return m.bytes() }),
		groups:       table.NewPairs(weighKey[group]),
		open:         table.NewPairs(func(k key, b barrier) int { return weighKey(k, b) + b.linkBytes }),
		released:     table.NewPairs(weighKey[barrier]),
		links:        table.NewPairs(weighKey[link]),
		missingRanks: table.NewPairs(table.Flat[key, rankRange](0)), // their barriers have paid
		index:        table.NewPairs(weighKey[string]),
		byHost:       newHostIndex(),
		withdrawn:    table.NewPairs(table.Flat[key, struct{}](0)), // their members have paid
		deadlines:    newTimers(),
		cleanups:     newTimers(),
	}
}

func weighKey[V any](k key, _ V) int { return rowCost + len(k.B) }

// Bytes estimates the memory of all tables.
func (ms *Members) Bytes() int64 {
	return ms.jobs.Bytes() + ms.members.Bytes() + ms.groups.Bytes() +
		ms.open.Bytes() + ms.released.Bytes() + ms.links.Bytes() + ms.index.Bytes()
}

// BytesOf is a job's part of [Members.Bytes].
func (ms *Members) BytesOf(job uint32) int64 {
	return ms.jobs.BytesOf(job) + table.BytesUnder(ms.members, job) + table.BytesUnder(ms.groups, job) + table.BytesUnder(ms.open, job) +
		table.BytesUnder(ms.released, job) + table.BytesUnder(ms.links, job) + table.BytesUnder(ms.index, job)
}

// Clone returns an independent copy in constant time.
func (ms *Members) Clone() *Members {
	return &Members{
		ms.jobs.Clone(), ms.members.Clone(), ms.groups.Clone(), ms.open.Clone(), ms.released.Clone(),
		ms.links.Clone(), ms.missingRanks.Clone(), ms.index.Clone(), ms.byHost.Clone(), ms.withdrawn.Clone(),
		ms.deadlines.clone(), ms.cleanups.clone(),
	}
}

// Save writes all but the derived tables.
func (ms *Members) Save(put record.Put) {
	record.Write(put, "member.jobs", ms.jobs.Values())
	record.Write(put, "members", func(yield func(*member) bool) {
		for m := range ms.members.Values() {
			if m.Seat == spare {
				j, _ := ms.jobs.Get(m.Job)
				m = new(*m)
				m.Generation = j.generationOf(m)
			}
			if !yield(m) {
				return
			}
		}
	})
	record.Write(put, "groups", ms.groups.Values())
	record.Write(put, "barriers.open", ms.open.Values())
	record.Write(put, "barriers.passed", ms.released.Values())
	record.Write(put, "member.links", ms.savedLinks)
}

// Load fills an empty membership with what Save wrote.
func (ms *Members) Load(next record.Next) error {
	record.ReadAll(next, "member.jobs", func(j job) { ms.storeJob(&j) })
	err := record.Read(next, "members", func(m member) error {
		if j, ok := ms.jobs.Get(m.Job); !ok || m.Incarnation > j.Incarnations {
			return errors.New("a member does not fit its job")
		}
		ms.storeMember(&m, nil)
		return nil
	})
	record.ReadAll(next, "groups", func(g group) { ms.groups.Put(table.PairOf(g.Job, g.Name), g) })
	record.ReadAll(next, "barriers.open", func(b barrier) {
		if j, ok := ms.jobs.Get(b.Job); ok {
			b.linkBytes = j.linkBytes(b.Name)
		}
		ms.open.Put(b.key(), b)
	})
	record.ReadAll(next, "barriers.passed", ms.storeReleased)
	return cmp.Or(err, record.Read(next, "member.links", ms.loadLink))
}
