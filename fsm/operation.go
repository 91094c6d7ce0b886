package fsm

import (
	"fmt"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/table/record"
)

// An operation is a row of the dispatch table with its types erased.
type operation struct {
	name        string
	decode      func([]byte) (api.Op, []byte, error)
	decodeReply func([]byte) (any, []byte, error)
	run         func(*tx, api.Op) (any, error)
	format      func(api.Op) int
	heartbeat   func(api.Op) api.Heartbeat

	grows    func(*tx, api.Op) bool  // it is refused at a quota
	size     func(*tx, api.Op) int64 // of what it adds, if that can be far more than was sent
	finishes bool                    // it is refused past a quota's margin
	free     bool                    // it is never refused
	shared   bool                    // it counts against the cluster's quota alone
}

// A typedRow is an operation that is being described.
type typedRow[Op api.Op] struct{ operation }

// row describes an operation that every format has, and that implies no heartbeat. It finishes work
// that was begun, so it may use a quota's margin.
func row[Op api.Op, Reply any](apply func(*tx, Op) (Reply, error)) typedRow[Op] {
	var zero Op
	return typedRow[Op]{operation{
		name:        zero.OpName(),
		decode:      func(data []byte) (api.Op, []byte, error) { return decode[Op](data) },
		decodeReply: func(data []byte) (any, []byte, error) { return decode[Reply](data) },
		run:         func(t *tx, op api.Op) (any, error) { return apply(t, op.(Op)) },
		format:      func(api.Op) int { return 1 },
		grows:       func(*tx, api.Op) bool { return false },
		size:        func(*tx, api.Op) int64 { return 0 },
		finishes:    true,
		heartbeat:   func(api.Op) api.Heartbeat { return api.Heartbeat{} },
	}}
}

// needsSpace says when the operation adds data, which a full disk or quota refuses.
// At other times it adds nothing.
func (r typedRow[Op]) needsSpace(when func(*tx, Op) bool) typedRow[Op] {
	r.grows, r.finishes = func(t *tx, op api.Op) bool { return when(t, op.(Op)) }, false
	return r
}

// elseMargin says that at those other times it still may add a little.
func (r typedRow[Op]) elseMargin() typedRow[Op] {
	r.finishes = true
	return r
}

// sized says how much the operation adds, where a small request can add much.
func (r typedRow[Op]) sized(bytes func(*tx, Op) int64) typedRow[Op] {
	r.size = func(t *tx, op api.Op) int64 { return bytes(t, op.(Op)) }
	return r
}

// alwaysFits says that the operation frees data or adds none, so no quota refuses it.
func (r typedRow[Op]) alwaysFits() typedRow[Op] {
	r.free = true
	return r
}

// clusterWide says that what the operation adds is in no namespace.
func (r typedRow[Op]) clusterWide() typedRow[Op] {
	r.shared = true
	return r
}

// needsFormat says which format a cluster must have reached for the operation.
func (r typedRow[Op]) needsFormat(format int) typedRow[Op] {
	return r.needsFormatIf(format, func(Op) bool { return true })
}

// needsFormatIf is needsFormat for the fields that a format added. A row may have several.
func (r typedRow[Op]) needsFormatIf(format int, usesField func(Op) bool) typedRow[Op] {
	otherwise := r.format
	r.format = func(op api.Op) int {
		if usesField(op.(Op)) {
			return max(format, otherwise(op))
		}
		return otherwise(op)
	}
	return r
}

// heartbeatOf says whose heartbeat the operation implies. An incarnation of 0 is nobody's.
func (r typedRow[Op]) heartbeatOf(who func(Op) api.Heartbeat) typedRow[Op] {
	r.heartbeat = func(op api.Op) api.Heartbeat { return who(op.(Op)) }
	return r
}

func (o operation) erased() operation { return o }

func tableOf(rows ...interface{ erased() operation }) map[string]*operation {
	byName := make(map[string]*operation, len(rows))
	for _, r := range rows {
		byName[r.erased().name] = new(r.erased())
	}
	return byName
}

func (o *operation) checkFormat(op api.Op, format int) error {
	if o.format(op) > format {
		return state.NeedsUpgrade(o.name)
	}
	return nil
}

func (o *operation) apply(t *tx, op api.Op) Result {
	if err := o.checkFormat(op, t.Format()); err != nil {
		return Result{Err: api.AsError(err)}
	}
	if why := t.checkSpace(o, op); why != "" {
		return Result{Err: &api.Error{Code: api.NoSpace, Message: why}}
	}
	reply, err := o.run(t, op)
	if err != nil {
		return Result{Err: api.AsError(err)}
	}
	return Result{Reply: reply}
}

func decode[T any](data []byte) (value T, rest []byte, err error) {
	rest, err = record.Decode(data, &value)
	return value, rest, err
}

// decodeName reads an operation's name and returns its row.
func decodeName(data []byte) (*operation, []byte, error) {
	name, rest, err := decode[string](data)
	row, known := operations[name]
	if err == nil && !known {
		err = fmt.Errorf("%w: it has the operation %q", record.ErrNewer, name)
	}
	return row, rest, err
}
