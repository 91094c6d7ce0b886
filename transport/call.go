package transport

import (
	"bytes"
	"errors"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
)

// chunkBytes of a reply must reach the client within each write timeout.
const chunkBytes = 64 << 10

// Header values that all replies share, and nothing may change.
var (
	jsonType   = []string{"application/json"}
	textType   = []string{"text/plain; charset=utf-8"}
	yamlType   = []string{"application/yaml"}
	binaryType = []string{"application/octet-stream"}
	noSniff    = []string{"nosniff"}
)

// A call is one request and its reply.
type call struct {
	*Server
	w http.ResponseWriter
	r *http.Request

	grant
	route *route

	held      int64 // bytes of its bodies in memory
	bodyRead  bool  // to its end
	admitted  bool  // it may learn the leader's address
	caughtUp  bool  // the node has all that was written before it arrived
	submitted bool  // its write is committed
	woken     bool  // it has been to the leader, and waited since
	begun     bool  // its status is sent

	slept    time.Duration // in its wait
	refusals []api.Code    // of the request or its operations, each once
}

// serve is the path of every request.
func (s *Server) serve(w http.ResponseWriter, r *http.Request, rt *route, m meter) {
	start := time.Now()
	c := &call{Server: s, w: w, r: r, route: rt}
	defer c.releaseHeld()
	w.Header()["X-Content-Type-Options"] = noSniff

	failure := api.AsError(c.run())
	if c.submitted && failure != nil && (failure.Code == api.Unavailable || failure.Code == api.Overloaded) {
		// The wait after a write failed, and these codes would say "not applied".
		failure = api.AsError(api.OutcomeUnknown.Errorf("%s, with the same Idempotency-Key: the write may have been applied", failure.Message))
	}
	c.noteRefusal(failure)
	took := time.Since(start)
	m.record(c.refusals, took)
	c.noteIfSlow(took)
	switch {
	case failure == nil:
	case c.begun:
		panic(http.ErrAbortHandler) // half of a stream must not look whole
	default:
		c.fail(failure)
	}
}

// noteRefusal keeps the code of err, unless that is nil, for the metrics.
func (c *call) noteRefusal(err *api.Error) {
	if err != nil && !slices.Contains(c.refusals, err.Code) {
		c.refusals = append(c.refusals, err.Code)
	}
}

func (c *call) run() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Error("a request handler panicked", "route", c.route.pattern, "panic", cause, "stack", string(debug.Stack()))
			err = errors.New("the server failed on this request; its log has the cause")
		}
	}()
	if err := c.admit(c.route.needs); err != nil {
		return err
	}
	return c.route.handle(c)
}

// checkCluster protects a client from a new cluster at an old address, whose IDs
// would collide with those that it holds.
func (c *call) checkCluster() error {
	wanted := c.r.Header["Nsd-Cluster"]
	if len(wanted) == 0 || c.cluster == nil || wanted[0] == c.cluster() {
		return nil
	}
	return api.Unavailable.Errorf("this server is not of the cluster %q; ask one that is", clip(wanted[0]))
}

// hold counts n more bytes against the server's limit until the call ends.
func (c *call) hold(n int) error {
	if more := counted(c.held+int64(n)) - counted(c.held); more > 0 {
		if err := c.take(c.bodyBytes, more); err != nil {
			return err
		}
	}
	c.held += int64(n)
	return nil
}

func (c *call) releaseHeld() {
	if n := counted(c.held); n > 0 {
		c.release(c.bodyBytes, n)
	}
}

func counted(held int64) int64 { return max(0, held-freeBodyBytes) }

// reply sends v as JSON.
func (c *call) reply(v any) error { return c.sendJSON(http.StatusOK, v) }

// replyRaw sends a user's bytes, which no browser may take for a page.
func (c *call) replyRaw(body []byte) error {
	if err := c.hold(len(body)); err != nil {
		return err
	}
	c.send(http.StatusOK, binaryType, body)
	return nil
}

func (c *call) fail(failure *api.Error) {
	switch failure.Code {
	case api.Overloaded:
		c.w.Header().Set("Retry-After", "1")
		c.abandonBody()
	case api.Unauthorized:
		c.askForToken()
	}
	_ = c.sendJSON(failure.Code.Status(), api.ErrorReply{Error: failure}) // two strings always encode
}

// anyText lets a message be sent whatever bytes it quotes.
var anyText = jsontext.AllowInvalidUTF8(true)

func (c *call) sendJSON(status int, v any) error {
	buf := newBuffer()
	defer freeBuffer(buf)
	if err := json.MarshalWrite(buf, v, anyText); err != nil {
		return err
	}
	buf.WriteByte('\n')
	// A small reply is sent whatever the load, as its write may have been applied.
	if status == http.StatusOK && buf.Len() > chunkBytes {
		if err := c.hold(buf.Len()); err != nil {
			return err
		}
	}
	c.send(status, jsonType, buf.Bytes())
	return nil
}

// send sends a whole reply. A client that has gone by then is no failure of ours.
func (c *call) send(status int, contentType []string, body []byte) {
	c.w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	c.begin(status, contentType)
	if len(body) == 0 {
		c.extendDeadline() // for the header
	}
	_, _ = c.Write(body)
}

func (c *call) begin(status int, contentType []string) {
	header := c.w.Header()
	header["Content-Type"] = contentType
	if leader := c.backend.LeaderHTTP(); leader != "" && c.admitted {
		header["Nsd-Leader"] = []string{leader}
	}
	c.begun = true
	c.w.WriteHeader(status)
}

// Write sends part of the reply, for as long as the client keeps reading.
func (c *call) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, chunkBytes) {
		c.extendDeadline()
		n, err := c.w.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *call) extendDeadline() {
	// This fails only on a closed connection, and then so does the write.
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(c.http.WriteTimeout))
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

// freeBuffer keeps no large buffer, which a small request would then pin.
func freeBuffer(buf *bytes.Buffer) {
	if buf.Cap() <= 2*chunkBytes {
		buf.Reset()
		buffers.Put(buf)
	}
}
