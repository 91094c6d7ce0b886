package client

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
)

func TestFindsAndFollowsTheLeader(t *testing.T) {
	m := newCluster(t, 3)
	c := m.servers[2].client(t, ample)
	for range 3 {
		mustAssign(t, c, "x")
	}
	m.change(func(s *api.Status) { s.Leader = "b" })
	for range 3 {
		mustAssign(t, c, "x")
	}
	equal(t, "writes", m.route("/v1/batch"), "caaabb")
	equal(t, "handshakes", m.route("/v1/status"), "cab")
}

func TestStatusAndStaleReadsAskTheGivenServer(t *testing.T) {
	m := newCluster(t, 3)
	c := m.servers[2].client(t, ample)
	mustAssign(t, c, "x")
	status, err := c.Status(t.Context())
	equal(t, "error", err, nil)
	equal(t, "server", status.ID, "c")
	_, err = c.Tag(t.Context(), "x", Stale())
	equal(t, "error", err, nil)
	equal(t, "route", m.route("/v1/tags"), "c")
	equal(t, "query", m.requests("/v1/tags")[0].URL.RawQuery, "stale=true")
}

func TestOutlivesItsOnlySeed(t *testing.T) {
	m := newCluster(t, 3)
	c := m.servers[0].client(t, ample)
	mustAssign(t, c, "x")
	m.servers[0].Close()
	equal(t, "tag", mustAssign(t, c, "y"), 2001)
}

func TestDoesNotKeepReturningToAFailedLeader(t *testing.T) {
	m := newCluster(t, 2)
	m.servers[0].on("", drop)
	c := m.servers[1].client(t, ample)
	began := time.Now()
	for range 50 {
		mustAssign(t, c, "x")
	}
	if tries := strings.Count(m.route("/v1/"), "a"); tries < 1 || tries > 1+int(time.Since(began)/firstPenalty) {
		t.Errorf("the leader was tried %d times", tries)
	}
}

func TestIgnoresServersOfAnotherCluster(t *testing.T) {
	m, other := newCluster(t, 2), newCluster(t, 1)
	other.change(func(s *api.Status) { s.ClusterID = "other" })
	m.change(func(s *api.Status) { s.Servers[0].HTTP = other.servers[0].addr })
	c := m.servers[1].client(t, scant)
	mustAssign(t, c, "x")
	mustAssign(t, c, "y")
	m.servers[1].on("/v1/batch", refuse(api.Unavailable))
	_, err := c.Tag(t.Context(), "z")
	wantError(t, err, api.NotFound)
	m.servers[1].Close()
	_, err = c.Tag(t.Context(), "z")
	wantError(t, err, api.Unavailable, "belongs to cluster other")
	equal(t, "calls to the other cluster", other.route("/v1/batch")+other.route("/v1/tags"), "")
}

func TestForgetsRemovedServers(t *testing.T) {
	m := newCluster(t, 3)
	c := m.servers[0].client(t, ample)
	mustAssign(t, c, "x")
	m.change(func(s *api.Status) { s.Leader, s.Servers = "b", s.Servers[:2] })
	mustAssign(t, c, "x")
	mustAssign(t, c, "x")
	equal(t, "servers known", len(c.nodeList.others(nil)), 2)
}

func TestRetryElsewhereKeepsKeyAndBody(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"dropped":         drop,
		"unavailable":     refuse(api.Unavailable),
		"outcome unknown": refuse(api.OutcomeUnknown),
		"overloaded":      refuse(api.Overloaded),
		"bad gateway":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"too few results": func(w http.ResponseWriter, _ *http.Request) { reply(w, api.Empty{}) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newCluster(t, 2)
			m.servers[0].on("/v1/batch", fault)
			tag, err := m.servers[0].client(t, ample).NewTag(t.Context())
			equal(t, "outcome", outcome{tag, err}, outcome{2000, nil})
			sent := m.requests("/v1/batch")
			equal(t, "last server", sent[len(sent)-1].server, "b")
			equal(t, "has a key", sent[0].key != "", true)
			for _, r := range sent {
				equal(t, "key and body", r.key+r.body, sent[0].key+`{"ops":[{"op":"assign_tag"}]}`)
			}
		})
	}
}

func TestVerdictOnAWrite(t *testing.T) {
	unknown, unavailable := refuse(api.OutcomeUnknown), refuse(api.Unavailable)
	for name, test := range map[string]struct {
		first, then http.HandlerFunc
		want        api.Code
	}{
		"never applied":              {unavailable, unavailable, api.Unavailable},
		"always overloaded":          {refuse(api.Overloaded), refuse(api.Overloaded), api.Overloaded},
		"no reply":                   {hang, hang, api.OutcomeUnknown},
		"dropped, then unavailable":  {drop, unavailable, api.OutcomeUnknown},
		"unknown, then unavailable":  {unknown, unavailable, api.OutcomeUnknown},
		"unknown, then overloaded":   {unknown, refuse(api.Overloaded), api.OutcomeUnknown},
		"unknown, then unauthorized": {unknown, refuse(api.Unauthorized), api.OutcomeUnknown},
		"unknown, then no space":     {unknown, refuse(api.NoSpace), api.OutcomeUnknown},
		"unknown, then answered":     {unknown, refuse(api.Conflict), api.Conflict},
		"read-only token":            {refuse(api.Forbidden), drop, api.Forbidden},
		"a later release's code":     {refuse("novel"), drop, "novel"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newCluster(t, 1).servers[0]
			s.on("/v1/batch", inTurn(test.first, test.then))
			_, err := s.client(t, 2*scant).NewTag(t.Context())
			wantError(t, err, test.want)
		})
	}
}

func TestAReadIsNeverOfUnknownOutcome(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1).servers[0]
	s.on("/v1/tags/x", inTurn(drop, refuse(api.OutcomeUnknown)))
	_, err := s.client(t, scant).Tag(t.Context(), "x")
	wantError(t, err, api.Unavailable)
}

func TestUnreachableClusterGetsOneClearLine(t *testing.T) {
	m := newCluster(t, 2)
	addrs := []string{m.servers[0].addr, m.servers[1].addr}
	m.servers[0].Close()
	m.servers[1].Close()
	slices.Sort(addrs)
	says := addrs[0] + ", " + addrs[1] + ": connection refused"
	slices.Reverse(addrs)

	_, err := connect(t, Config{Addrs: addrs, Patience: scant}).NewTag(t.Context())
	wantError(t, err, api.Unavailable, says)

	ctx, cancel := context.WithTimeout(t.Context(), scant)
	defer cancel()
	c := connect(t, Config{Addrs: addrs})
	for _, call := range []func() outcome{
		assignLater(ctx, c, "x"),
		assignLater(ctx, c, "y"),
		inBackground(func() (uint32, error) { return c.Tag(ctx, "z") }),
	} {
		err := call().err
		wantError(t, err, api.Unavailable, says)
		equal(t, "matches the context", errors.Is(err, context.DeadlineExceeded), true)
	}
}

func TestHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1).servers[0]
	s.on("/v1/batch", inTurn(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "1")
		refuse(api.Overloaded)(w, r)
	}, s.serve))
	began := time.Now()
	mustAssign(t, s.client(t, ample), "x")
	equal(t, "paused for a second", time.Since(began) >= time.Second, true)
}

func full(w http.ResponseWriter, _ *http.Request) {
	reply(w, map[string]any{"results": []api.ErrorReply{{Error: &api.Error{Code: api.NoSpace, Message: "full"}}}})
}

func TestNoSpaceAfterALostReplyIsAnUnknownOutcome(t *testing.T) {
	m := newCluster(t, 1)
	m.servers[0].on("/v1/batch", inTurn(full, refuse(api.OutcomeUnknown), full))
	c := m.servers[0].client(t, ample)
	_, err := c.NewTag(t.Context())
	wantError(t, err, api.NoSpace)
	_, err = c.NewTag(t.Context())
	wantError(t, err, api.OutcomeUnknown, "full")
}

func TestAPoolThatFindsNoSpaceIsSentNameByName(t *testing.T) {
	s := newCluster(t, 1).servers[0]
	c, lost := s.client(t, ample), refuse(api.OutcomeUnknown)
	for _, answers := range [][]http.HandlerFunc{{full, s.serve}, {lost, full, s.serve}} {
		s.on("/v1/batch", inTurn(answers...))
		equal(t, "the tag", mustAssign(t, c, "known"), 2000)
	}
	for want, answers := range map[api.Code][]http.HandlerFunc{api.NoSpace: {full}, api.OutcomeUnknown: {lost, full}} {
		s.on("/v1/batch", inTurn(answers...))
		_, err := c.AssignTag(t.Context(), "new")
		wantError(t, err, want, "full")
	}
}

func TestTheCallersDeadlineIsNotBlamedOnTheCluster(t *testing.T) {
	t.Parallel()
	m := newCluster(t, 1)
	c, err := New(Config{Addrs: []string{m.servers[0].addr}})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	arrived := make(chan context.CancelCauseFunc, 1)
	hold := func(_ http.ResponseWriter, r *http.Request) {
		(<-arrived)(context.DeadlineExceeded) // as if it passed just now
		<-r.Context().Done()
	}
	m.mu.Lock()
	m.servers[0].routes["/v1/batch"], m.servers[0].routes["/v1/tags/a"] = hold, hold
	m.mu.Unlock()
	check := func(ctx context.Context, err error, code api.Code, outcome string) {
		t.Helper()
		want := "the call's deadline passed (context deadline exceeded), and " + outcome
		if !errors.Is(err, code) || !errors.Is(err, ctx.Err()) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s with %q", err, code, want)
		}
	}
	endsOnArrival := func() context.Context {
		ctx, cancel := context.WithCancelCause(t.Context())
		arrived <- cancel
		return ctx
	}

	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	_, err = c.AssignTag(ctx, "a")
	check(ctx, err, api.Unavailable, "nothing was changed")

	ctx = endsOnArrival()
	_, err = c.Tag(ctx, "a", Wait(time.Minute))
	check(ctx, err, api.Unavailable, "nothing was changed")

	ctx = endsOnArrival()
	_, err = c.AssignTag(ctx, "a")
	check(ctx, err, api.OutcomeUnknown, "the write may have been applied")
}
