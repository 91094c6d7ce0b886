package fsm

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

func (t *tx) assignTag(op api.AssignTag) (api.Tag, error) {
	var name string
	if op.Name != nil {
		name = *op.Name
	}
	id, fresh, err := t.Tags.Assign(name, t.MaxTag)
	t.note(fresh, notify.Tag(name))
	return api.Tag{Tag: id, Name: name}, err
}

func (t *tx) assignTags(op api.AssignTags) (api.TagIDs, error) {
	ids, fresh, err := t.Tags.AssignAll(op.Names, t.MaxTag)
	t.changes.Topics = slices.Grow(t.changes.Topics, len(fresh)+1)
	for _, name := range fresh {
		t.note(true, notify.Tag(name))
	}
	return api.TagIDs{Tags: ids}, err
}

func (t *tx) defineType(op api.DefineType) (api.Type, error) {
	id, fresh, err := t.Types.Define(op.Name, t.MaxType)
	t.note(fresh, notify.Type(op.Name))
	return api.Type{Type: id, Name: op.Name}, err
}

func knownTag(n *state.Namespace, op api.AssignTag) (api.Tag, bool) {
	if op.Name == nil {
		return api.Tag{}, false
	}
	id, ok := n.Tags.Lookup(*op.Name)
	return api.Tag{Tag: id, Name: *op.Name}, ok
}

func knownTags(n *state.Namespace, op api.AssignTags) (api.TagIDs, bool) {
	tags := []uint32{}
	for _, name := range op.Names {
		id, ok := n.Tags.Lookup(name)
		if !ok {
			return api.TagIDs{}, false
		}
		tags = append(tags, id)
	}
	return api.TagIDs{Tags: tags}, true
}

func knownType(n *state.Namespace, op api.DefineType) (api.Type, bool) {
	id, ok := n.Types.Lookup(op.Name)
	return api.Type{Type: id, Name: op.Name}, ok
}

// AnswerKnown answers a command that asks only for tags and types that this node
// holds. Those never change, so it needs neither the log nor a quorum.
func (m *Machine) AnswerKnown(c Command) (outcome Outcome, ok bool) {
	err := state.Of(m).ReadIn(c.Namespace, func(n *state.Namespace) { outcome, ok = knownOutcome(n, c) })
	return outcome, ok && err == nil
}

func knownOutcome(n *state.Namespace, c Command) (Outcome, bool) {
	if len(c.If) > 0 { // only the log can tell whether those hold
		return Outcome{}, false
	}
	var results []Result
	for _, op := range c.Ops {
		reply := operations[op.OpName()].known(n, op)
		if reply == nil {
			return Outcome{}, false
		}
		results = append(results, Result{Reply: reply})
	}
	if c.Key != "" {
		first, err := n.Retries.Find(c.Key, c.fingerprint())
		if err != nil {
			return Outcome{Err: api.AsError(err)}, true
		}
		if first != nil { // whose results may hold a refusal that would not be made today
			results, err = decodeResults(c.Ops, first.Results)
			return Outcome{Results: results, Replayed: true}, err == nil
		}
	}
	return Outcome{Results: results}, true
}
