package fsm

import (
	"github.com/nsd/nsd/api"
)

// A tx is the application of one entry.
type tx struct {
	*State
	full    string  // the header's Full
	changed bool    // whether the current command changed anything
	touched []Topic // whose waiters to wake when the entry is done
}

// note records, if changed is true, that the state did, and whom that concerns.
func (t *tx) note(changed bool, topics ...Topic) {
	if changed {
		t.changed = true
		t.touched = append(t.touched, topics...)
	}
}

// run applies one encoded command. An error means that it cannot be read.
func (t *tx) run(command []byte) (Outcome, error) {
	head, request, err := decode[commandHead](command)
	if err != nil {
		return Outcome{}, err
	}
	ops, err := decodeOps(request)
	if err != nil {
		return Outcome{}, err
	}
	if head.Key == "" {
		return Outcome{Results: t.applyAll(ops)}, nil
	}

	fingerprint := fingerprintOf(request)
	first, err := t.retries.find(head.Key, fingerprint)
	if err != nil {
		return Outcome{Err: api.AsError(err)}, nil
	}
	if first != nil {
		results, err := decodeResults(ops, first.Results)
		return Outcome{Results: results, Replayed: true}, err
	}
	if err := t.retries.checkRoom(); err != nil {
		return Outcome{Err: api.AsError(err)}, nil
	}
	results := t.applyAll(ops)
	if t.changed {
		t.retries.put(&retry{
			Key:         head.Key,
			Fingerprint: fingerprint,
			ExpiresMs:   t.NowMs + keepMs + head.WaitMs,
			Results:     appendResults(nil, results),
		})
	}
	return Outcome{Results: results}, nil
}

func (t *tx) applyAll(ops []api.Op) []Result {
	t.changed = false
	results := make([]Result, len(ops))
	for i, op := range ops {
		results[i] = operations[op.OpName()].apply(t, op)
	}
	return results
}
