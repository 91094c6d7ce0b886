package client

import (
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/nsd/nsd/api"
)

// The most JSON that a submit has around its tasks, and each around its payload
// and name.
const (
	submitFrame = len(`{"op":"submit_tasks","job":4294967295,"tasks":[]},`)
	taskFrame   = len(`{"payload":"","name":"","max_attempts":4294967295,"needs":{"gpus":1048576,"cpus":1048576}},`)
)

// Submit adds any number of tasks to a job's queue, and returns their IDs in
// order. If one is invalid, it sends none. After any other error it returns the
// IDs so far and, if that is [api.OutcomeUnknown], some more tasks may have been
// added. Tasks that have names are safe to send again.
//
// No tasks at all make an empty queue a sweep of nothing; see [WorkConfig.UntilEmpty].
func (c *Client) Submit(ctx context.Context, job uint32, tasks []api.NewTask) ([]uint64, error) {
	if err := api.CheckTasks(tasks); err != nil {
		return nil, err
	}
	ids := make([]uint64, 0, len(tasks))
	if len(tasks) == 0 {
		_, err := write[api.TaskIDs](ctx, c, api.SubmitTasks{Job: job, Tasks: []api.NewTask{}})
		return ids, err
	}
	for len(tasks) > 0 {
		n := fitting(tasks)
		reply, err := write[api.TaskIDs](ctx, c, api.SubmitTasks{Job: job, Tasks: tasks[:n]})
		if err != nil {
			return ids, err
		}
		ids, tasks = append(ids, reply.Tasks...), tasks[n:]
	}
	return ids, nil
}

// fitting returns how many of the tasks, which are valid, fit in one request.
func fitting(tasks []api.NewTask) int {
	room := maxOpsBytes - submitFrame
	for i, task := range tasks {
		room -= taskFrame + base64.StdEncoding.EncodedLen(len(task.Payload))
		if task.Name != nil {
			room -= 2 * len(*task.Name) // should it be all quotes
		}
		if room < 0 || i == api.MaxBatch {
			return i
		}
	}
	return len(tasks)
}

// Claim takes pending tasks for a live member. With [Wait] it waits for some, but
// may return early with none. Most programs want [Client.Work].
func (c *Client) Claim(ctx context.Context, op api.ClaimTasks, opts ...Option) (api.Claim, error) {
	return writeAlone[api.Claim](ctx, c, op, route{http.MethodPost, jobPath(op.Job, "tasks", "claim"), []string{"job"}}, opts)
}

// Complete records the result of an attempt. Like Fail and Reject, it is
// [api.Fenced] if that is not the task's running attempt.
func (c *Client) Complete(ctx context.Context, job uint32, a api.Attempt, result []byte) (api.TaskStatus, error) {
	return write[api.TaskStatus](ctx, c, api.CompleteTask{Job: job, Task: a.Task, Attempt: a.Attempt, Result: result})
}

// Fail spends an attempt. The task is dead if that was its last.
func (c *Client) Fail(ctx context.Context, job uint32, a api.Attempt, message string) (api.TaskStatus, error) {
	return write[api.TaskStatus](ctx, c, api.FailTask{Job: job, Task: a.Task, Attempt: a.Attempt, Message: message})
}

// Reject sends an attempt's task to the back of the queue, with nothing spent.
func (c *Client) Reject(ctx context.Context, job uint32, a api.Attempt) (api.TaskStatus, error) {
	return write[api.TaskStatus](ctx, c, api.RejectTask{Job: job, Task: a.Task, Attempt: a.Attempt})
}

// Task returns a task, or [api.NotFound]. With [Wait] it waits until the task is
// done or dead.
func (c *Client) Task(ctx context.Context, job uint32, task uint64, opts ...Option) (api.Task, error) {
	return get[api.Task](ctx, c, jobPath(job, "tasks", fmt.Sprint(task)), nil, opts)
}

// Tasks lists a job's tasks in a state, or all if state is empty, in order.
func (c *Client) Tasks(ctx context.Context, job uint32, state api.TaskState, opts ...Option) iter.Seq2[api.Task, error] {
	query := url.Values{}
	if state != "" {
		query.Set("state", string(state))
	}
	return list[api.Task](ctx, c, jobPath(job, "tasks"), query, opts)
}

// CancelTask removes a task and fences its attempt. It reports whether the task
// was still there.
func (c *Client) CancelTask(ctx context.Context, job uint32, task uint64) (existed bool, err error) {
	reply, err := write[api.Deleted](ctx, c, api.CancelTask{Job: job, Task: task})
	return reply.Deleted > 0, err
}

// CancelEach is [Client.CancelTask] for many tasks. It reports of each whether it was removed,
// up to the first failure. If state is not empty, it spares those in another.
func (c *Client) CancelEach(ctx context.Context, job uint32, tasks []uint64, state api.TaskState) ([]bool, error) {
	return writeEach(ctx, c, tasks,
		func(task uint64) api.Op { return api.CancelTask{Job: job, Task: task, State: state} },
		func(reply api.Deleted) bool { return reply.Deleted > 0 })
}

// DeleteTasks frees the tasks that are [api.Done], or [api.Dead], and returns
// their number.
func (c *Client) DeleteTasks(ctx context.Context, job uint32, state api.TaskState) (deleted uint64, err error) {
	reply, err := write[api.Deleted](ctx, c, api.DeleteTasks{Job: job, State: state})
	return reply.Deleted, err
}

// RetryTasks makes dead tasks pending, with a fresh allowance, and returns their number.
func (c *Client) RetryTasks(ctx context.Context, job uint32) (retried uint64, err error) {
	reply, err := write[api.Retried](ctx, c, api.RetryTasks{Job: job})
	return reply.Retried, err
}

// RetryEach is [Client.RetryTasks] for the given tasks. It reports of
// each whether it was dead, up to the first failure.
func (c *Client) RetryEach(ctx context.Context, job uint32, tasks []uint64) ([]bool, error) {
	return writeEach(ctx, c, tasks,
		func(task uint64) api.Op { return api.RetryTask{Job: job, Task: task} },
		func(reply api.Retried) bool { return reply.Retried > 0 })
}

// Queue returns the counts of a job's tasks and workers. With [Wait] it waits
// until it is [api.Queue.Settled] and, with [After], more than n have ended.
func (c *Client) Queue(ctx context.Context, job uint32, opts ...Option) (api.Queue, error) {
	return get[api.Queue](ctx, c, jobPath(job, "queue"), nil, opts)
}

// Drain lets a job's running tasks finish, and then tells its workers to exit.
func (c *Client) Drain(ctx context.Context, job uint32) (api.Queue, error) {
	return write[api.Queue](ctx, c, api.DrainQueue{Job: job})
}

// Resume ends a drain.
func (c *Client) Resume(ctx context.Context, job uint32) (api.Queue, error) {
	return write[api.Queue](ctx, c, api.ResumeQueue{Job: job})
}
