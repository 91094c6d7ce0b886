// Package queue holds the rules of each job's queue of tasks.
//
// A task is pending, running, done or dead. Every claim of it is an attempt with
// a higher number, and only the running attempt may end it. So a task may run
// more than once, but at most one result is recorded.
//
// The package knows nothing of jobs and members: the caller checks that a job
// exists and a worker is live, and says when either goes.
package queue

import (
	"cmp"
	"iter"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/record"
)

const (
	taskCost = 256 // bytes of a task, apart from its strings
	rowCost  = 48  // and of any other row
)

// Queues is the queue of every job.
type Queues struct {
	heads   *table.Table[uint32, head]
	tasks   *table.Table[table.Pair[bucket, uint64], *task]
	byName  *table.Table[table.Pair[bucket, string], uint64]
	workers *table.Table[table.Pair[uint32, string], knownWorker]
	order   index     // pending tasks that name no needs and have failed on no worker, by position
	lined   lineIndex // the other pending tasks
	held    index     // running tasks, grouped by incarnation
}

// A head is what a queue has besides its tasks.
type head struct {
	Job          uint32 `codec:"job"`
	NextTask     uint64 `codec:"next_task"`
	NextPosition uint64 `codec:"next_place"` // the back of the queue
	Draining     bool   `codec:"draining,omitempty"`
	LastMs       int64  `codec:"last_ms,omitempty"` // the wall clock at its last change
	Canceled     bool   `codec:"canceled,omitempty"`
	CanceledMs   int64  `codec:"canceled_ms,omitempty"`
	EmptySweep   bool   `codec:"empty_sweep,omitempty"`

	counts        [len(stateNames)]uint64
	busy          uint32 // workers that hold a task
	deadWithNeeds uint64
	retry         retry
}

type state = uint64

const (
	pending state = iota
	running
	done
	dead
	retried // only a bucket's state; see [retry]
)

var stateNames = [...]api.TaskState{pending: api.Pending, running: api.Running, done: api.Done, dead: api.Dead}

func stateNamed(name api.TaskState) (state, error) {
	i := slices.Index(stateNames[:], name)
	if i < 0 {
		return 0, api.BadRequest.Errorf("state is %.100q; give pending, running, done or dead", name)
	}
	return state(i), nil
}

// A Worker is one incarnation of a member.
type Worker struct {
	Member      string `codec:"member,omitempty"`
	Host        string `codec:"host,omitempty"`
	Incarnation uint64 `codec:"incarnation,omitempty"`
}

// lossBytes pays for the message that a task gets if its worker is lost, which no quota can refuse.
func (w Worker) lossBytes() int { return 4*rowCost + 2*len(w.Member) + len(w.Host) }

type task struct {
	Job     uint32 `codec:"job"`
	ID      uint64 `codec:"id"`
	Name    string `codec:"name,omitempty"`
	Payload []byte `codec:"payload,omitempty"`
	State   state  `codec:"state,omitempty"`
	// Position, and then ID, orders pending tasks. A task keeps it while it runs.
	Position    uint64 `codec:"place"`
	Attempt     uint64 `codec:"attempt,omitempty"`
	Failures    uint32 `codec:"spent,omitempty"`
	MaxAttempts uint32 `codec:"allowed"`
	Worker             // of its last attempt
	Result      []byte `codec:"result,omitempty"`
	Message     string `codec:"message,omitempty"`

	// The rest is zero at format 1.
	StartedMs int64     `codec:"started_ms,omitempty"`
	EndedMs   int64     `codec:"ended_ms,omitempty"`
	Unstarted uint64    `codec:"unstarted,omitempty"`
	FailedOn  memberSet `codec:"failed_on,omitempty"`
	// Ahead says that the running attempt may not have started. NeverAhead says that a
	// worker was lost with such an attempt, so the task may be what killed it.
	Ahead      bool `codec:"ahead,omitempty"`
	NeverAhead bool `codec:"never_ahead,omitempty"`

	// These are nil below format 3.
	Needs      *api.Resources  `codec:"needs,omitempty"`
	ResultFile *api.ResultFile `codec:"result_file,omitempty"`
}

func (h head) reply(t *task) api.Task {
	t = h.view(t)
	reply := api.Task{
		Task: t.ID, Name: t.Name, State: stateNames[t.State], Attempt: t.Attempt,
		Member: t.Member, Payload: orEmpty(t.Payload), Message: t.Message, Unstarted: t.Unstarted,
		Needs: t.Needs, ResultFile: t.ResultFile,
	}
	if t.StartedMs != 0 {
		reply.Host, reply.StartedAt, reply.EndedAt = t.Host, record.Time(t.StartedMs), record.Time(t.EndedMs)
	}
	if t.State == done {
		reply.Result = orEmpty(t.Result)
	}
	return reply
}

func orEmpty(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// New returns a set in which every job's queue is empty.
func New() *Queues {
	return &Queues{
		heads: table.New(cmp.Compare, func(_ uint32, h head) int { return (2 + int(h.retry.waiting)) * rowCost }),
		tasks: table.NewPairs(func(_ table.Pair[bucket, uint64], t *task) int {
			bytes := taskCost + len(t.Name) + len(t.Payload) + len(t.Member) + len(t.Host) + len(t.Result) + len(t.Message) + len(t.FailedOn)
			if t.State == running {
				bytes += t.lossBytes()
			}
			if t.ResultFile != nil {
				bytes += 2*rowCost + len(t.ResultFile.Path)
			}
			return bytes
		}),
		byName:  table.NewPairs(table.Flat[table.Pair[bucket, string], uint64](rowCost)),
		workers: table.NewPairs(func(_ table.Pair[uint32, string], w knownWorker) int { return rowCost + len(w.Member) }),
		lined:   newLineIndex(),
		order:   newIndex(),
		held:    newIndex(),
	}
}

// BytesOf is a job's part of [Queues.Bytes].
func (qs *Queues) BytesOf(job uint32) int64 {
	bytes := qs.heads.BytesOf(job) + table.BytesUnder(qs.workers, job) +
		qs.lined.bytesOf(job) + qs.order.GroupBytes(indexKey{job: job}) + qs.held.GroupBytes(indexKey{job: job})
	for _, s := range allStates {
		b := head{Job: job}.bucket(s)
		bytes += table.BytesUnder(qs.tasks, b) + table.BytesUnder(qs.byName, b)
	}
	return bytes
}

// Drop removes the queue of a job that is deleted.
func (qs *Queues) Drop(job uint32) {
	qs.heads.Delete(job)
	table.DeleteUnder(qs.workers, job)
	for _, s := range allStates {
		qs.dropBucket(head{Job: job}.bucket(s))
	}
	qs.lined.drop(job)
	qs.order.drop(job)
	qs.held.drop(job)
}

func (qs *Queues) head(job uint32) head {
	h, _ := qs.heads.Get(job)
	h.Job = job
	return h
}

// Get returns a task. The caller must not change its bytes.
func (qs *Queues) Get(job uint32, id uint64) (api.Task, error) {
	switch t := qs.find(job, id); {
	case t != nil:
		return qs.head(job).reply(t), nil
	case id < qs.head(job).NextTask:
		return api.Task{}, api.NotFound.Errorf("task %d of job %d was canceled or freed", id, job)
	}
	return api.Task{}, errNoTask(job, id)
}

func errNoTask(job uint32, id uint64) error {
	return api.NotFound.Errorf("job %d has no task %d; submit it first", job, id)
}

// List yields the tasks in a state, or all if that is empty, in order of ID,
// starting at from.
func (qs *Queues) List(job uint32, in api.TaskState, from uint64) (iter.Seq[api.Task], error) {
	h := qs.head(job)
	states := allStates
	if in != "" {
		s, err := stateNamed(in)
		if err != nil {
			return nil, err
		}
		states = h.seenAs(s)
	}
	return table.Map(qs.inStates(job, states, from), h.reply), nil
}

// Counts returns the counts of a job that has so many live members. It leaves out
// [Queues.Unrunnable], which takes longer.
func (qs *Queues) Counts(job, alive uint32) api.Queue {
	h := qs.head(job)
	if h.Canceled {
		h.counts[pending], h.counts[running], h.busy = h.counts[pending]+h.counts[running], 0, 0
	}
	return api.Queue{
		Pending: h.counts[pending], Running: h.counts[running], Done: h.counts[done], Dead: h.counts[dead],
		IdleWorkers: alive - min(alive, h.busy), BusyWorkers: h.busy, Draining: h.Draining, EmptySweep: h.EmptySweep,
	}
}

// LastMs returns the wall clock at the last change of a job's queue.
func (qs *Queues) LastMs(job uint32) int64 { return qs.head(job).LastMs }

// Claimable returns how many tasks claims could take now.
func (qs *Queues) Claimable(job uint32) uint64 {
	if h := qs.head(job); !h.Draining {
		return h.counts[pending]
	}
	return 0
}

// RetryBytes returns what a retry of a job's dead tasks would add: their places in the queue.
func (qs *Queues) RetryBytes(job uint32) int64 { return int64(qs.head(job).counts[dead]) * rowCost }

// IsNew reports whether submitting op would add a task.
func (qs *Queues) IsNew(op api.SubmitTasks) bool {
	return slices.ContainsFunc(op.Tasks, func(t api.NewTask) bool {
		_, known := qs.named(op.Job, t.Name)
		return !known
	})
}

func (qs *Queues) named(job uint32, name *string) (id uint64, ok bool) {
	if name == nil {
		return 0, false
	}
	h := qs.head(job)
	for _, s := range allStates {
		if id, ok = qs.byName.Get(table.PairOf(h.bucket(s), *name)); ok {
			break
		}
	}
	return id, ok
}
