package fsm

import (
	"fmt"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/record"
)

// An Outcome is what became of a command.
type Outcome struct {
	// Err refuses the whole command. Otherwise each operation has a result.
	Err     *api.Error
	Results []Result
	// Replayed says that the results are those of an earlier try.
	Replayed bool
	// Namespace is the command's, or empty for the default one. Only [Machine.Apply] sets it.
	Namespace string
}

// A Result is the reply to one operation, or its refusal.
type Result struct {
	Reply any
	Err   *api.Error
}

// Encode returns the outcome as a leader sends it to a follower.
func (o Outcome) Encode() []byte {
	return appendResults(record.Append(nil, o.Err, o.Replayed), o.Results)
}

// DecodeOutcome reads the encoded outcome of the command.
func (c Command) DecodeOutcome(data []byte) (o Outcome, err error) {
	if data, err = record.Decode(data, &o.Err, &o.Replayed); err == nil && o.Err == nil {
		o.Results, err = decodeResults(c.Ops, data)
	}
	return o, err
}

// appendResults writes an error for each result, and after a nil one the reply.
func appendResults(buf []byte, results []Result) []byte {
	values := make([]any, 0, 2*len(results))
	for _, r := range results {
		if values = append(values, r.Err); r.Err == nil {
			values = append(values, r.Reply)
		}
	}
	return record.Append(buf, values...)
}

func decodeResults(ops []api.Op, data []byte) (results []Result, err error) {
	results = make([]Result, len(ops))
	for i, op := range ops {
		r := &results[i]
		if data, err = record.Decode(data, &r.Err); err == nil && r.Err == nil {
			r.Reply, data, err = operations[op.OpName()].decodeReply(data)
		}
		if err != nil {
			return nil, fmt.Errorf("%w, in the result of %s", err, op.OpName())
		}
	}
	return results, nil
}
