package transport

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
)

func TestALedgerKeepsToItsShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 64
		var p ledger
		want := map[holder]int64{}
		for range 100 {
			h := holder{namespace: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "holder")}
			n := rapid.Int64Range(1, 8).Draw(t, "n")
			if before := want[h]; rapid.IntRange(0, 3).Draw(t, "step") == 0 {
				want[h] -= n - p.release(h, n)
			} else if p.take(h, n, limit, true) {
				if want[h] += n; before > 0 && want[h] > 3*(limit-p.used) {
					t.Fatalf("%v holds %d, with %d free", h, want[h], limit-p.used)
				}
			}
			var sum int64
			for h, n := range want {
				if sum += n; p.held[h] != n {
					t.Fatalf("%v holds %d, want %d", h, p.held[h], n)
				}
			}
			if p.used != sum || sum > limit {
				t.Fatalf("%d are used, and %d held", p.used, sum)
			}
		}
	})
}

func TestSharesAndReserves(t *testing.T) {
	const heartbeat = "POST /v1/jobs/0/members/m/heartbeat"
	large := strings.Repeat(" ", freeBodyBytes+1) // which counts as one byte
	for name, tc := range map[string]struct {
		limiter    func(*Server) *limiter
		line, body string
	}{
		"requests": {func(s *Server) *limiter { return s.requests }, "GET /v1/tags", ""},
		"waits":    {func(s *Server) *limiter { return s.waits }, "GET /v1/jobs/0?wait=1ms", ""},
		"locks":    {func(s *Server) *limiter { return s.waits }, "GET /v1/locks/a?lease=1&wait=1ms", ""},
		"watches":  {func(s *Server) *limiter { return s.waits }, "GET /v1/watch?wait=1ms", ""},
		"bytes":    {func(s *Server) *limiter { return s.bodyBytes }, "POST /v1/tags", large},
		"dumps":    {func(s *Server) *limiter { return s.scans }, "GET /v1/dump", ""},
	} {
		t.Run(name, func(t *testing.T) {
			n := start(t, setup{Config: Config{Tokens: []string{"admin"}}, tune: func(s *Server, _ *backend) { tc.limiter(s).limit = fixed(64) }})
			q := tc.limiter(n.server)
			hold := func(h holder, count int64) {
				n.until("earlier requests to end", func() bool { return q.used.Load()%16 == 0 })
				q.takeFrom(&q.common, h, count, 64, false)
				t.Cleanup(func() { q.release(h, count) })
			}
			served := func(who string) bool {
				n.until("earlier requests to end", func() bool { return q.used.Load()%16 == 0 })
				return n.do(tc.line, tc.body, bearer(who)).status != api.Overloaded.Status()
			}
			team := func(name string) {
				n.do("PUT /v1/namespaces/"+name, "", bearer("admin")).ok()
				n.do("PUT /v1/tokens/"+name, fmt.Sprintf(`{"sha256":"%x","access":"write","namespace":%q}`, sha256.Sum256([]byte(name)), name), bearer("admin")).ok()
			}
			n.raiseFormat()
			team("default")
			hold(holder{audience: readers}, 48)
			if !served("default") {
				t.Error("the only namespace is held to a share")
			}
			team("b")
			if served("default") || !served("b") {
				t.Error("a namespace with three quarters must be refused, and the next served")
			}
			hold(holder{audience: anyone}, 16)
			if served("b") || !served("admin") {
				t.Error("at the limit, only the reserve must serve")
			}
			n.do(heartbeat, `{"incarnation":1}`, bearer("default")).fails(api.NotFound, "")
		})
	}
}
