package fsm

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/feed"
	"github.com/nsd/nsd/internal/state/notify"
)

func (t *tx) putMeta(op api.PutMeta) (api.MetaVersion, error) {
	if err := t.checkWriter(op.Job, op.Owner, op.Incarnation); err != nil {
		return api.MetaVersion{}, err
	}
	if givesLease(op) {
		if _, err := t.Locks.Lease(op.Lease); err != nil {
			return api.MetaVersion{}, err
		}
	}
	version, err := t.Meta.Put(op)
	if err == nil {
		t.keyWasSet(op.Job, op.Key)
	}
	return version, err
}

func (t *tx) addMeta(op api.AddMeta) (api.Counter, error) {
	if err := t.checkWriter(op.Job, op.Owner, op.Incarnation); err != nil {
		return api.Counter{}, err
	}
	counter, err := t.Meta.Add(op)
	if err == nil {
		t.keyWasSet(op.Job, op.Key)
	}
	return counter, err
}

// counterIsNew lets a count that was begun go on when there is no room.
func counterIsNew(t *tx, op api.AddMeta) bool {
	_, err := t.Meta.Get(op.Job, op.Key)
	return err != nil
}

func (t *tx) deleteMeta(op api.DeleteMeta) (api.Deleted, error) {
	if err := t.checkWriter(op.Job, op.Owner, op.Incarnation); err != nil {
		return api.Deleted{}, err
	}
	if found, err := t.Meta.Delete(op); !found {
		return api.Deleted{}, err
	}
	return t.keysWent(op.Job, []string{op.Key}), nil
}

func (t *tx) deleteMetaPrefix(op api.DeleteMetaPrefix) (api.Deleted, error) {
	if err := t.checkWriter(op.Job, op.Owner, op.Incarnation); err != nil {
		return api.Deleted{}, err
	}
	if err := op.Validate(); err != nil { // a nil prefix must not stop every node
		return api.Deleted{}, err
	}
	return t.keysWent(op.Job, t.Meta.DeletePrefix(op.Job, *op.Prefix)), nil
}

func (t *tx) keyWasSet(job *uint32, key string) {
	t.note(true, notify.Meta(job, key))
	now, _ := t.Meta.Get(job, key)
	t.publish(feed.Keys(job), api.Change{Key: key, Value: now.Value, Version: now.Version})
}

func (t *tx) keysWent(job *uint32, keys []string) api.Deleted {
	t.changes.Topics = slices.Grow(t.changes.Topics, len(keys)+1) // growing by steps would take as long as the delete
	for _, key := range keys {
		t.note(true, notify.Meta(job, key))
	}
	t.feed.AddDeletes(t.index, t.Name, feed.Keys(job), keys)
	return api.Deleted{Deleted: uint64(len(keys))}
}

// checkWriter refuses a write to the keys of a job that is gone, or in the name of a member that is.
func (t *tx) checkWriter(job *uint32, owner string, incarnation uint64) error {
	if err := t.CheckScope(job); err != nil || job == nil || incarnation == 0 {
		return err
	}
	return t.hear(*job, owner, incarnation)
}

func keyOwner(op api.PutMeta) api.Heartbeat   { return writer(op.Job, op.Owner, op.Incarnation) }
func adder(op api.AddMeta) api.Heartbeat      { return writer(op.Job, op.Owner, op.Incarnation) }
func deleter(op api.DeleteMeta) api.Heartbeat { return writer(op.Job, op.Owner, op.Incarnation) }
func prefixDeleter(op api.DeleteMetaPrefix) api.Heartbeat {
	return writer(op.Job, op.Owner, op.Incarnation)
}

func writer(job *uint32, owner string, incarnation uint64) api.Heartbeat {
	if job == nil {
		return api.Heartbeat{}
	}
	return member(*job, owner, incarnation)
}

// writtenBy is heartbeatOf for the operations on keys that name a member from format 3 on.
func (r typedRow[Op, Reply]) writtenBy(who func(Op) api.Heartbeat) typedRow[Op, Reply] {
	return r.heartbeatOf(who).needsFormatIf(3, func(op Op) bool { return who(op).Incarnation != 0 })
}
