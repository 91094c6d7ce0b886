package client

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsd/nsd/api"
)

func TestLeavesAHungServer(t *testing.T) {
	t.Parallel()
	m := newCluster(t, 3)
	c := m.servers[0].client(t, replyLimit) // so only a probe can save the call
	mustAssign(t, c, "x")
	m.servers[0].on("", hang)
	mustAssign(t, c, "y")
	mustAssign(t, c, "z")
	equal(t, "route", m.route("/v1/batch"), "aabb")
}

func TestLeavesAHungSeed(t *testing.T) {
	t.Parallel()
	m := newCluster(t, 2)
	m.servers[0].on("", hang)
	mustAssign(t, connect(t, Config{Addrs: []string{m.servers[0].addr, m.servers[1].addr}, Patience: replyLimit}), "x")
	equal(t, "route", m.route("/v1/batch"), "b")
}

func TestWaitsShareOneProberAndLeaveOnlyWhenItFails(t *testing.T) {
	t.Parallel()
	const waits = 100
	m := newCluster(t, 2)
	c := m.servers[0].client(t, ample)
	mustAssign(t, c, "x")
	m.servers[0].on("/v1/tags/x", hang)
	began := time.Now()
	var calls []func() outcome
	for range waits {
		calls = append(calls, inBackground(func() (uint32, error) { return c.Tag(t.Context(), "x", Wait(time.Minute)) }))
	}
	m.await(t, "/v1/tags", waits)
	m.await(t, "/livez", 3)
	equal(t, "requests while the server is live", len(m.requests("/v1/tags")), waits)
	if probes := len(m.requests("/livez")); probes > 2*int(time.Since(began)/waitProbe) {
		t.Errorf("%d probes in %v", probes, time.Since(began))
	}

	m.servers[0].on("", hang)
	for _, call := range calls {
		equal(t, "outcome", call(), outcome{2000, nil})
	}
	for _, retry := range m.requests("/v1/tags")[waits:] {
		left, err := time.ParseDuration(retry.URL.Query().Get("wait"))
		if err != nil || left > time.Minute-probeLimit || left < time.Minute-time.Since(began) {
			t.Fatalf("a retry after %v asked for %s", time.Since(began), retry.URL)
		}
	}
}

func TestAWaitFollowsAStateFoldersHungServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	announce := func(m *mockCluster) {
		if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"addr": "`+m.servers[0].addr+`"}`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	first, next := newCluster(t, 1), newCluster(t, 1)
	mustAssign(t, next.servers[0].client(t, ample), "x")
	announce(first)
	first.servers[0].on("/v1/tags/x", hang)
	c := connect(t, Config{StateDir: dir, Patience: ample})
	ctx, cancel := context.WithTimeout(t.Context(), ample)
	defer cancel()
	call := inBackground(func() (uint32, error) { return c.Tag(ctx, "x", Wait(api.MaxWait)) })
	first.await(t, "/v1/tags", 1)
	announce(next)
	first.servers[0].on("", hang)
	equal(t, "outcome", call(), outcome{2000, nil})
}

func TestStaysWhenNoOtherServerAnswers(t *testing.T) {
	t.Parallel()
	m := newCluster(t, 2)
	m.servers[0].on("/livez", hang)
	m.servers[1].on("/livez", hang)
	release := m.servers[0].hold("/v1/batch")
	call := assignLater(t.Context(), m.servers[0].client(t, ample), "x")
	m.await(t, "/livez", 3) // both were probed, and the next round has begun
	release()
	equal(t, "outcome", call(), outcome{2000, nil})
	equal(t, "route", m.route("/v1/batch"), "a")
}

func TestALoneServerIsNotSuspected(t *testing.T) {
	t.Parallel()
	m := newCluster(t, 1)
	m.servers[0].on("/livez", hang)
	m.servers[0].on("/v1/batch", hang)
	_, err := m.servers[0].client(t, 2*scant).NewTag(t.Context())
	wantError(t, err, api.OutcomeUnknown, "no reply in time")
	equal(t, "route", m.route("/v1/batch"), "a")
}

// A pipeListener serves connections in memory, so that a test can run in virtual time.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// serverOf returns the ID of the server in memory that a request is for.
func serverOf(r *http.Request) string { return r.Host[:1] }

// inMemory returns a client of the servers a and b, of which a leads. It is given another
// address of a than the advertised one. handle gets all requests but those for the status.
func inMemory(t *testing.T, handle http.HandlerFunc, observers ...func(*http.Request)) *Client {
	servers := []api.Server{{ID: "a", HTTP: "a:1"}, {ID: "b", HTTP: "b:1"}}
	mux, conns := http.NewServeMux(), make(pipeListener)
	mux.HandleFunc(statusPath, func(w http.ResponseWriter, r *http.Request) {
		reply(w, api.Status{ID: serverOf(r), State: api.Follower, Leader: "a", ClusterID: "c", Servers: servers})
	})
	mux.Handle("/", handle)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, observe := range observers {
			observe(r)
		}
		mux.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(conns) }() // until it is closed
	t.Cleanup(func() { server.Close() })
	return connect(t, Config{Addrs: []string{"alias:1"}, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		conns <- far
		return near, nil
	}})
}

func TestLeavesASilentLeaderAsSoonAsTheClusterDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			if serverOf(r) == "a" {
				<-r.Context().Done()
			}
			reply(w, api.Tag{Tag: 2000})
		})
		began := time.Now()
		tag, err := c.Tag(t.Context(), "x")
		equal(t, "outcome", outcome{tag, err}, outcome{2000, nil})
		equal(t, "virtual time", time.Since(began), 265*time.Millisecond)
	})
}

func TestALongWaitCostsOneProbeASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var probes atomic.Int32
		c := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/livez" {
				probes.Add(1)
			} else {
				time.Sleep(30 * time.Second)
			}
			reply(w, api.Tag{Tag: 2000})
		})
		tag, err := c.Tag(t.Context(), "x", Wait(time.Minute))
		equal(t, "outcome", outcome{tag, err}, outcome{2000, nil})
		equal(t, "probes in 30 s", probes.Load(), 31)
	})
}
