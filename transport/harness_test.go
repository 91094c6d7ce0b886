package transport

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patient bounds whatever a test waits for. No passing test takes that long.
const patient = 20 * time.Second

// backend is a cluster that applies each command at once, to a real machine.
type backend struct {
	machine *fsm.Machine
	cutOff  chan struct{}
	syncs   atomic.Int64
	sleeps  atomic.Int64 // of waits that are not stale
	// Hooks, which run first and may fail the call.
	onSync, onSubmit atomic.Pointer[func(context.Context) error]
	leader           string
	notReady         error

	mu       sync.Mutex
	commands []fsm.Command
}

func (b *backend) submitted() []fsm.Command {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.commands
}

func newBackend() *backend { return &backend{machine: fsm.New(), cutOff: make(chan struct{})} }

func hook(f func(context.Context) error) *func(context.Context) error { return &f }

func failWith(code api.Code) *func(context.Context) error {
	return hook(func(context.Context) error { return code.Errorf("as planned") })
}

func (b *backend) Submit(ctx context.Context, cmd fsm.Command) (fsm.Outcome, error) {
	if f := b.onSubmit.Load(); f != nil {
		if err := (*f)(ctx); err != nil {
			return fsm.Outcome{}, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commands = append(b.commands, cmd)
	_, outcomes, err := b.machine.Apply(b.machine.Index()+1, 1, fsm.Header{Term: 1}.Entry([][]byte{cmd.Encode()}))
	if err != nil {
		return fsm.Outcome{}, err
	}
	return outcomes[0], nil
}

func (b *backend) Heartbeat(_ context.Context, namespace string, h api.Heartbeat) (pulse api.Pulse, err error) {
	missing := state.Of(b.machine).ReadIn(namespace, func(s *state.Namespace) {
		if err = s.Members.CheckLive(h.Job, h.ID, h.Incarnation); err == nil {
			pulse, err = s.Members.Pulse(h.Job)
		}
	})
	return pulse, cmp.Or(missing, err)
}

func (b *backend) Renew(_ context.Context, namespace string, id uint64) (renewed api.Lease, ended error) {
	missing := state.Of(b.machine).ReadIn(namespace, func(s *state.Namespace) {
		lease, err := s.Locks.Lease(id)
		renewed, ended = lease.Describe(), err
	})
	return renewed, cmp.Or(missing, ended)
}

func (b *backend) Sync(ctx context.Context) error {
	defer b.syncs.Add(1)
	if f := b.onSync.Load(); f != nil {
		return (*f)(ctx)
	}
	return nil
}

var self = api.Server{ID: "a", HTTP: "a:1", Raft: "a:2", Voter: true}

func (b *backend) Machine() *fsm.Machine { return b.machine }
func (b *backend) LeaderHTTP() string    { return b.leader }
func (b *backend) Ready() error          { return b.notReady }

func (b *backend) CutOff() <-chan struct{} {
	b.sleeps.Add(1)
	return b.cutOff
}

func (b *backend) Status() api.Status {
	return api.Status{ID: "a", State: api.Leader, Leader: "a", Term: 1, Servers: []api.Server{self}}
}

func (b *backend) Health(context.Context) api.Health {
	return api.Health{Leader: "a", Quorum: true, Servers: []api.ServerHealth{{Server: self, State: api.Leader}}}
}

func (b *backend) Remove(_ context.Context, id string) error {
	if id != "b" {
		return api.NotFound.Errorf("no server %s", id)
	}
	return nil
}

func (b *backend) Transfer(_ context.Context, id string) (string, error) { return "to " + id, nil }

func (b *backend) Upgrade(ctx context.Context) (int, error) {
	_, err := b.Submit(ctx, fsm.Command{Ops: []api.Op{state.Upgrade{Format: 2}}})
	return 2, err
}

func (b *backend) Verify(context.Context) (api.Verification, error) {
	return api.Verification{Index: 7, Equal: true, Servers: []api.ServerHash{{ID: "a", Hash: "00"}}}, nil
}

// A node is a server on a loopback port.
type node struct {
	*backend
	t      *testing.T
	server *Server
	addr   string
	scheme string
	client *http.Client
}

// A setup is how a node differs from the default.
type setup struct {
	Config
	routes []route
	tune   func(*Server, *backend)
}

func start(t *testing.T, with setup) *node {
	t.Helper()
	n := &node{backend: newBackend(), t: t, scheme: "http://"}
	with.Backend = n.backend
	n.server = newServer(with.Config, append(routeTable(), with.routes...))
	n.server.requests = &limiter{of: busyConns.of, limit: busyConns.limit} // so that each test counts its own
	n.server.waits = &limiter{of: waitingConns.of, limit: waitingConns.limit}
	if with.tune != nil {
		with.tune(n.server, n.backend)
	}
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	n.addr = l.Addr().String()
	n.client = &http.Client{
		Timeout:       patient,
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	served := make(chan error)
	go func() { served <- n.server.Serve(l) }()
	t.Cleanup(func() {
		n.client.CloseIdleConnections()
		ctx, cancel := context.WithTimeout(context.Background(), patient)
		defer cancel()
		if err := n.server.Shutdown(ctx); err != nil {
			t.Errorf("Shutdown: %v", err)
		}
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
		for _, q := range []*limiter{n.server.requests, n.server.waits, n.server.bodyBytes, n.server.scans} {
			n.until("no "+q.of, func() bool { return q.used.Load() == 0 })
		}
	})
	return n
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A reply is what came back, read to its end.
type reply struct {
	t      *testing.T
	asked  string
	status int
	header http.Header
	body   string
}

// request makes a request from a line such as "GET /v1/tags", and headers such as "Host: a".
func (n *node) request(line, body string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	req := must(http.NewRequest(method, n.scheme+n.addr+target, strings.NewReader(body)))
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	return req
}

func (n *node) do(line, body string, headers ...string) reply {
	n.t.Helper()
	return n.send(n.request(line, body, headers...))
}

func (n *node) send(req *http.Request) reply {
	n.t.Helper()
	r := reply{t: n.t, asked: req.Method + " " + clip(req.URL.RequestURI())}
	resp, err := n.client.Do(req)
	if err != nil {
		n.t.Errorf("%s: %v", r.asked, err)
		return r
	}
	defer resp.Body.Close()
	return r.read(resp)
}

func (r reply) read(resp *http.Response) reply {
	r.t.Helper()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		r.t.Errorf("%s: %v", r.asked, err)
	}
	if resp.Header.Get("X-Content-Type-Options") != "nosniff" {
		r.t.Errorf("%s: the reply may be sniffed", r.asked)
	}
	r.status, r.header, r.body = resp.StatusCode, resp.Header, string(body)
	return r
}

// begin sends a request in the background.
func (n *node) begin(line, body string, headers ...string) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- n.do(line, body, headers...) }()
	return done
}

// dial opens a connection and sends text on it as it is.
func (n *node) dial(text string) net.Conn {
	conn := must(net.Dial("tcp", n.addr))
	n.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patient))
	must(io.WriteString(conn, text))
	return conn
}

// raw sends what an HTTP client would refuse or tidy up.
func (n *node) raw(line string, headers ...string) reply {
	n.t.Helper()
	conn := n.dial(strings.Join(append([]string{line + " HTTP/1.1", "Host: localhost"}, headers...), "\r\n") + "\r\n\r\n")
	return n.replyOn(conn, line)
}

func (n *node) replyOn(conn net.Conn, asked string) reply {
	n.t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		n.t.Fatalf("%s: %v", asked, err)
	}
	defer resp.Body.Close()
	return reply{t: n.t, asked: asked}.read(resp)
}

func (n *node) until(what string, holds func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patient); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (n *node) untilWaiters(want int64) {
	n.t.Helper()
	n.until("the waiters", func() bool { return n.server.waiters.Load() == want })
}

func (r reply) ok() reply {
	r.t.Helper()
	if r.status != http.StatusOK {
		r.t.Errorf("%s: got %d %s", r.asked, r.status, r.body)
	}
	return r
}

func (r reply) is(want string) {
	r.t.Helper()
	if got := strings.TrimSuffix(r.ok().body, "\n"); got != want {
		r.t.Errorf("%s:\n got %s\nwant %s", r.asked, got, want)
	}
}

// holds checks parts of a successful reply.
func (r reply) holds(parts ...string) reply {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.ok().body, part) {
			r.t.Errorf("%s:\n got %.600s\nwant it to hold %s", r.asked, r.body, part)
		}
	}
	return r
}

// fails checks the status, the code and a part of the message.
func (r reply) fails(code api.Code, says string) reply {
	r.t.Helper()
	var body api.ErrorReply
	if json.Unmarshal([]byte(r.body), &body) != nil || body.Error == nil ||
		r.status != code.Status() || body.Error.Code != code || !strings.Contains(body.Error.Message, says) {
		r.t.Errorf("%s:\n got %d %.300s\nwant %s with %s", r.asked, r.status, r.body, code, says)
	}
	return r
}

func (r reply) has(header, want string) {
	r.t.Helper()
	if got := r.header.Get(header); got != want {
		r.t.Errorf("%s: %s is %q, want %q", r.asked, header, got, want)
	}
}
