package transport

import (
	"reflect"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

// write returns the route of an operation, and makes it known to batches.
func write[Op api.Op](pattern string) route {
	rt := endpoint(pattern, func(c *call, op Op) error {
		reply, err := c.apply(op)
		if err != nil {
			return err
		}
		return c.reply(reply)
	})
	var zero Op
	rt.op = &batchOp{name: zero.OpName(), shape: rt.input, typ: reflect.TypeFor[Op]()}
	return rt
}

// apply commits one operation and returns its reply.
func (c *call) apply(op api.Op) (any, error) {
	if err := op.Validate(); err != nil {
		return nil, err
	}
	results, err := c.submit(fsm.Command{Ops: []api.Op{op}})
	if err != nil {
		return nil, err
	}
	if results[0].Err != nil {
		c.submitted = false
		return nil, results[0].Err
	}
	return results[0].Reply, nil
}

// submit commits a command under the request's idempotency key.
func (c *call) submit(cmd fsm.Command) (_ []fsm.Result, err error) {
	if cmd.Key, err = c.idempotencyKey(); err != nil || len(cmd.Ops) == 0 {
		return nil, err
	}
	outcome, err := c.backend.Submit(c.r.Context(), cmd)
	if err != nil {
		return nil, err
	}
	if outcome.Err != nil {
		return nil, outcome.Err
	}
	c.submitted = true
	return outcome.Results, nil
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
