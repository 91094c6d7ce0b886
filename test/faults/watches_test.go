package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// watches is the workload of watchers. Every write also adds 1 to a counter, so that a
// change that is missed, repeated or out of order shows at once, though a reset would mend it.
type watches struct {
	job      uint32
	made     atomic.Int64
	plain    [3]plainWatcher
	byClient mirror
	old      atomic.Pointer[bookmark]

	deletions coverageCounter
}

const watchedCounter = "count"

// A mirror is the keys as one watcher knows them.
type mirror struct {
	sync.Mutex
	versions map[string]uint64
}

func (m *mirror) apply(change api.Change) {
	if change.Deleted {
		delete(m.versions, change.Key)
	} else {
		m.versions[change.Key] = change.Version
	}
}

// A plainWatcher is passed from caller to caller, and so from server to server.
type plainWatcher struct {
	mirror
	cursor string
	count  int64 // 0 after a reset
	resets int
}

// A bookmark is a cursor that is asked for again and again, so that snapshots come to lie after it.
type bookmark struct {
	cursor string
	count  int64
}

func (p *plainWatcher) follow(changes []api.Change) error {
	for _, change := range changes {
		if p.apply(change); change.Key != watchedCounter {
			continue
		}
		last := p.count
		if p.count = got(span{}, api.Meta{Value: change.Value}).value; last != 0 && p.count != last+1 {
			return fmt.Errorf("a watcher was told of write %d after write %d, with no reset", p.count, last)
		}
	}
	return nil
}

func newWatches(c *caller) *watches {
	w := &watches{job: createJob(c, api.CreateJob{})}
	w.byClient.versions = map[string]uint64{}
	t := c.load.t
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for change, err := range c.client.JobMeta(w.job).Watch(t.Context(), "") {
			if err != nil && t.Context().Err() == nil {
				t.Errorf("VIOLATION: the Go client's watch ended: %v", err)
			}
			w.byClient.Lock()
			if known := w.byClient.versions[change.Key]; change.Version != 0 && change.Version <= known {
				t.Errorf("VIOLATION: the Go client's watch told of %+v after version %d", change, known)
			}
			w.byClient.apply(change)
			w.byClient.Unlock()
		}
	})
	return w
}

// write puts a key that is written only once, or deletes the few that share a prefix.
func (w *watches) write(c *caller) {
	n := w.made.Add(1)
	op := fmt.Sprintf(`"op":"put_meta","key":"%d/%d","value":""`, n/4, n)
	if c.rand.IntN(4) == 0 {
		op = fmt.Sprintf(`"op":"delete_meta_prefix","prefix":"%d/"`, n/4-c.rand.Int64N(4))
	}
	req := request{name: "watched write", method: http.MethodPost, path: "/v1/batch"}
	call[api.Empty](c, req.with(`{"ops":[{%s,"job":%d},{"op":"add_meta","job":%[2]d,"key":%q,"add":1}]}`, op, w.job, watchedCounter), nil)
}

func (w *watches) read(c *caller) {
	if old := w.old.Load(); old != nil && c.rand.IntN(4) == 0 {
		w.reread(c, old)
	} else if p := &w.plain[c.rand.IntN(len(w.plain))]; p.TryLock() {
		defer p.Unlock()
		if w.poll(c, p, pick(c.rand, "0s", "30ms")); p.count != 0 {
			w.old.CompareAndSwap(nil, &bookmark{p.cursor, p.count})
		}
	}
}

// reread asks from the bookmark, and gives that up once a server has reset it.
func (w *watches) reread(c *caller, old *bookmark) {
	r := call[api.Changes](c, inJob("watch", http.MethodGet, w.job, "/watch?prefix="+watchedCounter+"&cursor="+old.cursor), nil)
	p := plainWatcher{mirror: mirror{versions: map[string]uint64{}}, count: old.count}
	if err := p.follow(r.reply.Changes); err != nil {
		c.load.t.Errorf("VIOLATION: %v", err)
	}
	if r.reply.Reset {
		w.old.CompareAndSwap(old, nil)
	}
}

// poll reports whether the watcher has nothing more to learn.
func (w *watches) poll(c *caller, p *plainWatcher, wait string) (level bool) {
	r := call[api.Changes](c, inJob("watch", http.MethodGet, w.job, "/watch?wait="+wait+"&cursor="+p.cursor), nil)
	if r.err != nil {
		return false
	}
	if r.reply.Reset {
		listed, err := w.list(c)
		if err != nil {
			return false
		}
		p.versions, p.count = listed, 0
		p.resets++
	}
	if err := p.follow(r.reply.Changes); err != nil {
		c.load.t.Errorf("VIOLATION: %v", err)
	}
	for _, change := range r.reply.Changes {
		if change.Deleted {
			w.deletions.Add(1)
		}
	}
	p.cursor = r.reply.Cursor
	return !r.reply.Reset && len(r.reply.Changes) == 0
}

func (w *watches) list(c *caller) (map[string]uint64, error) {
	keys, err := listAll[api.Meta](c, fmt.Sprint("/v1/jobs/", w.job, "/meta"))
	versions := map[string]uint64{}
	for _, m := range keys {
		versions[m.Key] = m.Version
	}
	return versions, err
}

func (w *watches) checkCoverage() error {
	return w.deletions.need("a watcher told of a deletion")
}

// check compares each watcher with the cluster, and again after more changes than a server remembers.
func (w *watches) check(c *caller) error {
	w.awaitLevel(c)
	resets := w.plain[0].resets
	if err := w.overflow(c.load.t.Context(), c); err != nil {
		return err
	}
	if w.awaitLevel(c); w.plain[0].resets == resets {
		return errors.New("too thin to prove anything: the overflow reset no watcher")
	}
	return nil
}

func (w *watches) overflow(ctx context.Context, c *caller) error {
	w.byClient.Lock() // which stalls it
	defer w.byClient.Unlock()
	keys, large := c.client.JobMeta(w.job), make([]byte, api.MaxValueBytes)
	_, err := keys.DeletePrefix(ctx, "1")
	for i := 0; i < 36 && err == nil; i++ {
		_, err = keys.Put(ctx, "large", large)
	}
	if err == nil {
		_, err = keys.Put(ctx, "large", nil)
	}
	return err
}

// awaitLevel may have to list again, as a write of unknown outcome can still act.
func (w *watches) awaitLevel(c *caller) {
	testcluster.Eventually(c.load.t, "every watcher to have the cluster's keys", func() (err error) {
		listed, err := w.list(c)
		for i := range w.plain {
			if p := &w.plain[i]; w.poll(c, p, "0s") {
				err = errors.Join(err, p.compare(listed))
			} else {
				err = errors.Join(err, errors.New("a watcher is behind"))
			}
		}
		return errors.Join(err, w.byClient.compare(listed))
	})
}

func (m *mirror) compare(listed map[string]uint64) error {
	m.Lock()
	defer m.Unlock()
	if !maps.Equal(m.versions, listed) {
		return fmt.Errorf("VIOLATION: a watcher's %d keys are not the cluster's %d", len(m.versions), len(listed))
	}
	return nil
}

func TestWatchChecksJudge(t *testing.T) {
	for counts, legal := range map[string]bool{"7 8 9": true, "7 9": false, "7 7": false, "8 7": false} {
		p := plainWatcher{mirror: mirror{versions: map[string]uint64{}}}
		var changes []api.Change
		for count := range strings.FieldsSeq(counts) {
			changes = append(changes, api.Change{Key: watchedCounter, Value: []byte(count), Version: 1})
		}
		if err := p.follow(changes); (err == nil) != legal || p.compare(map[string]uint64{watchedCounter: 2}) == nil {
			t.Errorf("%s: got %v", counts, err)
		}
	}
}
