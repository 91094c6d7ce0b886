package queue_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/queue"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

const (
	job     = 1
	workers = 3
)

// A model is one job's queue done the slow and obvious way, beside the real one.
type model struct {
	qs         *queue.Queues
	tasks      map[uint64]*modelTask
	next       uint64
	order      []uint64 // pending and running tasks, from the front
	draining   bool
	emptySweep bool
	issued     []api.Attempt // all there ever were, for late replies
	results    int
	known      map[uint64]bool // the workers that failed tasks wait for
	wallMs     int64           // of the current edit
	lastMs     int64           // of the last change
}

type modelTask struct {
	api.Task
	holder            uint64
	maxAttempts, left uint32
	failedOn          []uint64
	ahead, neverAhead bool
}

func (m *model) now() time.Time { return record.Time(max(m.wallMs, m.lastMs)) }

// skips says whether a task is left to a worker other than w.
func (m *model) skips(k *modelTask, w uint64) bool {
	isUntried := func(other uint64) bool { return !slices.Contains(k.failedOn, other) }
	return !isUntried(w) && slices.ContainsFunc(slices.Collect(maps.Keys(m.known)), isUntried)
}

var aWorker = rapid.Uint64Range(1, workers)

func (m *model) where(match func(*modelTask) bool) (tasks []*modelTask) {
	for _, id := range slices.Sorted(maps.Keys(m.tasks)) {
		if match(m.tasks[id]) {
			tasks = append(tasks, m.tasks[id])
		}
	}
	return tasks
}

func (m *model) in(state api.TaskState) []*modelTask {
	return m.where(func(k *modelTask) bool { return state == "" || k.State == state })
}

func (m *model) heldBy(w uint64) []*modelTask {
	return m.where(func(k *modelTask) bool { return k.State == api.Running && k.holder == w })
}

func (m *model) toBack(k *modelTask) {
	k.State = api.Pending
	m.order = append(slices.DeleteFunc(m.order, func(id uint64) bool { return id == k.Task.Task }), k.Task.Task)
}

func (m *model) failAttempt(k *modelTask, why string) {
	m.toBack(k)
	k.Message = fmt.Sprintf("attempt %d failed on member w%d (host h%[2]d): %s", k.Attempt, k.holder, why)
	k.failedOn = append(k.failedOn, k.holder)
	if k.left--; k.left == 0 {
		k.State, k.failedOn = api.Dead, nil
	}
}

// edit runs a step, and checks what the edit says of it.
func (m *model) edit(t *rapid.T, step func(*queue.Edit)) {
	open := m.where(func(k *modelTask) bool { return k.State == api.Pending || k.State == api.Running })
	m.wallMs = rapid.Int64Range(1, 1000).Draw(t, "wall clock")
	view, before, e := m.qs.Clone(), saved(t, m.qs), m.qs.Edit(job, 3, m.wallMs)
	step(e)
	m.stampEnds()
	if e.Changed {
		m.lastMs = max(m.wallMs, m.lastMs)
	}
	var ended []uint64
	for _, k := range open {
		if m.tasks[k.Task.Task] == nil || k.State == api.Done || k.State == api.Dead {
			ended = append(ended, k.Task.Task)
		}
	}
	equal(t, e.Ended, ended)
	equal(t, e.Changed, !bytes.Equal(saved(t, m.qs), before))
	equal(t, saved(t, view), before)
}

func (m *model) stampEnds() {
	for _, k := range m.tasks {
		if k.State != api.Running && !k.StartedAt.IsZero() && k.EndedAt.IsZero() {
			k.EndedAt = m.now()
		}
	}
}

func (m *model) Submit(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		var given []api.NewTask
		ids, first := []uint64{}, m.next
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"", "", "a", "b"}), 0, 4).Draw(t, "names") {
			task := api.NewTask{Payload: fmt.Append(nil, m.next), MaxAttempts: rapid.Ptr(rapid.Uint32Range(1, 4), true).Draw(t, "max")}
			if name != "" {
				task.Name = &name
			}
			given = append(given, task)
			ids = append(ids, m.intern(name, task))
		}
		m.emptySweep = len(m.tasks) == 0
		equal(t, m.qs.IsNew(api.SubmitTasks{Job: job, Tasks: given}), m.next > first)
		equal(t, e.Submit(given).Tasks, ids)
	})
}

func (m *model) intern(name string, task api.NewTask) uint64 {
	if known := m.where(func(k *modelTask) bool { return name != "" && k.Name == name }); known != nil {
		return known[0].Task.Task
	}
	k := &modelTask{Task: api.Task{Task: m.next, Name: name, Payload: task.Payload}, maxAttempts: 3}
	if task.MaxAttempts != nil {
		k.maxAttempts = *task.MaxAttempts
	}
	k.left, m.tasks[m.next] = k.maxAttempts, k
	m.toBack(k)
	m.next++
	return k.Task.Task
}

func (m *model) Claim(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		w, most, want := aWorker.Draw(t, "worker"), rapid.IntRange(1, 3).Draw(t, "max"), []api.Attempt{}
		op := claimOf(job, w, uint32(most))
		op.SkipFailed, op.Ahead = rapid.Bool().Draw(t, "skip"), rapid.Bool().Draw(t, "ahead")
		for _, id := range m.order {
			k := m.tasks[id]
			if k == nil || k.State != api.Pending || op.SkipFailed && m.skips(k, w) {
				continue
			}
			if len(want) == most || m.draining || op.Ahead && k.neverAhead {
				break
			}
			k.State, k.Attempt, k.holder, k.ahead = api.Running, k.Attempt+1, w, op.Ahead
			k.Member, k.Host, k.StartedAt, k.EndedAt = worker(w).Member, worker(w).Host, m.now(), time.Time{}
			want = append(want, api.Attempt{Task: id, Attempt: k.Attempt, Payload: k.Payload})
		}
		if op.SkipFailed || len(want) > 0 {
			m.known[w] = true
		}
		has, _ := m.qs.HasTaskFor(op)
		equal(t, has && !m.draining, len(want) > 0)
		equal(t, e.Claim(worker(w), op), want)
		m.issued = append(want, m.issued...)
	})
}

func (m *model) Release(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		w, keep := aWorker.Draw(t, "worker"), rapid.SliceOfN(rapid.Uint64Range(0, m.next), 0, 3).Draw(t, "keep")
		for _, k := range m.heldBy(w) {
			if !slices.Contains(keep, k.Task.Task) {
				k.State = api.Pending
			}
		}
		e.Release(w, keep)
	})
}

func (m *model) WorkerDies(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		w := aWorker.Draw(t, "worker")
		for _, k := range m.heldBy(w) {
			if k.ahead {
				k.State, k.neverAhead = api.Pending, true
			} else {
				m.failAttempt(k, "the member timed out or was replaced")
			}
		}
		delete(m.known, w)
		e.RemoveWorker(worker(w).Member)
		e.FailHeld(w)
	})
}

// reply ends any attempt that was ever issued. Only a running one may change its task.
func (m *model) reply(t *rapid.T, completes bool, send func(*queue.Edit, api.Attempt) (api.TaskStatus, error), change func(*modelTask)) {
	if len(m.issued) == 0 {
		t.Skip("nothing was claimed")
	}
	m.edit(t, func(e *queue.Edit) {
		a := rapid.SampledFrom(m.issued).Draw(t, "attempt")
		got, err := send(e, a)
		k := m.tasks[a.Task]
		switch current := k != nil && k.Attempt == a.Attempt; {
		case current && k.State == api.Running:
			change(k)
		case current && k.State == api.Done && completes:
		default:
			refused(t, err, api.Fenced)
			return
		}
		equal(t, err, nil)
		equal(t, got, api.TaskStatus{Task: a.Task, State: k.State, Attempt: a.Attempt})
	})
}

func (m *model) Complete(t *rapid.T) {
	m.results++
	result := fmt.Append(nil, "result ", m.results)
	m.reply(t, true,
		func(e *queue.Edit, a api.Attempt) (api.TaskStatus, error) {
			return e.Complete(api.CompleteTask{Task: a.Task, Attempt: a.Attempt, Result: result})
		},
		func(k *modelTask) { k.State, k.Result, k.Message = api.Done, result, "" })
}

func (m *model) Fail(t *rapid.T) {
	m.reply(t, false,
		func(e *queue.Edit, a api.Attempt) (api.TaskStatus, error) {
			return e.Fail(api.FailTask{Task: a.Task, Attempt: a.Attempt, Message: "exit 1"})
		},
		func(k *modelTask) { m.failAttempt(k, "exit 1") })
}

func (m *model) Reject(t *rapid.T) {
	m.reply(t, false,
		func(e *queue.Edit, a api.Attempt) (api.TaskStatus, error) { return e.Reject(a.Task, a.Attempt) },
		func(k *modelTask) {
			if k.State = api.Pending; k.ahead {
				k.Unstarted, k.Host, k.StartedAt = k.Unstarted+1, "", time.Time{}
			} else {
				m.toBack(k)
			}
		})
}

func (m *model) Cancel(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		id, before := rapid.Uint64Range(0, m.next).Draw(t, "task"), len(m.tasks)
		in := rapid.SampledFrom([]api.TaskState{"", api.Pending}).Draw(t, "state")
		got, err := e.Cancel(id, in)
		if id == m.next {
			refused(t, err, api.NotFound)
			return
		}
		if k := m.tasks[id]; k != nil && (in == "" || k.State == in) {
			delete(m.tasks, id)
		}
		equal(t, err, nil)
		equal(t, int(got.Deleted), before-len(m.tasks))
	})
}

func (m *model) Free(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		state := rapid.SampledFrom([]api.TaskState{api.Done, api.Dead}).Draw(t, "state")
		got, err := e.Free(state)
		equal(t, err, nil)
		equal(t, int(got.Deleted), len(m.in(state)))
		maps.DeleteFunc(m.tasks, func(_ uint64, k *modelTask) bool { return k.State == state })
	})
}

func (m *model) Retry(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		equal(t, int(e.Retry().Retried), len(m.in(api.Dead)))
		for _, k := range m.in(api.Dead) {
			k.left = k.maxAttempts
			m.toBack(k)
		}
	})
}

func (m *model) RetryOne(t *rapid.T) {
	m.edit(t, func(e *queue.Edit) {
		id, want := rapid.Uint64Range(0, m.next-1).Draw(t, "task"), api.Retried{}
		if k := m.tasks[id]; k != nil && k.State == api.Dead {
			k.left, want.Retried = k.maxAttempts, 1
			m.toBack(k)
		}
		got, err := e.RetryOne(id)
		equal(t, err, nil)
		equal(t, got, want)
	})
}

func (m *model) SetDraining(t *rapid.T) {
	m.draining = rapid.IntRange(0, 3).Draw(t, "drain") == 3
	m.edit(t, func(e *queue.Edit) { e.SetDraining(m.draining) })
}

func (m *model) Skip(*rapid.T) {
	m.qs.Skip(job, 5)
	m.next += 5
	for _, k := range m.where(func(k *modelTask) bool { return k.State != api.Done }) {
		if k.Attempt += 5; k.State == api.Running {
			k.State, k.EndedAt = api.Pending, record.Time(m.lastMs)
		}
	}
}

func (m *model) Reload(t *rapid.T) {
	loaded, r := queue.New(), record.NewReader(bytes.NewReader(saved(t, m.qs)))
	r.Load(loaded.Load)
	equal(t, r.Close(), nil)
	equal(t, loaded.Bytes(), m.qs.Bytes())
	m.qs = loaded
}

func (m *model) Check(t *rapid.T) {
	from := rapid.Uint64Range(0, 3).Draw(t, "from")
	for _, state := range []api.TaskState{"", api.Pending, api.Running, api.Done, api.Dead} {
		var want []api.Task
		for _, k := range m.in(state) {
			if k.Task.Task >= from {
				want = append(want, k.Task)
			}
		}
		got, err := m.qs.List(job, state, from)
		equal(t, err, nil)
		equal(t, slices.Collect(got), want)
	}
	count := func(state api.TaskState) uint64 { return uint64(len(m.in(state))) }
	var busy uint32
	for w := range uint64(workers) {
		busy += uint32(min(1, len(m.heldBy(w+1))))
	}
	equal(t, m.qs.Counts(job, workers), api.Queue{
		Pending: count(api.Pending), Running: count(api.Running), Done: count(api.Done), Dead: count(api.Dead),
		IdleWorkers: workers - busy, BusyWorkers: busy, Draining: m.draining, EmptySweep: m.emptySweep,
	})
	equal(t, len(m.qs.StillRunning(job, m.issued)), len(m.in(api.Running)))
}

// The model has each task in one state, and sets its result once.
func TestQueueFollowsTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{qs: queue.New(), tasks: map[uint64]*modelTask{}, known: map[uint64]bool{}}
		for _, neighbor := range []uint32{job - 1, job + 1} {
			fill(t, m.qs, neighbor, 2, nil)
			m.qs.Edit(neighbor, 1, 0).Claim(worker(1), claimOf(neighbor, 1, 1))
		}
		neighbors, size := saved(t, m.qs), m.qs.Bytes()
		for range 3 {
			m.Submit(t)
			m.Claim(t)
		}
		if m.next == 0 {
			t.Skip("nothing was submitted")
		}
		t.Repeat(rapid.StateMachineActions(m))
		m.qs.Drop(job)
		equal(t, saved(t, m.qs), neighbors)
		equal(t, m.qs.Bytes(), size)
	})
}
