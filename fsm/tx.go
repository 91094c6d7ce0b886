package fsm

import (
	"fmt"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/feed"
	"github.com/nsd/nsd/internal/state/idempotency"
	"github.com/nsd/nsd/internal/state/notify"
	"github.com/nsd/nsd/internal/table/record"
)

// A tx is the application of one entry.
type tx struct {
	*state.Namespace // of the current command, and all that most operations can reach
	all              *state.State
	feed             *feed.Feed

	index  uint64 // of the entry
	full   string // the header's Full
	quota  int64  // the header's QuotaBytes
	wallMs int64  // the header's WallMs
	// outdated says that the entry was prepared in an earlier term than it was
	// logged in, by a node that lost the lead and won it back.
	outdated bool

	command commandHead   // of the current one
	unsaved int64         // bytes of its replies that the retry table will get
	changed bool          // whether the current command changed anything
	changes state.Changes // whom to wake when the entry is done

	pruneSteps int // taken by the whole entry so far
}

// within runs change with n as the current namespace.
func (t *tx) within(n *state.Namespace, change func()) {
	t.Namespace = n
	change()
	t.all.Recount(n)
}

// note records, if changed is true, that the state did, and whom that concerns.
func (t *tx) note(changed bool, topics ...notify.Topic) {
	if changed {
		t.changed = true
		t.changes.Topics = append(t.changes.Topics, topics...)
	}
}

// publish tells watchers of a change in the current namespace.
func (t *tx) publish(stream feed.Stream, change api.Change) {
	t.feed.Add(t.index, t.Name, stream, change)
}

func (t *tx) runEntry(h Header, commands []logged) (outcomes []Outcome, err error) {
	if !t.outdated { // or another leader has counted that time already
		t.all.NowMs += h.ElapsedMs
	}
	for n := range t.all.Overdue() {
		t.within(n, func() {
			t.Retries.Expire(t.NowMs, len(commands))
			t.Members.Advance(membershipEnv{t})
		})
	}
	outcomes = make([]Outcome, len(commands))
	for i, command := range commands {
		n, refusal := t.namespaceOf(command)
		if refusal != nil {
			outcomes[i].Err = api.AsError(refusal)
			continue
		}
		if t.within(n, func() { outcomes[i], err = t.run(command) }); err != nil {
			return nil, err
		}
		outcomes[i].Namespace = command.Namespace
	}
	if t.all.Format() > record.Format {
		return nil, fmt.Errorf("%w: it raises the format to %d", record.ErrNewer, t.all.Format())
	}
	return outcomes, nil
}

// namespaceOf checks the token again, since a server that is behind may have let it in.
func (t *tx) namespaceOf(c logged) (*state.Namespace, error) {
	if c.Owner != "" && !t.all.Tokens.Has(c.Owner) {
		return nil, api.Unauthorized.Errorf("the token %q was revoked; ask an admin for a new one", c.Owner)
	}
	return t.all.Namespace(c.Namespace)
}

// run applies one command. An error means that its first results cannot be read.
func (t *tx) run(c logged) (Outcome, error) {
	t.command = c.commandHead
	if c.Key == "" {
		if err := t.checkConditions(); err != nil {
			return Outcome{Err: api.AsError(err)}, nil
		}
		return Outcome{Results: t.applyAll(c.ops)}, nil
	}

	fingerprint := c.fingerprint()
	first, err := t.Retries.Find(c.Key, fingerprint)
	if err != nil {
		return Outcome{Err: api.AsError(err)}, nil
	}
	if first != nil {
		results, err := decodeResults(c.ops, first.Results)
		if err != nil {
			return Outcome{}, err
		}
		return Outcome{Results: t.replayed(c.ops, results), Replayed: true}, nil
	}
	if err := t.Retries.CheckSpace(); err != nil && (t.Format() < 2 || !onlyFrees(c.ops)) {
		return Outcome{Err: api.AsError(err)}, nil
	}
	if err := t.checkConditions(); err != nil {
		return Outcome{Err: api.AsError(err)}, nil
	}
	before := t.Bytes()
	results := t.applyAll(c.ops)
	if t.changed {
		first = &idempotency.Entry{
			Key:         c.Key,
			Fingerprint: fingerprint,
			ExpiresMs:   t.NowMs + idempotency.KeepMs + c.WaitMs,
			Results:     appendResults(nil, asKept(c.ops, results)),
		}
		if t.mayKeep(c.ops, results, before, int64(first.Bytes())) {
			t.Retries.Put(first)
		}
	}
	return Outcome{Results: results}, nil
}

// asKept returns results as the retry table holds them.
func asKept(ops []api.Op, results []Result) []Result {
	results = slices.Clone(results)
	for i, r := range results {
		if r.Err == nil {
			results[i].Reply = operations[ops[i].OpName()].keep(r.Reply)
		}
	}
	return results
}

// replayed turns kept results into those of a retry.
func (t *tx) replayed(ops []api.Op, results []Result) []Result {
	for i, r := range results {
		if r.Err == nil {
			results[i].Reply = operations[ops[i].OpName()].replay(t, ops[i], r.Reply)
		}
	}
	return results
}

func (t *tx) applyAll(ops []api.Op) []Result {
	t.changed = false
	results := make([]Result, len(ops))
	var replyBytes int64
	for i, op := range ops {
		if replyBytes > maxReplyBytes {
			results[i].Err = errLongReply
			continue
		}
		results[i] = operations[op.OpName()].apply(t, op)
		if i+1 < len(ops) && t.Format() >= 2 {
			if replyBytes += results[i].bytes(); t.command.Key != "" {
				t.unsaved = replyBytes
			}
		}
	}
	t.unsaved = 0
	return results
}
