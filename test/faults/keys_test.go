package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// As with jobs, a key takes only so many writes.
const keysAtOnce, writesPerKey = 3, 12

// keys is the workload of metadata. Values are numbers, so that any can be added to.
type keys struct {
	current       [keysAtOnce]atomic.Pointer[busyKey]
	made, values  atomic.Int64
	swaps, misses coverageCounter
	calls         history[string, keyState, keyStep]
}

type busyKey struct {
	name    string
	writes  atomic.Int64
	version atomic.Uint64 // one that somebody was told of
}

func newKeys() *keys {
	w := new(keys)
	for i := range w.current {
		w.current[i].Store(w.fresh())
	}
	return w
}

func (w *keys) fresh() *busyKey { return &busyKey{name: fmt.Sprint("k/", w.made.Add(1))} }

// A keyState's version is 0 until somebody has been told it.
type keyState struct {
	exists           bool
	value            int64
	version, highest uint64
}

// A keyStep is a get, put, add or delete.
type keyStep struct {
	span
	verb      string
	arg       int64
	ifVersion uint64 // unless it is 0
	refused   bool   // the key was absent, or the condition did not hold
	value     int64
	version   uint64
}

func (s keyStep) String() string {
	return fmt.Sprintf("%s %d if_version=%d: refused=%t value=%d version=%d (%v)",
		s.verb, s.arg, s.ifVersion, s.refused, s.value, s.version, s.span)
}

func (s keyStep) apply(state keyState) (keyState, bool) {
	switch {
	case s.verb == "get" && (s.refused || !state.exists):
		return state, s.refused && !state.exists
	case s.verb == "get" && state.version != 0:
		return state, s.value == state.value && s.version == state.version
	case s.verb == "get":
		return s.reveal(state)
	// A condition names a version that was told before the call, so never an untold one.
	case s.ifVersion != 0 && s.ifVersion != state.version:
		return state, s.open() || s.refused
	case s.verb == "delete":
		return keyState{highest: state.highest}, !s.refused
	}
	next := keyState{exists: true, value: s.arg, highest: state.highest}
	if s.verb == "add" {
		next.value += state.value
	}
	if s.open() {
		return next, true
	}
	return s.reveal(next)
}

// reveal fits a value's first telling: its version is above all before, deleted or not.
func (s keyStep) reveal(state keyState) (keyState, bool) {
	return keyState{true, state.value, s.version, s.version}, !s.refused && s.value == state.value && s.version > state.highest
}

func keyRequest(name, method string, key *busyKey, ifVersion uint64) request {
	refusal := api.PreconditionFailed
	if method == http.MethodGet {
		refusal = api.NotFound
	}
	return request{name: name, method: method, path: "/v1/meta/" + key.name, ifMatch: ifVersion, refusals: []api.Code{refusal}}
}

func (w *keys) write(c *caller) {
	slot := &w.current[c.rand.IntN(keysAtOnce)]
	key := slot.Load()
	if key.writes.Add(1) > writesPerKey {
		slot.CompareAndSwap(key, w.fresh())
		return
	}
	// A delete always has a condition. One that found nothing spends no
	// idempotency key, so a delayed copy of it could otherwise act later.
	switch version, n := key.version.Load(), c.rand.IntN(6); {
	case n == 0 && version != 0:
		w.delete(c, key, version)
	case n <= 2 && version != 0:
		w.put(c, "compare-and-set", key, version)
	case n <= 3:
		w.put(c, "put key", key, 0)
	default:
		w.add(c, key)
	}
}

func (w *keys) note(key *busyKey, o outcome, err error, s keyStep) {
	if o == failed {
		return
	}
	s.refused = o == answered && err != nil
	w.calls.add(key.name, s)
	if s.version != 0 {
		key.version.Store(s.version)
	}
	switch {
	case s.ifVersion != 0 && s.refused:
		w.misses.Add(1)
	case s.ifVersion != 0 && err == nil:
		w.swaps.Add(1)
	}
}

func (w *keys) put(c *caller, name string, key *busyKey, ifVersion uint64) {
	value := 1000 * w.values.Add(1)
	req := keyRequest(name, http.MethodPut, key, ifVersion).with("%d", value)
	r := call(c, req, func(ctx context.Context, cl *client.Client) (v api.MetaVersion, err error) {
		switch {
		case ifVersion == 0:
			v.Version, err = cl.Meta().Put(ctx, key.name, []byte(req.body))
		case value%2000 == 0: // the same, as a guarded batch
			v.Version, err = cl.Meta().If(api.Condition{Key: key.name, Version: &ifVersion}).Put(ctx, key.name, []byte(req.body))
		default:
			v.Version, err = cl.Meta().Swap(ctx, key.name, []byte(req.body), ifVersion)
		}
		return v, err
	})
	w.note(key, r.outcome, r.err, keyStep{span: r.span, verb: "put", arg: value, ifVersion: ifVersion, value: value, version: r.reply.Version})
}

func (w *keys) add(c *caller, key *busyKey) {
	n := 1 + c.rand.Int64N(50)
	req := keyRequest("add to key", http.MethodPost, key, 0)
	req.path += fmt.Sprint("?add=", n)
	r := call(c, req, func(ctx context.Context, cl *client.Client) (api.Counter, error) {
		return cl.Meta().Add(ctx, key.name, n)
	})
	w.note(key, r.outcome, r.err, keyStep{span: r.span, verb: "add", arg: n, value: r.reply.Value, version: r.reply.Version})
}

func (w *keys) delete(c *caller, key *busyKey, ifVersion uint64) {
	r := call(c, keyRequest("delete key", http.MethodDelete, key, ifVersion),
		func(ctx context.Context, cl *client.Client) (api.Deleted, error) {
			return api.Deleted{}, cl.Meta().DeleteVersion(ctx, key.name, ifVersion)
		})
	w.note(key, r.outcome, r.err, keyStep{span: r.span, verb: "delete", ifVersion: ifVersion})
}

func (w *keys) read(c *caller) {
	key := w.current[c.rand.IntN(keysAtOnce)].Load()
	r := call(c, keyRequest("get key", http.MethodGet, key, 0),
		func(ctx context.Context, cl *client.Client) (api.Meta, error) { return cl.Meta().Get(ctx, key.name) })
	w.note(key, r.outcome, r.err, got(r.span, r.reply))
}

func got(when span, m api.Meta) keyStep {
	value, _ := strconv.ParseInt(string(m.Value), 10, 64) // 0 is no key's value
	return keyStep{span: when, verb: "get", refused: m.Version == 0, value: value, version: m.Version}
}

func (w *keys) checkCoverage() error {
	return cmp.Or(w.swaps.need("a condition that held"), w.misses.need("a condition that failed"))
}

// check takes the list as a last read of every key.
func (w *keys) check(c *caller) error {
	final := span{begin: c.load.now()}
	all, err := listAll[api.Meta](c, "/v1/meta")
	if err != nil {
		return err
	}
	final.end = c.load.now()
	listed := map[string]api.Meta{}
	for _, m := range all {
		if listed[m.Key] = m; w.calls.steps[m.Key] == nil {
			return errors.New("no write that may have acted explains the key " + m.Key)
		}
	}
	for name := range w.calls.steps {
		w.calls.add(name, got(final, listed[name]))
	}
	return w.calls.check("keys")
}
