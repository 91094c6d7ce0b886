package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) {
	proptest.Seed()
	goleak.VerifyTestMain(m)
}

// A mockCluster is servers that share a table of tags, and record every request.
// It remembers no keys, so that a test sees each write that the client sends.
type mockCluster struct {
	servers []*mockServer

	mu       sync.Mutex
	status   api.Status
	tags     map[string]uint32
	next     uint32
	received []received
}

type mockServer struct {
	*httptest.Server
	cluster  *mockCluster
	id, addr string
	routes   map[string]http.HandlerFunc // by path, with "" for all; under the cluster's lock
}

type received struct {
	server, path, key, body string
	*http.Request
}

type mockOp struct {
	Op    string   `json:"op"`
	Name  string   `json:"name"`
	Names []string `json:"names"`
}

func (r received) ops() []mockOp {
	var batch struct {
		Ops []mockOp `json:"ops"`
	}
	if err := json.Unmarshal([]byte(r.body), &batch); err != nil {
		panic(err)
	}
	return batch.Ops
}

// newCluster starts the servers a, b, c and so on, with a as the leader.
func newCluster(t testing.TB, size int) *mockCluster {
	return startCluster(t, size, (*httptest.Server).Start)
}

func startCluster(t testing.TB, size int, start func(*httptest.Server)) *mockCluster {
	m := &mockCluster{
		status: api.Status{State: api.Follower, Leader: "a", ClusterID: "mock"},
		tags:   map[string]uint32{},
		next:   api.FirstTag,
	}
	for i := range size {
		s := &mockServer{cluster: m, id: string(rune('a' + i)), routes: map[string]http.HandlerFunc{}}
		s.Server = httptest.NewUnstartedServer(s)
		s.Config.ErrorLog = log.New(io.Discard, "", 0)
		s.addr = s.Listener.Addr().String()
		m.servers = append(m.servers, s)
		m.status.Servers = append(m.status.Servers, api.Server{ID: s.id, HTTP: s.addr, Voter: true})
		start(s.Server)
		t.Cleanup(s.Close)
	}
	return m
}

func (m *mockCluster) change(edit func(*api.Status)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit(&m.status)
}

// requests returns what was received on the paths that start with prefix.
func (m *mockCluster) requests(prefix string) []received {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.received), func(r received) bool { return !strings.HasPrefix(r.path, prefix) })
}

// route returns the IDs of the servers that received those requests, in order.
func (m *mockCluster) route(prefix string) (ids string) {
	for _, r := range m.requests(prefix) {
		ids += r.server
	}
	return ids
}

// on replaces a server's handler of one path, or of all. nil puts it back.
func (s *mockServer) on(path string, handler http.HandlerFunc) {
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	s.routes[path] = handler
}

func (s *mockServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	m := s.cluster
	m.mu.Lock()
	m.received = append(m.received, received{s.id, r.URL.Path, r.Header.Get("Idempotency-Key"), string(body), r})
	handlers := []http.HandlerFunc{s.routes[""], s.routes[r.URL.Path], s.serve}
	m.mu.Unlock()
	handlers[slices.IndexFunc(handlers, func(h http.HandlerFunc) bool { return h != nil })](w, r)
}

func (s *mockServer) serve(w http.ResponseWriter, r *http.Request) {
	m := s.cluster
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, server := range m.status.Servers {
		if server.ID == m.status.Leader && server.ID != s.id {
			w.Header().Set("Nsd-Leader", server.HTTP)
		}
	}
	name := strings.TrimPrefix(r.URL.Path, "/v1/tags/")
	switch {
	case r.URL.Path == "/livez":
	case r.URL.Path == "/v1/status":
		status := m.status
		status.ID = s.id
		reply(w, status)
	case r.URL.Path == "/v1/batch":
		body, _ := io.ReadAll(r.Body)
		var results []any
		for _, op := range (received{body: string(body)}).ops() {
			results = append(results, m.apply(op))
		}
		reply(w, map[string]any{"results": results})
	case m.tags[name] != 0:
		reply(w, map[string]any{"tag": m.tags[name], "name": name, "from_a_later_release": true})
	default:
		refuse(api.NotFound)(w, r)
	}
}

func (m *mockCluster) apply(op mockOp) any {
	if op.Name == "refused" || slices.Contains(op.Names, "refused") {
		return api.ErrorReply{Error: &api.Error{Code: api.Exhausted, Message: "none left"}}
	}
	if op.Op != "assign_tags" {
		return api.Tag{Tag: m.assign(op.Name), Name: op.Name}
	}
	var reply api.TagIDs
	for _, name := range op.Names {
		reply.Tags = append(reply.Tags, m.assign(name))
	}
	return reply
}

func (m *mockCluster) assign(name string) uint32 {
	if name == "" || m.tags[name] == 0 {
		m.tags[name] = m.next
		m.next++
	}
	return m.tags[name]
}

func reply(w http.ResponseWriter, body any) { _ = json.MarshalWrite(w, body) }

func refuse(code api.Code) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code.Status())
		reply(w, api.ErrorReply{Error: &api.Error{Code: code, Message: "the mock says no"}})
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// inTurn answers with each handler once, and with the last from then on.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		handler := handlers[0]
		if len(handlers) > 1 {
			handlers = handlers[1:]
		}
		mu.Unlock()
		handler(w, r)
	}
}

// hold keeps the requests for path open until release is called.
func (s *mockServer) hold(path string) (release func()) {
	released := make(chan struct{})
	s.on(path, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			s.serve(w, r)
		case <-r.Context().Done():
		}
	})
	return func() { close(released) }
}

// client returns a client that knows only this server.
func (s *mockServer) client(t testing.TB, patience time.Duration) *Client {
	return connect(t, Config{Addrs: []string{s.addr}, Patience: patience})
}

const (
	ample = 20 * time.Second       // patience that a passing test never uses up
	scant = 500 * time.Millisecond // patience that is meant to run out
)

func connect(t testing.TB, cfg Config) *Client {
	t.Helper()
	cfg.Patience = cmp.Or(cfg.Patience, ample)
	c, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(ample); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (m *mockCluster) await(t *testing.T, prefix string, count int) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s has %d requests", prefix, count), func() bool { return len(m.requests(prefix)) >= count })
}

type outcome struct {
	tag uint32
	err error
}

// inBackground makes a call and returns a function that waits for its outcome.
func inBackground(call func() (uint32, error)) func() outcome {
	done := make(chan outcome, 1)
	go func() {
		tag, err := call()
		done <- outcome{tag, err}
	}()
	return func() outcome { return <-done }
}

func assignLater(ctx context.Context, c *Client, name string) func() outcome {
	return inBackground(func() (uint32, error) { return c.AssignTag(ctx, name) })
}

func mustAssign(t *testing.T, c *Client, name string) uint32 {
	t.Helper()
	tag, err := c.AssignTag(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return tag
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wantError checks that err is one line with the code, no code that contradicts
// it, and all of the words.
func wantError(t *testing.T, err error, code api.Code, words ...string) {
	t.Helper()
	if !errors.Is(err, code) || api.AsError(err).Code != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	for _, other := range []api.Code{api.Unavailable, api.Overloaded, api.OutcomeUnknown} {
		if other != code && errors.Is(err, other) {
			t.Errorf("%v also matches %s", err, other)
		}
	}
	if strings.Contains(err.Error(), "\n") {
		t.Errorf("%q is not one line", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}
