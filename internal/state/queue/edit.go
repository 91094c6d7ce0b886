package queue

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// An Edit changes one job's queue, and records what waiters need to know. A
// method that returns an error has changed nothing.
type Edit struct {
	// Changed says that the queue is no longer as it was.
	Changed bool
	// Ended is the tasks that were pending or running, and are done, dead or gone.
	Ended []uint64

	qs     *Queues
	head   head
	format int
}

// Edit starts to change a job's queue, by the rules of the cluster's format. A job may have
// one edit in use at a time. A clock that is behind the queue's last change stands still.
func (qs *Queues) Edit(job uint32, format int, wallMs int64) *Edit {
	e := &Edit{qs: qs, head: qs.head(job), format: format}
	if format >= 2 {
		e.head.LastMs = max(e.head.LastMs, wallMs)
	}
	return e
}

func (e *Edit) saveHead() {
	e.qs.heads.Put(e.head.Job, e.head)
	e.Changed = true
}

func (e *Edit) find(id uint64) *task { return e.qs.find(e.head.Job, id) }

func (e *Edit) insert(t *task) {
	e.qs.link(&e.head, t)
	e.saveHead()
}

// update stores a changed copy of old, as clones share the tasks, and returns it.
func (e *Edit) update(old *task, change func(*task)) *task {
	t := new(*old)
	if old.State == running { // every change ends the attempt
		t.EndedMs, t.Ahead = e.head.LastMs, false
		t = e.head.view(t)
	}
	change(t)
	e.qs.unlink(&e.head, old)
	e.qs.link(&e.head, t)
	e.saveHead()
	if old.State < done && t.State >= done {
		e.Ended = append(e.Ended, t.ID)
	}
	return t
}

func (e *Edit) remove(t *task) {
	e.qs.unlink(&e.head, t)
	e.saveHead()
	if t.State < done {
		e.Ended = append(e.Ended, t.ID)
	}
}

// nextPosition returns a position behind all others.
func (e *Edit) nextPosition() uint64 {
	e.head.NextPosition++
	return e.head.NextPosition - 1
}

// inState collects the tasks, since a table must not change while it is read.
func (e *Edit) inState(s state) []*task {
	tasks := table.AllUnder(e.qs.tasks, e.head.bucket(s))
	for i, t := range tasks {
		tasks[i] = e.head.read(s, t)
	}
	return tasks
}

// Submit adds tasks at the back. One whose name is known gets that task's ID.
func (e *Edit) Submit(tasks []api.NewTask) api.TaskIDs {
	if e.format >= 3 && len(tasks) == 0 && !e.qs.Counts(e.head.Job, 0).Begun() {
		e.head.EmptySweep = true
		e.saveHead()
	}
	ids := make([]uint64, len(tasks))
	for i, given := range tasks {
		var known bool
		if ids[i], known = e.qs.named(e.head.Job, given.Name); !known {
			ids[i] = e.add(given)
		}
	}
	return api.TaskIDs{Tasks: ids}
}

func (e *Edit) add(given api.NewTask) uint64 {
	t := &task{Job: e.head.Job, ID: e.head.NextTask, Payload: given.Payload, Position: e.nextPosition(), MaxAttempts: api.DefaultAttempts}
	if given.Name != nil {
		t.Name = *given.Name
	}
	if given.MaxAttempts != nil {
		t.MaxAttempts = *given.MaxAttempts
	}
	t.Needs, e.head.EmptySweep = given.Needs, false
	e.head.NextTask++
	e.insert(t)
	return t.ID
}

// Cancel removes a task in any state, which fences its attempt and frees its name.
// If in is not empty, it spares a task in another state.
func (e *Edit) Cancel(id uint64, in api.TaskState) (api.Deleted, error) {
	if id >= e.head.NextTask {
		return api.Deleted{}, errNoTask(e.head.Job, id)
	}
	t := e.find(id)
	if t == nil || in != "" && in != stateNames[e.head.view(t).State] {
		return api.Deleted{}, nil
	}
	e.remove(t)
	return api.Deleted{Deleted: 1}, nil
}

// Free removes all the tasks that are done, or all that are dead.
func (e *Edit) Free(in api.TaskState) (api.Deleted, error) {
	s, err := stateNamed(in)
	if err != nil {
		return api.Deleted{}, err
	}
	count := e.head.counts[s]
	if count > 0 {
		e.unlinkAll(s)
		e.saveHead()
	}
	return api.Deleted{Deleted: count}, nil
}

// unlinkAll is for done or dead tasks, which are in no index.
func (e *Edit) unlinkAll(s state) {
	e.qs.dropBucket(e.head.bucket(s))
	if e.head.counts[s] = 0; s == dead {
		e.head.deadWithNeeds = 0
	}
}

// SetDraining starts or ends a drain, during which claims take nothing.
func (e *Edit) SetDraining(draining bool) {
	if e.head.Draining != draining {
		e.head.Draining = draining
		e.saveHead()
	}
}
