package membership

import (
	"fmt"
	"slices"

	"github.com/nsd/nsd/api"
)

// Exclude applies op.
func (ms *Members) Exclude(env Env, op api.Exclude) error {
	e, err := ms.edit(env, op.Job)
	if err != nil {
		return err
	}
	i, listed := slices.BinarySearch(e.Excluded, op.Name)
	switch {
	case listed != op.Undo:
		return nil
	case e.State.Closed():
		return api.Conflict.Errorf("job %d has %s, and nobody can join it any more", e.ID, e.State)
	case op.Undo:
		e.Excluded = slices.Concat(e.Excluded[:i], e.Excluded[i+1:])
		e.record(api.EventExcluded, fmt.Sprintf("%q may join again", op.Name))
	case len(e.Excluded) >= api.MaxExcluded:
		return api.Exhausted.Errorf("job %d excludes %d names, which is the limit; undo one", e.ID, api.MaxExcluded)
	default:
		e.Excluded = slices.Concat(e.Excluded[:i], []string{op.Name}, e.Excluded[i:])
		e.putOut(op.Name)
	}
	e.finish()
	return nil
}

// putOut removes the members that have name as their ID or host. If that leaves a rank
// empty the job reforms, unless a member is done, whose work would run again.
func (e *edit) putOut(name string) {
	event := api.Event{Kind: api.EventExcluded, Generation: e.Generation, Message: fmt.Sprintf("%q was excluded", name)}
	hadRank := false
	for _, m := range e.withIDOrHost(name) {
		if event.Host = m.Host; m.ID == name {
			event.Member, event.Rank = m.ID, m.firstSlot()
		}
		if m.live() {
			m = e.markGone(*m, api.Unregistered)
		}
		if m.Placement != nil {
			hadRank = true
		} else {
			e.drop(m)
		}
	}
	e.env.Record(e.ID, event)
	if hadRank && e.ranksDone() == 0 {
		e.FailedGeneration = e.Generation // so that its peers' broken connections spend no restart
		e.reform()
		e.recordReform()
	}
}

func (j *job) checkAdmitted(m *member) error {
	for _, name := range []string{m.ID, m.Host} {
		if _, listed := slices.BinarySearch(j.Excluded, name); listed {
			return api.Conflict.Errorf("%q is excluded from job %d; `nsd job exclude --undo` lets it back in", name, j.ID)
		}
	}
	return nil
}
