package transport

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

func TestWaitEndsWhenItsNameAppears(t *testing.T) {
	n := start(t, setup{})
	first, second := n.begin("GET /v1/tags/x?wait=10m", ""), n.begin("GET /v1/tags/x?wait=10m&stale=true", "")
	typ := n.begin("GET /v1/types/x?wait=10m", "")
	n.untilWaiters(3)
	n.do("POST /v1/tags", `{"name":"other"}`).ok()
	n.do("POST /v1/tags", `{"name":"x"}`).ok()
	(<-first).is(`{"tag":2001,"name":"x"}`)
	(<-second).is(`{"tag":2001,"name":"x"}`)
	n.untilWaiters(1)
	n.do("POST /v1/types", `{"name":"x"}`).ok()
	(<-typ).is(`{"type":0,"name":"x"}`)
}

func TestWaitThatRunsOutIsALinearizableRead(t *testing.T) {
	n := start(t, setup{})
	n.do("GET /v1/tags/0?wait=1ms", "").fails(api.NotFound, `"0"`)

	// The name reaches this node only during the wait's last Sync.
	last := n.syncs.Load() + 1
	n.onSync.Store(hook(func(context.Context) error {
		if n.syncs.Load() == last {
			n.fill(1, "")
		}
		return nil
	}))
	n.do("GET /v1/tags/0?wait=1ms", "").is(`{"tag":2000,"name":"0"}`)
}

func TestWaitOutlastsARestore(t *testing.T) {
	n, other := start(t, setup{}), start(t, setup{})
	waiter := n.begin("GET /v1/tags/0?wait=10m", "")
	n.untilWaiters(1)
	for range 2 { // first without the name
		if err := n.machine.Restore(strings.NewReader(other.do("GET /v1/backup", "").body)); err != nil {
			t.Fatal(err)
		}
		other.fill(1, "")
	}
	(<-waiter).is(`{"tag":2000,"name":"0"}`)
}

func TestCutOffEndsAllButStaleWaits(t *testing.T) {
	n := start(t, setup{})
	fresh, stale := n.begin("GET /v1/tags/0?wait=10m", ""), n.begin("GET /v1/tags/0?wait=10m&stale=true", "")
	n.untilWaiters(2)
	close(n.cutOff)
	(<-fresh).fails(api.Unavailable, "quorum")
	n.do("GET /v1/tags/0?wait=20ms&stale=true", "").fails(api.NotFound, "")
	n.fill(1, "")
	(<-stale).ok()
	if syncs := n.syncs.Load(); syncs != 1 {
		t.Errorf("%d syncs, want only that of the wait that was not stale", syncs)
	}
}

func TestWaitAfterAWriteNeverSaysNotApplied(t *testing.T) {
	n := start(t, setup{routes: []route{endpoint("POST /write-and-wait", func(c *call, p patience) error {
		if _, err := c.apply(api.AssignTag{}); err != nil {
			return err
		}
		return c.await(p, func(*state.Namespace) bool { return false }, notify.Index)
	})}})
	close(n.cutOff)
	n.do("POST /write-and-wait?wait=10m", "{}").fails(api.OutcomeUnknown, "quorum")
}

func TestWaitEndsWithItsClient(t *testing.T) {
	n := start(t, setup{})
	for _, rest := range []string{"\r\n", "Content-Length: 2\r\n\r\n{}"} {
		conn := n.dial("GET /v1/tags/x?wait=10m HTTP/1.1\r\nHost: localhost\r\n" + rest)
		n.untilWaiters(1)
		conn.Close()
		n.untilWaiters(0)
	}
}

func TestWaitOutlastsTheConnectionsDeadlines(t *testing.T) {
	const brief = 250 * time.Millisecond
	n := start(t, setup{tune: func(s *Server, _ *backend) {
		s.http.ReadHeaderTimeout, s.http.ReadTimeout, s.http.WriteTimeout, s.http.IdleTimeout = brief, brief, brief, brief
	}})
	bare, withBody := n.begin("GET /v1/tags/x?wait=600ms", ""), n.begin("GET /v1/tags/x?wait=600ms", "{}")
	(<-bare).fails(api.NotFound, "")
	(<-withBody).fails(api.NotFound, "")
}
