package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
)

const (
	// maxReplyBytes is far above any reply of nsd's that is not a stream.
	maxReplyBytes = 64 << 20
	maxRetryAfter = 5 * time.Second
	statusPath    = "/v1/status"
)

var (
	errNoReply     = errors.New("no reply in time")
	errInterrupted = errors.New("no reply yet")
	errCalledOff   = api.Unavailable.Errorf("the write was not sent, as its caller had gone")
)

// An attempt is one try of a request on one server.
type attempt struct {
	client   *Client
	node     *node
	token    string
	began    time.Time
	limit    time.Duration   // for the reply, on top of any wait
	call     context.Context // of the whole call
	ctx      context.Context // of this attempt
	abort    context.CancelCauseFunc
	deadline *time.Timer
	overdue  *time.Timer // starts the watch

	// conns counts the connections that the request may have gone out on. It can
	// pass one, as net/http sends again when a reused connection breaks.
	conns      int
	retryAfter time.Duration
}

func (c *Client) begin(ctx context.Context, n *node, limit, probeAfter time.Duration) *attempt {
	a := &attempt{client: c, node: n, token: c.token.get(), began: time.Now(), limit: limit, call: ctx}
	a.ctx, a.abort = context.WithCancelCause(ctx)
	a.deadline = time.AfterFunc(limit, func() { a.abort(errNoReply) })
	a.overdue = time.AfterFunc(probeAfter, func() { a.watch(probeAfter) })
	n.open.add(a)
	return a
}

func (a *attempt) finish() {
	a.node.open.remove(a)
	a.deadline.Stop()
	a.overdue.Stop()
	a.abort(nil)
}

// run sends r, after any handshake that it needs. A request that
// is frozen may have been applied, and so must not change.
func (a *attempt) run(r *request, frozen bool) error {
	if err := a.handshake(r); err != nil {
		return a.cause(err)
	}
	if !frozen && r.prepare != nil && !r.prepare() {
		return final{errCalledOff}
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { a.conns++ }}
	if wait := min(r.waitLeft(), api.MaxWait); wait > 0 {
		a.deadline.Reset(wait + a.limit)
	}
	return a.cause(a.exchange(httptrace.WithClientTrace(a.ctx, trace), r))
}

// handshake asks the server for its status, unless it gave that lately. This is how
// the client learns the cluster, and why no write goes to another one.
//
// A heartbeat relies on its Nsd-Cluster header instead where it can: members lose a
// leader all at once, and a handshake each would double the survivors' load.
func (a *attempt) handshake(r *request) error {
	nodeList, n := &a.client.nodeList, a.node
	if nodeList.trusts(n) || r.heartbeat && !nodeList.doubts(n) {
		return nil
	}
	select {
	case n.handshaking <- struct{}{}:
		defer func() { <-n.handshaking }()
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
	if nodeList.trusts(n) { // another caller was first
		return nil
	}
	if err := nodeList.failureSince(n, a.began); err != nil {
		return err
	}
	if err := a.checkPlain(); err != nil {
		return err
	}
	var status api.Status
	err := a.exchange(a.ctx, &request{
		method: http.MethodGet,
		path:   statusPath,
		decode: func(_ http.Header, body []byte) error {
			if json.Unmarshal(body, &status) != nil || status.State == "" {
				return errors.New("no status of a server")
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	return nodeList.learn(n, status)
}

// checkPlain keeps a client that lacks its CA from sending the token over a network in
// plain text. It first asks without the token, which an HTTPS server answers with 400.
func (a *attempt) checkPlain() error {
	if a.token == "" || a.node.scheme != "http" || a.node.isLoopback() || a.client.nodeList.hasConnected() {
		return nil
	}
	resp, err := a.client.roundTrip(a.ctx, a.node, "", &request{method: http.MethodGet, path: "/livez"})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	if resp.StatusCode == http.StatusBadRequest {
		return newUnexpectedReply(resp.StatusCode, body)
	}
	return err
}

func (a *attempt) exchange(ctx context.Context, r *request) error {
	resp, err := a.client.roundTrip(ctx, a.node, a.token, r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	a.node.noteAlive()
	if leader := resp.Header.Get("Nsd-Leader"); r.heartbeat && resp.StatusCode == http.StatusOK {
		a.client.nodeList.follow(a.node, leader)
	} else if leader != "" {
		a.client.nodeList.hint(a.node, leader)
	}
	if resp.StatusCode == http.StatusOK && r.stream != nil {
		return a.copyStream(r.stream, resp.Body)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if err != nil {
		return err
	}
	if resp.StatusCode == http.StatusOK {
		if r.decode(resp.Header, body) != nil {
			return newUnexpectedReply(resp.StatusCode, body)
		}
		return nil
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32); err == nil {
		a.retryAfter = min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if refusal := decodeError(body); refusal != nil {
		return refusal
	}
	return newUnexpectedReply(resp.StatusCode, body)
}

func (c *Client) roundTrip(ctx context.Context, n *node, token string, r *request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, n.scheme+"://"+n.addr+r.target(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	transport := c.transport
	if n.site != nil {
		transport, token = n.site.transport, n.site.Token
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	// The handshake may be old, and another cluster may have taken the address since.
	if cluster := c.nodeList.cluster(); cluster != "" && r.path != statusPath {
		req.Header.Set("Nsd-Cluster", cluster)
	}
	maps.Copy(req.Header, r.header)
	return transport.RoundTrip(req)
}

// cause replaces the error of an attempt that was cut short with the reason.
func (a *attempt) cause(err error) error {
	_, refused := errors.AsType[*api.Error](err)
	_, ended := errors.AsType[final](err)
	switch {
	case err == nil || refused || ended || a.ctx.Err() == nil:
		return err
	case a.call.Err() != nil:
		return errInterrupted
	}
	return context.Cause(a.ctx)
}

// mayHaveApplied reports whether a write that ended in err may have acted.
func (a *attempt) mayHaveApplied(err error) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	refused := ok && refusal.Code != api.OutcomeUnknown
	return a.conns > 1 || a.conns == 1 && !refused
}

// decodeError returns the error in a reply's body, or nil if it holds none.
func decodeError(body []byte) *api.Error {
	var reply api.ErrorReply
	if json.Unmarshal(body, &reply) != nil || reply.Error == nil || reply.Error.Code == "" {
		return nil
	}
	if unknownToServer.MatchString(reply.Error.Message) {
		return &api.Error{Code: api.Conflict, Message: tooOld + reply.Error.Message}
	}
	return reply.Error
}

// unknownToServer matches the refusal of a route, operation or field that the server
// lacks. This client sends none that its own release lacks.
var unknownToServer = regexp.MustCompile(`^(there is no route|unknown (op|field|query parameter)) ".*"; `)

const tooOld = "the cluster is too old for this request; replace its servers with this release, and run `nsd cluster upgrade`. A server said: "
