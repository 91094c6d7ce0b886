package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
)

// final marks an error that ends a call as it is, with no more attempts.
type final struct{ error }

// An unexpectedReply is one that nsd would not give.
type unexpectedReply struct {
	status int
	start  string
}

func newUnexpectedReply(status int, body []byte) unexpectedReply {
	return unexpectedReply{status, fmt.Sprintf("%.80q", bytes.TrimSpace(body))}
}

func (e unexpectedReply) Error() string {
	if strings.Contains(e.start, "HTTP request to an HTTPS server") { // as net/http puts it
		return "it is an HTTPS server; give its CA (--tls-ca), or an https:// address"
	}
	return fmt.Sprintf("the reply is not nsd's (HTTP %d, %s); check the address", e.status, e.start)
}

// otherCluster is the failure of a server that is not of the client's cluster.
type otherCluster struct{ got, want string }

func (e otherCluster) Error() string {
	return fmt.Sprintf("it belongs to cluster %s, and this client began with %s", e.got, e.want)
}

// isDefinite reports whether err is the cluster's answer to a request. A refusal
// for access or space says nothing about an earlier attempt that may have been applied.
func isDefinite(err error, uncertain bool) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return false
	}
	switch refusal.Code {
	case api.Unavailable, api.OutcomeUnknown, api.Overloaded:
		return false
	case api.Unauthorized, api.Forbidden, api.NoSpace:
		return !uncertain
	}
	return true
}

// isPermanent reports whether the same server would only fail in the same way again.
func isPermanent(err error) bool {
	if reply, ok := errors.AsType[unexpectedReply](err); ok { // a proxy may stand in for a server that is down
		return reply.status < http.StatusInternalServerError && reply.status != http.StatusTooManyRequests
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "remote error" // a TLS alert
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, wrongCluster := errors.AsType[otherCluster](err)
	return badCertificate || notTLS || wrongCluster || deniesAccess(err)
}

func deniesAccess(err error) bool {
	return errors.Is(err, api.Unauthorized) || errors.Is(err, api.Forbidden)
}

// A failure is why one server did not serve a call.
type failure struct {
	node *node
	err  error
}

// A retryState is what has gone wrong in one call so far.
type retryState struct {
	giveUp     time.Time
	uncertain  bool          // an attempt may have been applied
	failures   []failure     // the latest of each server
	pass       []*node       // tried since the last pause
	retryAfter time.Duration // the longest pause that those asked for
}

func (t *retryState) add(n *node, err error, retryAfter time.Duration) {
	t.pass = append(t.pass, n)
	t.retryAfter = max(t.retryAfter, retryAfter)
	i := slices.IndexFunc(t.failures, func(f failure) bool { return f.node == n })
	switch {
	case i < 0:
		t.failures = append(t.failures, failure{n, err})
	case !errors.Is(err, errInterrupted) && !errors.Is(err, errNoReply): // these say less than what came before
		t.failures[i].err = err
	}
}

// shouldGiveUp reports whether another pass is a waste of time. Until the client
// has met a server, one lasting failure is enough to blame the configuration.
func (t *retryState) shouldGiveUp(hasConnected bool) bool {
	count := 0
	for _, f := range t.failures {
		if isPermanent(f.err) {
			count++
		}
	}
	return count == len(t.failures) || count > 0 && !hasConnected
}

// finalError is the error of a call that got no definite answer.
func (t *retryState) finalError(ctx context.Context, r *nodeList) error {
	detail := describe(t.failures)
	if len(t.failures) == 0 {
		detail = r.lastFailures()
	}
	code := api.Unavailable
	for _, f := range t.failures {
		if deniesAccess(f.err) && !t.uncertain && ctx.Err() == nil && t.shouldGiveUp(r.hasConnected()) {
			return f.err
		}
		if errors.Is(f.err, api.Overloaded) {
			code = api.Overloaded
		}
	}
	summary := "no nsd server served the call"
	if t.uncertain {
		code, summary = api.OutcomeUnknown, "the write may have been applied, but no server confirmed it"
	}
	if ctx.Err() != nil {
		return cutShort(ctx, code, detail)
	}
	return code.Errorf("%s%s", summary, detail)
}

// cutShort is the error of a call that its context ended, which is no fault of the cluster's.
func cutShort(ctx context.Context, code api.Code, detail string) error {
	cause, outcome := "the call was canceled", "nothing was changed"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		cause = "the call's deadline passed"
	}
	if code == api.OutcomeUnknown {
		outcome = "the write may have been applied"
	}
	return noAnswer(ctx, code, "%s (%v), and %s%s", cause, context.Cause(ctx), outcome, detail)
}

// describe puts failures on one line that starts with a colon, and names each
// cause once. It sorts them, as the order of the tries depends on other calls.
func describe(failures []failure) string {
	slices.SortFunc(failures, func(a, b failure) int { return strings.Compare(a.node.addr, b.node.addr) })
	var causes []string
	addrs := map[string][]string{}
	for _, f := range failures {
		cause := brief(f.err)
		if addrs[cause] == nil {
			causes = append(causes, cause)
		}
		addrs[cause] = append(addrs[cause], f.node.addr)
	}
	line, separator := "", ": "
	for _, cause := range causes {
		line += separator + strings.Join(addrs[cause], ", ") + ": " + cause
		separator = "; "
	}
	return line
}

// brief returns the cause of err without the addresses that wrap it.
func brief(err error) string {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Message
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the connection was closed"
	}
	return err.Error()
}

// noAnswer returns an [*api.Error] that also matches ctx's error, if it has one.
func noAnswer(ctx context.Context, code api.Code, format string, args ...any) error {
	err := code.Errorf(format, args...)
	if ctx.Err() == nil {
		return err
	}
	return interrupted{err, ctx.Err()}
}

type interrupted struct {
	error
	by error
}

// Error leaves out a code such as unavailable, which would blame the cluster.
func (e interrupted) Error() string {
	if refusal, ok := errors.AsType[*api.Error](e.error); ok && !isDefinite(refusal, false) {
		return refusal.Message
	}
	return e.error.Error()
}

func (e interrupted) Unwrap() []error { return []error{e.error, e.by} }
