package feed

import (
	"iter"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
)

// A page ends with the change that takes it to either of these.
const (
	pageChanges = 1000
	pageBytes   = 1 << 20
)

// A Watcher reads the changes to the names that start with a prefix. It holds none
// of them, so one that falls behind costs nothing. It is for one goroutine.
type Watcher struct {
	feed      *Feed
	namespace string
	stream    Stream
	prefix    string
	at        Position

	// These are set while it waits.
	history *history
	group   *group
}

// Watch returns a watcher, which the caller must stop. From the zero position, it resets.
func (f *Feed) Watch(namespace string, stream Stream, prefix string, from Position) *Watcher {
	return &Watcher{feed: f, namespace: namespace, stream: stream, prefix: prefix, at: from}
}

// Next returns the next changes, without a cursor. If there is nothing to tell, it also returns a
// channel that is closed when there is. The entry at index must be the last, and none be applied meanwhile.
func (w *Watcher) Next(index uint64) (page api.Changes, woken <-chan struct{}) {
	w.feed.mu.Lock()
	defer w.feed.mu.Unlock()
	// While it waited, other names may have pushed its position out of the history.
	if g := w.group; g != nil && g.resume != nil {
		w.at = *g.resume
	} else if g != nil {
		w.at = After(index)
	}
	w.leave()
	h, from := w.feed.historyOf(w.namespace), w.at
	if w.at = After(index); from.Compare(h.first) < 0 {
		return api.Changes{Reset: true}, nil
	}
	if page = w.collect(h.since(from)); len(page.Changes) > 0 || page.Reset {
		return page, nil
	}
	w.history, w.group = h, h.join(w.stream, w.prefix)
	return page, w.group.woken
}

// since yields the changes from a position on. Each is good only until the next.
func (h *history) since(from Position) iter.Seq[*event] {
	return func(yield func(*event) bool) {
		start, _ := slices.BinarySearchFunc(h.events, from, func(e event, p Position) int { return e.at.Compare(p) })
		var e event
		for _, e = range h.events[max(start-1, 0):] { // the run before may reach that far
			for ok := true; ok; ok = e.next() {
				if e.at.Compare(from) >= 0 && !yield(&e) {
					return
				}
			}
		}
	}
}

func (w *Watcher) collect(events iter.Seq[*event]) (page api.Changes) {
	bytes := 0
	for e := range events {
		if e.stream != w.stream || !e.reset && !strings.HasPrefix(e.Name(), w.prefix) {
			continue
		}
		if e.reset && page.Changes == nil {
			return api.Changes{Reset: true}
		}
		if e.reset || len(page.Changes) == pageChanges || bytes >= pageBytes {
			w.at, page.More = e.at, true
			break
		}
		page.Changes, bytes = append(page.Changes, e.Change), bytes+e.bytes()
	}
	return page
}

// Position returns how far [Watcher.Next] has come.
func (w *Watcher) Position() Position { return w.at }

// Stop ends the watcher's wait.
func (w *Watcher) Stop() {
	w.feed.mu.Lock()
	defer w.feed.mu.Unlock()
	w.leave()
}

func (w *Watcher) leave() {
	if w.group != nil {
		w.history.leave(w.stream, w.prefix, w.group)
		w.history, w.group = nil, nil
	}
}
