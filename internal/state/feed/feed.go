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

type event struct {
	at     Position // just before it
	stream Stream
	reset  bool // it stands for changes that are not listed
	api.Change
}

func (e *event) bytes() int {
	if m := e.Member; m != nil {
		return changeCost + memberCost + len(m.ID) + len(m.Role) + len(m.Host) + len(m.Data)
	}
	return changeCost + len(e.Key) + len(e.Value)
}

// Add records a change that the entry at index makes, and wakes those who watch for it.
func (f *Feed) Add(index uint64, namespace string, stream Stream, change api.Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.historyOf(namespace)
	h.store(event{at: h.advance(index, stream, change.Name()), stream: stream, Change: change})
	h.trim(f.share())
}

// AddDeletes is [Feed.Add] for many keys. It stores none only to forget it again.
func (f *Feed) AddDeletes(index uint64, namespace string, stream Stream, keys []string) {
	if len(keys) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	h, skipped := f.historyOf(namespace), len(keys)
	for room := f.share(); skipped > 0; skipped-- {
		if room -= changeCost + len(keys[skipped-1]); room < 0 {
			h.trim(0)
			break
		}
	}
	for _, key := range keys[:skipped] {
		h.advance(index, stream, key)
		h.first = h.next
	}
	h.events = slices.Grow(h.events, len(keys)-skipped)
	for _, key := range keys[skipped:] {
		h.store(event{at: h.advance(index, stream, key), stream: stream, Change: api.Change{Key: key, Deleted: true}})
	}
	h.trim(f.share())
}

// Reset records that the entry at index changes too much of a stream to list, so its watchers reset there.
func (f *Feed) Reset(index uint64, namespace string, stream Stream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.historyOf(namespace)
	h.wakeAll(stream)
	h.store(event{at: h.advance(index, stream, ""), stream: stream, reset: true})
	h.trim(f.share())
}

// advance returns the position of the next change, and wakes those who watch for its name.
func (h *history) advance(index uint64, stream Stream, name string) Position {
	if h.next.Index != index {
		h.next = Position{Index: index}
	}
	at := h.next
	h.next.Offset++
	if p := h.waiting[stream]; p != nil {
		p.wakeMatching(name, at)
	}
	return at
}

func (h *history) store(e event) { h.events, h.bytes = append(h.events, e), h.bytes+e.bytes() }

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
		*oldest, h.events = event{}, h.events[1:]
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
