package api

import (
	"cmp"
	"time"
)

// The number of attempts that a task may spend.
const (
	DefaultAttempts = 3
	MaxAttempts     = 1_000_000
)

// A TaskState is where a task is in its life.
type TaskState string

// The states of a task.
const (
	Pending TaskState = "pending"
	Running TaskState = "running"
	Done    TaskState = "done"
	Dead    TaskState = "dead" // it has spent all its attempts
)

// A Task is one piece of work in a job's queue.
type Task struct {
	Task  uint64    `json:"task"`
	Name  string    `json:"name,omitzero"`
	State TaskState `json:"state"`
	// Attempt rises with every claim, and is the fencing token.
	Attempt uint64 `json:"attempt"`
	Member  string `json:"member,omitzero"` // who holds it, or held it last
	Payload []byte `json:"payload"`
	Result  []byte `json:"result,omitzero"`  // not nil once it is done
	Message string `json:"message,omitzero"` // why and where its last attempt failed

	Needs *Resources `json:"needs,omitzero"`
	// ResultFile, if set, holds the result, and Result only says so.
	ResultFile *ResultFile `json:"result_file,omitzero"`

	// Unstarted counts the attempts that were claimed ahead and then rejected.
	Unstarted uint64 `json:"unstarted,omitzero"`
	// These tell of its last attempt. It starts at its claim, and lasts as long as its
	// worker says or, failing that, until its report.
	Host      string    `json:"host,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// A NewTask is a task to be submitted.
type NewTask struct {
	Payload []byte `json:"payload" codec:"payload"`
	// Name, if a task in the queue has it, stands for that task.
	Name        *string `json:"name,omitzero"         codec:"name,omitempty"`
	MaxAttempts *uint32 `json:"max_attempts,omitzero" codec:"max_attempts,omitempty"`
	// Needs is what it takes of its worker. Without it, it has one slot, and one GPU if the worker has any.
	Needs *Resources `json:"needs,omitzero" codec:"needs,omitempty"`
}

// SubmitTasks adds tasks to a job's queue, all or none. An empty list marks an empty
// queue as a sweep of nothing. The reply is [TaskIDs].
type SubmitTasks struct {
	Job   uint32    `json:"job"   codec:"job" in:"path"`
	Tasks []NewTask `json:"tasks" codec:"tasks"`
}

// OpName implements [Op].
func (SubmitTasks) OpName() string { return "submit_tasks" }

// Validate implements [Op].
func (op SubmitTasks) Validate() error {
	switch {
	case op.Tasks == nil:
		return BadRequest.Errorf("tasks is missing; give a list of tasks")
	case len(op.Tasks) > MaxBatch:
		return TooLarge.Errorf("tasks has %d entries; the limit is %d", len(op.Tasks), MaxBatch)
	}
	return CheckTasks(op.Tasks)
}

// CheckTasks refuses the first task that is invalid, in a list of any length.
func CheckTasks(tasks []NewTask) error {
	for i, task := range tasks {
		err := AsError(cmp.Or(
			checkSize("payload", len(task.Payload), MaxValueBytes),
			checkOptionalName("name", task.Name),
			checkRange("max_attempts", task.MaxAttempts, 1, MaxAttempts),
			checkResources("needs", task.Needs),
		))
		if err != nil {
			return err.Code.Errorf("tasks[%d].%s", i, err.Message)
		}
	}
	return nil
}

// TaskIDs holds the IDs of tasks in the order in which they were submitted.
type TaskIDs struct {
	Tasks []uint64 `json:"tasks"`
}

// CancelTask removes a task, and fences its attempt. The reply is [Deleted].
type CancelTask struct {
	Job  uint32 `json:"job"  codec:"job"  in:"path"`
	Task uint64 `json:"task" codec:"task" in:"path"`
	// State, if set, spares a task that is in another.
	State TaskState `json:"state,omitzero" codec:"state,omitempty" in:"query"`
}

// OpName implements [Op].
func (CancelTask) OpName() string { return "cancel_task" }

// Validate implements [Op].
func (op CancelTask) Validate() error {
	switch op.State {
	case "", Pending, Running, Done, Dead:
		return nil
	}
	return BadRequest.Errorf("state is %.100q; give pending, running, done or dead", op.State)
}

// DeleteTasks frees the tasks that are done, or dead. The reply is [Deleted].
type DeleteTasks struct {
	Job   uint32    `json:"job"   codec:"job"   in:"path"`
	State TaskState `json:"state" codec:"state" in:"query"`
}

// OpName implements [Op].
func (DeleteTasks) OpName() string { return "delete_tasks" }

// Validate implements [Op].
func (op DeleteTasks) Validate() error {
	if op.State != Done && op.State != Dead {
		return BadRequest.Errorf("state is %.100q; give done or dead", op.State)
	}
	return nil
}

// RetryTasks makes dead tasks pending, with a fresh allowance. The reply is [Retried].
type RetryTasks struct {
	Job uint32 `json:"job" codec:"job" in:"path"`
}

// OpName implements [Op].
func (RetryTasks) OpName() string { return "retry_tasks" }

// Validate implements [Op].
func (RetryTasks) Validate() error { return nil }

// RetryTask is [RetryTasks] for one task, if that is dead.
type RetryTask struct {
	Job  uint32 `json:"job"  codec:"job"  in:"path"`
	Task uint64 `json:"task" codec:"task" in:"path"`
}

// OpName implements [Op].
func (RetryTask) OpName() string { return "retry_task" }

// Validate implements [Op].
func (RetryTask) Validate() error { return nil }

// Retried says how many tasks were revived.
type Retried struct {
	Retried uint64 `json:"retried"`
}

// A Queue is the counts of a job's tasks and workers.
type Queue struct {
	Pending     uint64 `json:"pending"`
	Running     uint64 `json:"running"`
	Done        uint64 `json:"done"`
	Dead        uint64 `json:"dead"`
	IdleWorkers uint32 `json:"idle_workers"`
	BusyWorkers uint32 `json:"busy_workers"`
	Draining    bool   `json:"draining"`
	// Unrunnable, if set, tells of some of the pending tasks.
	Unrunnable *Unrunnable `json:"unrunnable,omitzero" codec:"unrunnable,omitempty"`
	// EmptySweep says that the last submit had no task, and found none.
	EmptySweep bool `json:"empty_sweep,omitzero" codec:"empty_sweep,omitempty"`
}

// Settled reports whether no task is running, and none is pending that a worker could run.
func (q Queue) Settled() bool {
	return q.Running == 0 && (q.Pending == 0 || q.Unrunnable != nil && q.Unrunnable.Tasks >= q.Pending)
}

// Begun reports whether the queue has tasks, or is an empty sweep.
func (q Queue) Begun() bool { return q.Pending+q.Running+q.Done+q.Dead > 0 || q.EmptySweep }

// DrainQueue lets running tasks finish and tells the workers to stop. The reply
// is the [Queue].
type DrainQueue struct {
	Job uint32 `json:"job" codec:"job" in:"path"`
}

// OpName implements [Op].
func (DrainQueue) OpName() string { return "drain_queue" }

// Validate implements [Op].
func (DrainQueue) Validate() error { return nil }

// ResumeQueue ends a drain. The reply is the [Queue].
type ResumeQueue DrainQueue

// OpName implements [Op].
func (ResumeQueue) OpName() string { return "resume_queue" }

// Validate implements [Op].
func (ResumeQueue) Validate() error { return nil }
