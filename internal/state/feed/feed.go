// Package feed remembers each namespace's latest changes to keys and members, for those
// who watch them. It is no part of the state: servers agree on each change's [Position],
// but not on how far back they remember.
package feed

import (
	"cmp"
	"slices"
	"sync"

	"github.com/nsd/nsd/api"
)

const (
	maxHistoryBytes = 8 << 20  // of one namespace
	maxFeedBytes    = 64 << 20 // of all, which share it equally

	changeCost = 128 // apart from its strings
	memberCost = 320

	// maxRun bounds the keys of one event, which are freed only together.
	maxRun = 128
)

// A Position lies between two changes of a namespace: after those of the log's
// entries before Index, and after the first Offset of that entry.
type Position struct{ Index, Offset uint64 }

// After returns the position that follows all of an entry.
func After(index uint64) Position { return Position{Index: index + 1} }

// Compare orders positions as the log does.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Index, q.Index), cmp.Compare(p.Offset, q.Offset))
}

// A Stream is one kind of a namespace's changes.
type Stream struct {
	job            uint32
	inJob, members bool
}

// Keys is the stream of a job's keys or, if job is nil, of the namespace's.
func Keys(job *uint32) Stream {
	if job == nil {
		return Stream{}
	}
	return Stream{job: *job, inJob: true}
}

// Members is the stream of a job's members.
func Members(job uint32) Stream { return Stream{job: job, inJob: true, members: true} }

// A Feed is safe for concurrent use. Its zero value has seen the log from its start.
type Feed struct {
	mu        sync.Mutex
	snapshot  uint64 // the index of the last entry whose changes it never saw
	histories map[string]*history
}

// A history is one namespace's part of a feed.
type history struct {
	events      []event
	bytes       int
	first, next Position // it has all the events between these
	waiting     map[Stream]*prefixes
}

// An event is a change, or a run of deletes.
type event struct {
	at     Position // just before it
	stream Stream
	reset  bool // it stands for changes that are not listed
	api.Change
	more []string // the keys that were deleted next
}

// next moves on to the next delete of a run, if there is one.
func (e *event) next() bool {
	if len(e.more) == 0 {
		return false
	}
	e.Key, e.more = e.more[0], e.more[1:]
	e.at.Offset++
	return true
}

func (e *event) bytes() int {
	if m := e.Member; m != nil {
		return changeCost + memberCost + len(m.ID) + len(m.Role) + len(m.Host) + len(m.Data)
	}
	return changeCost + len(e.Key) + len(e.Value)
}

// Add records a change that the entry at index makes, and wakes those who watch for it.
func (f *Feed) Add(index uint64, namespace string, stream Stream, change api.Change) {
	f.add(index, namespace, event{stream: stream, Change: change})
}

// AddDeletes is [Feed.Add] for many keys. An event for each would take longer than deleting them.
func (f *Feed) AddDeletes(index uint64, namespace string, stream Stream, keys []string) {
	for run := range slices.Chunk(keys, maxRun) {
		f.add(index, namespace, event{stream: stream, Change: api.Change{Key: run[0], Deleted: true}, more: append([]string(nil), run[1:]...)})
	}
}

// Reset records that the entry at index changes too much of a stream to list, so its watchers reset there.
func (f *Feed) Reset(index uint64, namespace string, stream Stream) {
	f.add(index, namespace, event{stream: stream, reset: true})
}

func (f *Feed) add(index uint64, namespace string, e event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.historyOf(namespace)
	if e.reset {
		h.wakeAll(e.stream)
	}
	if h.next.Index != index {
		h.next = Position{Index: index}
	}
	e.at = h.next
	h.events = append(h.events, e)
	for waiting, ok := h.waiting[e.stream], true; ok; ok = e.next() {
		h.bytes += e.bytes()
		h.next.Offset++
		if waiting != nil {
			waiting.wakeMatching(e.Name(), e.at)
		}
	}
	h.trim(f.share())
}

func (f *Feed) share() int { return min(maxHistoryBytes, maxFeedBytes/len(f.histories)) }

func (f *Feed) historyOf(namespace string) *history {
	h := f.histories[namespace]
	if h != nil {
		return h
	}
	if f.histories == nil {
		f.histories = map[string]*history{}
	}
	h = &history{first: After(f.snapshot), waiting: map[Stream]*prefixes{}}
	f.histories[namespace] = h
	for _, other := range f.histories {
		other.trim(f.share())
	}
	return h
}

func (h *history) trim(limit int) {
	for h.bytes > limit {
		oldest := &h.events[0]
		h.first, h.bytes = Position{oldest.at.Index, oldest.at.Offset + 1}, h.bytes-oldest.bytes()
		if !oldest.next() {
			*oldest, h.events = event{}, h.events[1:]
		}
	}
}

// DropJob wakes those who watch a job that was deleted.
func (f *Feed) DropJob(namespace string, job uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if h := f.histories[namespace]; h != nil {
		h.wakeAll(Keys(&job))
		h.wakeAll(Members(job))
	}
}

// DropNamespace forgets a namespace that was deleted, and wakes those who watch it.
func (f *Feed) DropNamespace(namespace string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.drop(namespace)
}

// Restart forgets everything, as the state has jumped to a snapshot at index.
func (f *Feed) Restart(index uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshot = index
	for namespace := range f.histories {
		f.drop(namespace)
	}
}

func (f *Feed) drop(namespace string) {
	if h := f.histories[namespace]; h != nil {
		for stream := range h.waiting {
			h.wakeAll(stream)
		}
		delete(f.histories, namespace)
	}
}
