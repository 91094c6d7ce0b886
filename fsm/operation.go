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
	usedJob     func(api.Op) *uint32
	known       func(*state.Namespace, api.Op) any // the reply if that can never change, or else nil

	// These see a reply on its way into the retry table, and out of it.
	keep    func(reply any) any
	replay  func(t *tx, op api.Op, kept any) any
	isEmpty func(reply any) bool // so that a repeat does no harm, and the key may be dropped

	grows    func(*tx, api.Op) bool  // it is refused at a quota
	size     func(*tx, api.Op) int64 // of what it adds, if that can be far more than was sent
	finishes bool                    // it is refused past a quota's margin
	reserved func(*tx, api.Op) bool  // it may use the reserve beyond the margin, from format 3 on
	free     bool                    // it is never refused
	shared   bool                    // it counts against the cluster's quota alone
}

// A typedRow is an operation that is being described.
type typedRow[Op api.Op, Reply any] struct{ operation }

// row describes an operation that every format has, and that implies no heartbeat. It finishes work
// that was begun, so it may use a quota's margin.
func row[Op api.Op, Reply any](apply func(*tx, Op) (Reply, error)) typedRow[Op, Reply] {
	var zero Op
	return typedRow[Op, Reply]{operation{
		name:        zero.OpName(),
		decode:      func(data []byte) (api.Op, []byte, error) { return decode[Op](data) },
		decodeReply: func(data []byte) (any, []byte, error) { return decode[Reply](data) },
		run:         func(t *tx, op api.Op) (any, error) { return apply(t, op.(Op)) },
		format:      func(api.Op) int { return 1 },
		grows:       func(*tx, api.Op) bool { return false },
		size:        func(*tx, api.Op) int64 { return 0 },
		finishes:    true,
		reserved:    func(*tx, api.Op) bool { return false },
		usedJob:     func(api.Op) *uint32 { return nil },
		heartbeat:   func(api.Op) api.Heartbeat { return api.Heartbeat{} },
		known:       func(*state.Namespace, api.Op) any { return nil },
		keep:        func(reply any) any { return reply },
		replay:      func(_ *tx, _ api.Op, kept any) any { return kept },
		isEmpty:     func(any) bool { return false },
	}}
}

// needsSpace says when the operation adds data, which a full disk or quota refuses.
// At other times it adds nothing.
func (r typedRow[Op, Reply]) needsSpace(when func(*tx, Op) bool) typedRow[Op, Reply] {
	r.grows, r.finishes = func(t *tx, op api.Op) bool { return when(t, op.(Op)) }, false
	return r
}

// otherwiseFinishes says that at those other times it still may add a little.
func (r typedRow[Op, Reply]) otherwiseFinishes() typedRow[Op, Reply] {
	r.finishes = true
	return r
}

// usesReserve says when the operation may go on after other work has used up the margin.
func (r typedRow[Op, Reply]) usesReserve(when func(*tx, Op) bool) typedRow[Op, Reply] {
	r.reserved = func(t *tx, op api.Op) bool { return when(t, op.(Op)) }
	return r
}

// sized says how much the operation adds, where a small request can add much.
func (r typedRow[Op, Reply]) sized(bytes func(*tx, Op) int64) typedRow[Op, Reply] {
	r.size = func(t *tx, op api.Op) int64 { return bytes(t, op.(Op)) }
	return r
}

// alwaysFits says that the operation frees data or adds none, so no quota refuses it.
func (r typedRow[Op, Reply]) alwaysFits() typedRow[Op, Reply] {
	r.free = true
	return r
}

// clusterWide says that what the operation adds is in no namespace.
func (r typedRow[Op, Reply]) clusterWide() typedRow[Op, Reply] {
	r.shared = true
	return r
}

// needsFormat says which format a cluster must have reached for the operation.
func (r typedRow[Op, Reply]) needsFormat(format int) typedRow[Op, Reply] {
	return r.needsFormatIf(format, func(Op) bool { return true })
}

// needsFormatIf is needsFormat for the fields that a format added. A row may have several.
func (r typedRow[Op, Reply]) needsFormatIf(format int, usesField func(Op) bool) typedRow[Op, Reply] {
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
func (r typedRow[Op, Reply]) heartbeatOf(who func(Op) api.Heartbeat) typedRow[Op, Reply] {
	r.heartbeat = func(op api.Op) api.Heartbeat { return who(op.(Op)) }
	return r
}

// usesJob says which job the operation gives work or data, so that a prune does not take it for idle.
func (r typedRow[Op, Reply]) usesJob(job func(Op) *uint32) typedRow[Op, Reply] {
	r.usedJob = func(op api.Op) *uint32 { return job(op.(Op)) }
	return r
}

// knownBy says how to find a reply that can never change. Any server gives that from
// its own copy, and without one the operation needs space.
func (r typedRow[Op, Reply]) knownBy(find func(*state.Namespace, Op) (Reply, bool)) typedRow[Op, Reply] {
	r.known = func(n *state.Namespace, op api.Op) any {
		if reply, ok := find(n, op.(Op)); ok {
			return reply
		}
		return nil
	}
	return r.needsSpace(func(t *tx, op Op) bool { return r.known(t.Namespace, op) == nil })
}

// keptAs says what the retry table holds of a reply, and what a retry gets for that.
func (r typedRow[Op, Reply]) keptAs(keep func(Reply) Reply, replay func(*tx, Op, Reply) Reply) typedRow[Op, Reply] {
	r.keep = func(reply any) any { return keep(reply.(Reply)) }
	r.replay = func(t *tx, op api.Op, kept any) any { return replay(t, op.(Op), kept.(Reply)) }
	return r
}

// emptyIf says which replies gave the caller nothing that a retry must find again.
func (r typedRow[Op, Reply]) emptyIf(isEmpty func(Reply) bool) typedRow[Op, Reply] {
	r.isEmpty = func(reply any) bool { return isEmpty(reply.(Reply)) }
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
	if job := o.usedJob(op); job != nil && t.Format() >= 3 {
		t.resetIdle(*job)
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
