package transport

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/feed"
)

type watchQuery struct {
	prefixFilter
	Members  bool   `json:"members" in:"query"`
	Cursor   string `json:"cursor"  in:"query"`
	Patience patience
}

func (q watchQuery) stream() feed.Stream {
	if q.Members {
		return feed.Members(*q.Job)
	}
	return feed.Keys(q.Job)
}

func watchChanges(c *call, q watchQuery) (page api.Changes, err error) {
	if err := cmp.Or(q.Patience.check(), api.DeleteMetaPrefix{Prefix: &q.Prefix}.Validate()); err != nil {
		return page, err
	}
	from, cluster, err := c.parseWatchCursor(q.Cursor)
	if err != nil {
		return page, err
	}
	watcher := c.store.Feed.Watch(cmp.Or(c.namespace, api.DefaultNamespace), q.stream(), q.Prefix, from)
	defer watcher.Stop()
	var woken <-chan struct{}
	ifValid := func(then func(index uint64)) (refusal error) {
		missing := c.read(func(s *state.Namespace) {
			if refusal = cmp.Or(c.checkWatchCursor(q, cluster, from, s.Index), s.CheckScope(q.Job)); refusal == nil {
				then(s.Index)
			}
		})
		return cmp.Or(missing, refusal)
	}
	look := func() error { return ifValid(func(index uint64) { page, woken = watcher.Next(index) }) }
	done := false
	if q.Patience.Wait > 0 {
		// What follows a cursor in the log is true on any server that has come so far. It takes
		// a quorum only to refuse the cursor, to give a first one, or to say that nothing follows.
		reached := from != feed.Position{} && ifValid(func(uint64) {}) == nil
		done, err = c.blockFrom(reached, q.Patience, func(w *wait) (bool, error) {
			if err := look(); err != nil || woken == nil {
				return true, err
			}
			return false, c.sleep(w, woken, nil)
		})
	}
	if !done && err == nil {
		if err = c.catchUp(q.Patience.Stale); err == nil {
			err = look()
		}
	}
	page.Cursor = c.watchCursor(c.logID(), watcher.Position())
	return page, err
}

// ownLog starts the name of a log that no other server has, such as that of a state folder's copy.
const ownLog = "~"

// logID names the log that this server's cursors point into.
func (s *Server) logID() string {
	if s.cluster == nil {
		return ownLog + s.instance
	}
	return s.cluster()
}

// watchCursor ends in a checksum, since an altered cursor could skip changes in silence.
func (c *call) watchCursor(cluster string, at feed.Position) string {
	text := fmt.Sprintf("%s.%d.%d", cluster, at.Index, at.Offset)
	return fmt.Sprintf("%s.%08x", text, crc32.ChecksumIEEE([]byte(text+c.namespace)))
}

func (c *call) parseWatchCursor(cursor string) (at feed.Position, cluster string, err error) {
	if cursor == "" {
		return at, "", nil
	}
	if parts := strings.Split(cursor, "."); len(parts) == 4 {
		cluster = parts[0]
		at.Index, _ = strconv.ParseUint(parts[1], 10, 64)
		at.Offset, _ = strconv.ParseUint(parts[2], 10, 64)
	}
	if cursor != c.watchCursor(cluster, at) {
		err = api.BadRequest.Errorf("the cursor %q is from no watch of this namespace; give that of the last reply, or none to start again", clip(cursor))
	}
	if cluster != c.logID() && (strings.HasPrefix(cluster, ownLog) || c.cluster == nil) {
		at = feed.Position{} // which resets
	}
	return at, cluster, err
}

// checkWatchCursor must follow the catching up, before which a new server knows no cluster.
func (c *call) checkWatchCursor(q watchQuery, cluster string, at feed.Position, index uint64) error {
	switch {
	case at == feed.Position{}:
		return nil
	case cluster != c.logID():
		return api.BadRequest.Errorf("the cursor is from another cluster, or from before a restore; leave it out to start again")
	case at.Compare(feed.After(index)) <= 0:
		return nil
	case q.Patience.Stale:
		return api.Unavailable.Errorf("this server has not come as far as the cursor; retry, or ask another")
	}
	return api.BadRequest.Errorf("the cursor is ahead of the cluster's log; leave it out to start again")
}
