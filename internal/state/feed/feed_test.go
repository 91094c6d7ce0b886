package feed

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/nsd/nsd/api"
)

var large = make([]byte, api.MaxValueBytes)

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAChangeWakesOnlyThoseWhoWatchForIt(t *testing.T) {
	var f Feed
	for _, c := range []struct {
		namespace string
		stream    Stream
		prefix    string
		wakes     bool
	}{
		{"a", Keys(nil), "", true}, {"a", Keys(nil), "web/", true}, {"a", Keys(nil), "web/", true}, {"a", Keys(nil), "web/1", true},
		{"a", Keys(nil), "web/12", false}, {"a", Keys(nil), "wet/", false}, {"b", Keys(nil), "", false},
		{"a", Keys(new(uint32(0))), "", false}, {"a", Members(0), "", false},
	} {
		w := f.Watch(c.namespace, c.stream, c.prefix, After(0))
		_, woken := w.Next(0)
		defer func() {
			if page, _ := w.Next(1); isClosed(woken) != c.wakes || len(page.Changes) == 1 != c.wakes {
				t.Errorf("%+v: woken is %v, with %+v", c, isClosed(woken), page)
			}
			w.Stop()
		}()
	}
	t.Cleanup(func() {
		for name, h := range f.histories {
			if len(h.waiting) > 0 {
				t.Errorf("%s still has waiters", name)
			}
		}
	})
	f.Add(1, "a", Keys(nil), api.Change{Key: "web/1"})
}

func TestOtherKeysDoNotResetAWatcherThatWaits(t *testing.T) {
	var f Feed
	idle, woken, away := f.Watch("a", Keys(nil), "x", After(0)), f.Watch("a", Keys(nil), "y", After(0)), f.Watch("a", Keys(nil), "y", After(0))
	idle.Next(0)
	woken.Next(0)
	for range 2 * maxHistoryBytes / len(large) {
		f.Add(1, "a", Keys(nil), api.Change{Key: "other", Value: large})
	}
	f.Add(1, "a", Keys(nil), api.Change{Key: "y"})
	for w, want := range map[*Watcher]string{idle: "0 false", woken: "1 false", away: "0 true"} {
		if page, _ := w.Next(1); fmt.Sprint(len(page.Changes), page.Reset) != want || w.Position() != After(1) {
			t.Errorf("%q: got %+v at %v, want %s", w.prefix, page, w.Position(), want)
		}
	}
}

func TestAPageEndsWithinAnEntry(t *testing.T) {
	var f Feed
	const count = 2*pageChanges + 1
	for i := range uint64(count) {
		f.Add(1, "a", Keys(nil), api.Change{Key: "k", Version: i})
	}
	seen, at := uint64(0), After(0)
	for more := true; more; {
		w := f.Watch("a", Keys(nil), "", at)
		page, _ := w.Next(1)
		for _, change := range page.Changes {
			if seen++; change.Version != seen-1 || len(page.Changes) > pageChanges {
				t.Fatalf("change %d is %+v, in a page of %d", seen-1, change, len(page.Changes))
			}
		}
		at, more = w.Position(), page.More
	}
	if seen != count {
		t.Errorf("saw %d changes of %d", seen, count)
	}
}

func TestAllNamespacesShareOneBound(t *testing.T) {
	var f Feed
	for namespace := range 50 {
		for range 40 {
			f.Add(1, fmt.Sprint(namespace), Keys(nil), api.Change{Key: "k", Value: large})
		}
	}
	total := 0
	for _, h := range f.histories {
		total += len(h.events) * len(large)
	}
	if total > maxFeedBytes || total < maxFeedBytes/2 {
		t.Errorf("the feed holds %d bytes; its limit is %d", total, maxFeedBytes)
	}
}

func TestASnapshotResetsThoseBehindIt(t *testing.T) {
	var f Feed
	w := f.Watch("a", Keys(nil), "", After(0))
	_, woken := w.Next(0)
	f.Restart(5)
	if page, _ := w.Next(5); !isClosed(woken) || !page.Reset {
		t.Errorf("a watcher that waited got %+v", page)
	}
	for from, want := range map[Position]bool{{5, 3}: true, After(5): false} {
		if page, _ := f.Watch("a", Keys(nil), "", from).Next(5); page.Reset != want {
			t.Errorf("from %v: got %+v", from, page)
		}
	}
}

// told returns all that a watcher is told up to entry 3, and where each page ends.
func told(w *Watcher) (pages []any) {
	defer w.Stop()
	for more := true; more; {
		page, _ := w.Next(3)
		pages, more = append(pages, page, w.Position()), page.More
	}
	return pages
}

func TestManyDeletesAtOnceAreTheSameAsOneByOne(t *testing.T) {
	for _, count := range []int{0, 1, 3, maxRun + 1, 7000, 9000} { // the last do not all fit
		var keys []string
		for i := range count {
			keys = append(keys, fmt.Sprintf("%04d%996s", i, ""))
		}
		play := func(deleteAll func(*Feed)) (seen []any) {
			var f Feed
			f.Add(1, "a", Keys(nil), api.Change{Key: "k", Value: large})
			waiting := f.Watch("a", Keys(nil), "50", After(1))
			_, woken := waiting.Next(1)
			f.Add(2, "a", Keys(nil), api.Change{Key: "k"})
			deleteAll(&f)
			f.Add(3, "a", Keys(nil), api.Change{Key: "k", Value: large})
			h := f.histories["a"]
			seen = append(seen, h.first, h.bytes, isClosed(woken), told(waiting))
			for _, from := range []Position{After(0), h.first, {2, 2}, {2, maxRun + 1}, {2, uint64(count)}, After(2)} {
				seen = append(seen, told(f.Watch("a", Keys(nil), "", from)))
			}
			return seen
		}
		each := play(func(f *Feed) {
			for _, key := range keys {
				f.Add(2, "a", Keys(nil), api.Change{Key: key, Deleted: true})
			}
		})
		if all := play(func(f *Feed) { f.AddDeletes(2, "a", Keys(nil), keys) }); !reflect.DeepEqual(each, all) {
			t.Errorf("%d deletes at once are told otherwise", count)
		}
	}
}
