package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

// gate returns a hook that holds its call until open is closed or the call ends.
func gate() (held *func(context.Context) error, entered, open chan struct{}) {
	entered, open = make(chan struct{}), make(chan struct{})
	return hook(func(ctx context.Context) error {
		close(entered)
		select {
		case <-open:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}), entered, open
}

func streamer(pattern string, write func(io.Writer) error) route {
	return endpoint(pattern, func(c *call, _ none) error {
		return c.scan(c.scans, true, func() error { return c.stream(textType, write) })
	})
}

func TestShutdownEndsWaitsAndFinishesWrites(t *testing.T) {
	n := start(t, setup{})
	sleeping := n.begin("GET /v1/tags/x?wait=10m&stale=true", "")
	inSync, syncEntered, _ := gate()
	inSubmit, submitEntered, commit := gate()
	n.onSync.Store(inSync)
	n.onSubmit.Store(inSubmit)
	spare := n.dial("")
	syncing, writing := n.begin("GET /v1/tags/x?wait=10m", ""), n.begin("POST /v1/tags", "")
	<-syncEntered
	<-submitEntered
	n.untilWaiters(2)

	stopped := make(chan error)
	go func() { stopped <- n.server.Shutdown(context.Background()) }()
	(<-sleeping).fails(api.Unavailable, "shutting down")
	(<-syncing).fails(api.Unavailable, "shutting down")
	if _, err := io.ReadAll(spare); err != nil {
		t.Errorf("an unused connection was not closed: %v", err)
	}
	close(commit)
	(<-writing).is(`{"tag":2000}`)
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestShutdownClosesWhatIsLeftAtItsDeadline(t *testing.T) {
	n := start(t, setup{})
	stuck, entered, _ := gate()
	n.onSubmit.Store(stuck)
	conn := n.dial("POST /v1/tags HTTP/1.1\r\nHost: localhost\r\n\r\n")
	<-entered
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := n.server.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection was not closed: %v", err)
	}
}

func TestTooManyWaiters(t *testing.T) {
	n := start(t, setup{tune: func(s *Server, _ *backend) { s.waits.limit = fixed(1) }})
	waiter := n.begin("GET /v1/tags/0?wait=10m", "")
	n.untilWaiters(1)
	n.do("GET /v1/tags/y?wait=10m", "").fails(api.Overloaded, "waiting requests").has("Retry-After", "1")
	n.do("GET /v1/tags/y", "").fails(api.NotFound, "")
	n.fill(1, "")
	(<-waiter).ok()
}

func TestTooManyScans(t *testing.T) {
	n := start(t, setup{tune: func(s *Server, _ *backend) { s.scans.limit = fixed(1) }})
	held, entered, open := gate()
	n.onSync.Store(held)
	dump := n.begin("GET /v1/dump", "")
	<-entered
	for _, line := range []string{"GET /v1/dump/tags", "GET /v1/hash"} {
		n.do(line, "").fails(api.Overloaded, "dumps").has("Retry-After", "1")
	}
	n.do("GET /v1/backup?stale=true", "").ok()
	close(open)
	(<-dump).ok()
	n.do("GET /v1/hash", "").ok()
}

func TestTooManyBytesInMemory(t *testing.T) {
	const limit = 100 << 10
	n := start(t, setup{tune: func(s *Server, _ *backend) { s.bodyBytes.limit = fixed(limit) }})
	n.fill(1000, "")
	header := fmt.Sprintf("POST /v1/tags HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", api.MaxBodyBytes)
	hog := n.dial(header + strings.Repeat(" ", limit+freeBodyBytes))
	n.until("the limiter to fill", func() bool { return n.server.bodyBytes.used.Load() == limit })

	large := strings.Repeat(" ", 2*freeBodyBytes)
	n.do("POST /v1/tags", large).fails(api.Overloaded, "in memory").has("Retry-After", "1")
	n.do("GET /v1/tags", "").fails(api.Overloaded, "in memory")
	n.do("POST /v1/tags", `{"name":"small"}`).ok()

	hog.Close()
	n.until("the limiter to empty", func() bool { return n.server.bodyBytes.used.Load() == 0 })
	n.do("POST /v1/tags", large).is(`{"tag":3001}`)
}

func TestSlowSendersAreDropped(t *testing.T) {
	const brief = 250 * time.Millisecond
	n := start(t, setup{tune: func(s *Server, _ *backend) {
		s.http.ReadHeaderTimeout, s.http.ReadTimeout, s.http.IdleTimeout = brief, brief, brief
	}})
	silent, halfHeader := n.dial(""), n.dial("GET /livez HTTP/1.1\r\n")
	idle := n.dial("GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n")
	halfBody := n.dial("POST /v1/tags HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{}")
	n.replyOn(halfBody, "half a body").fails(api.BadRequest, "did not arrive")
	for i, conn := range []io.Reader{silent, halfHeader, idle, halfBody} {
		if _, err := io.ReadAll(conn); err != nil {
			t.Errorf("connection %d was not closed: %v", i, err)
		}
	}
}

func TestStreamLastsWhileItsReaderReads(t *testing.T) {
	const brief = 250 * time.Millisecond
	ended := make(chan error, 1)
	n := start(t, setup{
		tune: func(s *Server, _ *backend) { s.http.WriteTimeout = brief },
		routes: []route{streamer("GET /endless", func(w io.Writer) (err error) {
			for chunk := make([]byte, chunkBytes); err == nil; {
				_, err = w.Write(chunk)
			}
			ended <- err
			return err
		})},
	})
	conn := n.dial("GET /endless HTTP/1.1\r\nHost: localhost\r\n\r\n")
	for begun := time.Now(); time.Since(begun) < 2*brief; {
		if _, err := io.CopyN(io.Discard, conn, chunkBytes); err != nil {
			t.Fatalf("a stream that made progress ended: %v", err)
		}
	}
	n.until("a reader that stopped to be dropped", func() bool { return len(ended) == 1 })
}

func TestStreamThatFailsCannotLookComplete(t *testing.T) {
	half := func(w io.Writer) { _, _ = w.Write(make([]byte, chunkBytes)) }
	n := start(t, setup{routes: []route{
		streamer("GET /fails", func(w io.Writer) error { half(w); return errors.New("broken") }),
		streamer("GET /panics", func(w io.Writer) error { half(w); panic("broken") }),
	}})
	for _, line := range []string{"GET /fails", "GET /panics"} {
		resp, err := n.client.Do(n.request(line, ""))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(resp.Body); err == nil {
			t.Errorf("%s ended cleanly", line)
		}
		resp.Body.Close()
	}
}

// lines is a log's destination.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestPanicIsLoggedAndAnswered(t *testing.T) {
	log := make(lines, 1)
	n := start(t, setup{
		Config: Config{Logger: slog.New(slog.NewTextHandler(log, nil))},
		routes: []route{read("GET /panics", func(*state.Namespace, none) (none, error) { panic("the cause") })},
	})
	n.do("GET /panics", "").fails(api.OutcomeUnknown, "its log")
	n.until("the log", func() bool { return len(log) == 1 })
	if line := <-log; !strings.Contains(line, "the cause") || !strings.Contains(line, "server_test.go") {
		t.Errorf("the log lacks the cause or the stack: %s", line)
	}
	n.do("POST /v1/tags", "").ok()
}

// instant answers without a state, so that a benchmark sees only this package.
type instant struct {
	*backend
	results []fsm.Result
}

func (b instant) Submit(_ context.Context, cmd fsm.Command) (fsm.Outcome, error) {
	return fsm.Outcome{Results: b.results[:len(cmd.Ops)]}, nil
}

// discard is a reply that goes nowhere.
type discard struct {
	header http.Header
	status int
}

func (d *discard) Header() http.Header            { return d.header }
func (d *discard) WriteHeader(status int)         { d.status = status }
func (*discard) Write(p []byte) (int, error)      { return len(p), nil }
func (*discard) SetWriteDeadline(time.Time) error { return nil }

func BenchmarkHandler(b *testing.B) {
	results := make([]fsm.Result, 100)
	for i := range results {
		results[i].Reply = api.Tag{Tag: 2000, Name: "checkpoint"}
	}
	handler := New(Config{Backend: instant{newBackend(), results}}).http.Handler
	const op = `{"op":"assign_tag","name":"checkpoint"}`
	for path, text := range map[string]string{"tags": `{"name":"checkpoint"}`, "batch": batchOf(strings.Repeat(op+",", 99) + op)} {
		b.Run(path, func(b *testing.B) {
			body := strings.NewReader(text)
			w, r := &discard{header: http.Header{}}, httptest.NewRequest(http.MethodPost, "/v1/"+path, body)
			b.ReportAllocs()
			for b.Loop() {
				body.Reset(text)
				if handler.ServeHTTP(w, r); w.status != http.StatusOK {
					b.Fatal(w.status)
				}
			}
		})
	}
}
