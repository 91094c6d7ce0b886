package transport

import (
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

// write returns the route of an operation, and makes it known to batches.
func write[Op api.Op](pattern string) route { return batched[Op](unbatched[Op](pattern)) }

// unbatched returns the route of an operation that no batch may hold.
func unbatched[Op api.Op](pattern string) route {
	return answer(pattern, func(c *call, op Op) (any, error) { return c.apply(op) })
}

// batched lets a batch hold the operation that rt stands for.
func batched[Op api.Op](rt route) route {
	var zero Op
	rt.op = &batchOp{name: zero.OpName(), shape: shapeOf[Op](), typ: reflect.TypeFor[Op]()}
	return rt
}

// writeAndWait returns the route of an operation that takes ?wait=.
func writeAndWait[Op api.Op, Reply any](pattern string, handle func(*call, Op, time.Duration) (Reply, error)) route {
	type request struct {
		Op   Op
		Wait time.Duration `json:"wait" in:"query"`
	}
	return answer(pattern, func(c *call, req request) (reply Reply, err error) {
		if err := (patience{Wait: req.Wait}).check(); err != nil {
			return reply, err
		}
		return handle(c, req.Op, req.Wait)
	})
}

// apply commits one operation and returns its reply.
func (c *call) apply(op api.Op) (any, error) {
	reply, _, err := commit[any](c, op, 0)
	return reply, err
}

// commit is apply for a request that may wait, and so keeps its key for longer.
func commit[Reply any](c *call, op api.Op, wait time.Duration) (reply Reply, replayed bool, err error) {
	if err := op.Validate(); err != nil {
		return reply, false, err
	}
	if known, err := c.restrict(op, c.route.needs); known != nil || err != nil {
		reply, _ = known.(Reply)
		return reply, false, err
	}
	outcome, err := c.submit(fsm.Command{Ops: []api.Op{op}, Wait: wait, Woken: c.woken, Patient: c.queuesBehindOthers(op)})
	if err != nil {
		return reply, false, err
	}
	result := outcome.Results[0]
	if result.Err != nil {
		c.submitted = false
		return reply, false, result.Err
	}
	return result.Reply.(Reply), outcome.Replayed, nil
}

// submit commits a command under the request's idempotency key.
func (c *call) submit(cmd fsm.Command) (outcome fsm.Outcome, err error) {
	if cmd.Key, err = c.idempotencyKey(); err != nil || len(cmd.Ops)+len(cmd.If) == 0 {
		return outcome, err
	}
	cmd.Namespace, cmd.Owner = c.namespace, c.token.name
	if slices.ContainsFunc(cmd.Ops, needsCaller) {
		if from, err := netip.ParseAddrPort(c.r.RemoteAddr); err == nil {
			cmd.Caller = from.Addr().String()
		}
	}
	changes := c.changesIn(cmd.Ops)
	outcome, err = c.backend.Submit(c.r.Context(), cmd)
	if c.auditChanges(changes, cmd.Ops, outcome, err); err != nil {
		return outcome, err
	}
	if outcome.Err != nil {
		return outcome, outcome.Err
	}
	c.submitted = true
	return outcome, nil
}

func needsCaller(op api.Op) bool {
	register, ok := op.(api.Register)
	return ok && register.IP == ""
}

func (c *call) idempotencyKey() (string, error) {
	switch keys := c.r.Header["Idempotency-Key"]; {
	case len(keys) == 0:
		return "", nil
	case len(keys) > 1:
		return "", api.BadRequest.Errorf("the Idempotency-Key header is repeated; give it once")
	case keys[0] == "" || len(keys[0]) > api.MaxKeyBytes:
		return "", api.BadRequest.Errorf("the Idempotency-Key has %d bytes; give 1 to %d", len(keys[0]), api.MaxKeyBytes)
	default:
		return keys[0], nil
	}
}
