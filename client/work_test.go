package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// newQueue makes job 0, with tasks that have one attempt each.
func newQueue(t *testing.T, c *client.Client, payloads ...string) {
	call(c.CreateJob(t.Context(), api.CreateJob{TTLMs: new(int64(4000))})).must(t)
	if payloads != nil { // or it would be an empty sweep
		submit(t, c, payloads...)
	}
}

func submit(t *testing.T, c *client.Client, payloads ...string) {
	var tasks []api.NewTask
	for _, payload := range payloads {
		tasks = append(tasks, api.NewTask{Payload: []byte(payload), MaxAttempts: new(uint32(1))})
	}
	call(c.Submit(t.Context(), 0, tasks)).must(t)
}

func startWork(ctx context.Context, c *client.Client, cfg client.WorkConfig, run client.WorkFunc) (wait func() error) {
	ended := later(func() (int, error) { return 0, c.Work(ctx, cfg, run) })
	return func() error { return ended().err }
}

func echo(_ context.Context, _ int, a api.Attempt) ([]byte, error) { return a.Payload, nil }

// A gate is a task that says when it has begun, and ends when it is told to.
type gate struct{ begun, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 10), make(chan struct{})} }

func (g gate) run(ctx context.Context, _ int, _ api.Attempt) ([]byte, error) {
	g.begun <- struct{}{}
	select {
	case <-g.open:
		return nil, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func TestSubmitSplitsByCountAndBytes(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newQueue(t, c)
	tasks := slices.Repeat([]api.NewTask{{Payload: make([]byte, api.MaxValueBytes)}}, 4)
	tasks = append(tasks, make([]api.NewTask, 2*api.MaxBatch)...)
	for i := range 600 {
		tasks = append(tasks, api.NewTask{Name: new(fmt.Sprint(i, strings.Repeat(`"`, 1000)))})
	}
	_, err := c.Submit(ctx, 0, append(tasks, api.NewTask{Name: new("")}))
	same(t, strings.Contains(fmt.Sprint(err), "tasks[2604].name"), true)

	ids := call(c.Submit(ctx, 0, tasks)).must(t)
	same(t, len(ids), len(tasks))
	for i, id := range ids {
		same(t, id, uint64(i))
	}
}

func TestTasksByHand(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newQueue(t, c, "a", "b", "c")
	m := call(c.Join(ctx, api.Register{ID: "m"})).must(t).Member()
	claim := api.ClaimTasks{Member: m.ID, Incarnation: m.Incarnation, Max: new(uint32(3))}
	got := call(c.Claim(ctx, claim)).must(t).Tasks
	done := later(func() (api.Task, error) { return c.Task(ctx, 0, 0, client.Wait(long)) })
	call(c.Complete(ctx, 0, got[0], []byte("r"))).must(t)
	same(t, string(done().must(t).Result), "r")
	same(t, call(c.Fail(ctx, 0, got[1], "no")).must(t).State, api.Dead)
	same(t, call(c.Reject(ctx, 0, got[2])).must(t).State, api.Pending)
	call(c.Complete(ctx, 0, got[2], nil)).fails(t, api.Fenced)
	same(t, len(all(c.Tasks(ctx, 0, api.Dead)).must(t)), 1)
	call(c.RetryTasks(ctx, 0)).is(t, 1)
	call(c.CancelTask(ctx, 0, 2)).is(t, true)
	call(c.DeleteTasks(ctx, 0, api.Done)).is(t, 1)
	same(t, call(c.Drain(ctx, 0)).must(t).Draining, true)
	same(t, call(c.Claim(ctx, claim)).must(t).Shutdown, true)
	call(c.Resume(ctx, 0)).is(t, api.Queue{Pending: 1, IdleWorkers: 1})
}

func TestWorkFailsWhatGoesWrong(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newQueue(t, c, "error", "panic", "large")
	err := c.Work(ctx, client.WorkConfig{UntilEmpty: true}, func(_ context.Context, _ int, a api.Attempt) ([]byte, error) {
		switch string(a.Payload) {
		case "error":
			return nil, errors.New("bad byte \xff" + strings.Repeat("é", api.MaxMessageBytes))
		case "panic":
			panic("oh no")
		}
		return make([]byte, api.MaxValueBytes+1), nil
	})
	same(t, err, nil)
	dead := all(c.Tasks(ctx, 0, api.Dead)).must(t)
	for i, want := range []string{"bad byte", "panic: oh no", "the result has 262145 bytes"} {
		same(t, strings.Contains(dead[i].Message, want), true)
	}
}

func TestUntilEmptyWaitsForTheFirstTask(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newQueue(t, c)
	cfg := client.WorkConfig{UntilEmpty: true}
	one, other := startWork(ctx, c, cfg, echo), startWork(ctx, c, cfg, echo)
	until(t, func() bool { return call(c.Queue(ctx, 0)).must(t).IdleWorkers == 2 })
	submit(t, c, "only one gets this")
	same(t, errors.Join(one(), other()), nil)
	call(c.Queue(ctx, 0)).is(t, api.Queue{Done: 1})
}

func TestATaskLastsAsLongAsItsWorkerMeasured(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newQueue(t, c, "a")
	err := c.WorkPlaced(ctx, client.WorkConfig{UntilEmpty: true}, func(context.Context, client.Placement, api.Attempt) (client.Outcome, error) {
		return client.Outcome{Took: time.Hour}, nil
	})
	same(t, err, nil)
	task := call(c.Task(ctx, 0, 0)).must(t)
	same(t, task.EndedAt.Sub(task.StartedAt), time.Hour)
}

func TestWorkLetsRunningTasksFinish(t *testing.T) {
	for _, how := range []string{"finish", "drain"} {
		t.Run(how, func(t *testing.T) {
			c, ctx := newClient(t), t.Context()
			newQueue(t, c, "a", "b")
			g, finish := newGate(), make(chan struct{})
			wait := startWork(ctx, c, client.WorkConfig{Finish: finish}, g.run)
			<-g.begun
			if how == "drain" {
				call(c.Drain(ctx, 0)).must(t)
			} else {
				close(finish)
			}
			close(g.open)
			same(t, wait(), nil)
			call(c.Queue(ctx, 0)).is(t, api.Queue{Pending: 1, Done: 1, Draining: how == "drain"})
		})
	}
}

func TestCanceledWorkHandsTasksBack(t *testing.T) {
	c := newClient(t)
	newQueue(t, c, "a", "b")
	ctx, cancel := context.WithCancel(t.Context())
	g := newGate()
	wait := startWork(ctx, c, client.WorkConfig{Slots: 3}, g.run)
	<-g.begun
	<-g.begun
	cancel()
	same(t, wait(), context.Canceled)
	call(c.Queue(t.Context(), 0)).is(t, api.Queue{Pending: 2})
}

func TestACancelEndsTheContextOfThatTaskAlone(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newQueue(t, c, "a", "b")
	g := newGate()
	wait := startWork(ctx, c, client.WorkConfig{Slots: 2, UntilEmpty: true}, g.run)
	<-g.begun
	<-g.begun
	submit(t, c, "c")
	call(c.CancelTask(ctx, 0, 0)).is(t, true)
	until(t, func() bool { return len(g.begun) > 0 }) // c has the slot of a
	close(g.open)
	same(t, wait(), nil)
	call(c.Queue(ctx, 0)).is(t, api.Queue{Done: 2})
}

func TestARankedWorkerFinishesItsJobOnlyWithTheQueue(t *testing.T) {
	for want, payloads := range map[api.JobState][]string{api.Finished: {"a"}, api.Degraded: {"a", "left over"}} {
		t.Run(string(want), func(t *testing.T) {
			c, ctx := newClient(t), t.Context()
			call(c.CreateJob(ctx, api.CreateJob{Roles: map[string]api.Role{"worker": {Min: 1}}})).must(t)
			submit(t, c, payloads...)
			finish := make(chan struct{})
			err := c.Work(ctx, client.WorkConfig{Finish: finish}, func(context.Context, int, api.Attempt) ([]byte, error) {
				close(finish)
				return nil, nil
			})
			same(t, err, nil)
			same(t, call(c.Job(ctx, 0)).must(t).State, want)
		})
	}
}

func TestAFencedWorkerStartsAgain(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newQueue(t, c, "a")
	g, fenced := newGate(), make(chan error, 2)
	wait := startWork(ctx, c, client.WorkConfig{ID: "w", OnFenced: func(err error) { fenced <- err }}, g.run)
	<-g.begun
	call(c.Unregister(ctx, api.Unregister{ID: "w"})).must(t)
	call(0, <-fenced).fails(t, api.Fenced)
	<-g.begun
	same(t, call(c.Task(ctx, 0, 0)).must(t).Attempt, 2)

	// It does not fight another process for its ID.
	call(c.Join(ctx, api.Register{ID: "w", Replace: true})).must(t)
	call(0, wait()).fails(t, api.Conflict)
}

func TestWorkersOutliveTheLeader(t *testing.T) {
	t.Parallel()
	const tasks, slots = 300, 4
	servers, c := startCluster(t)
	ctx := t.Context()
	var payloads []string
	for i := range tasks {
		payloads = append(payloads, fmt.Sprint(i))
	}
	newQueue(t, c, payloads...)
	leader := servers[call(c.Health(ctx)).must(t).Leader]
	var runs atomic.Int32
	var waits []func() error
	for range 3 {
		var busy [slots]atomic.Bool
		cfg := client.WorkConfig{Slots: slots, UntilEmpty: true}
		waits = append(waits, startWork(ctx, c, cfg, func(_ context.Context, slot int, a api.Attempt) ([]byte, error) {
			same(t, busy[slot].Swap(true), false)
			defer busy[slot].Store(false)
			if runs.Add(1) == tasks/3 {
				leader.Close()
			}
			return a.Payload, nil
		}))
	}
	for _, wait := range waits {
		same(t, wait(), nil)
	}
	var results []string
	for _, task := range all(c.Tasks(ctx, 0, "")).must(t) {
		results = append(results, string(task.Result))
	}
	same(t, results, payloads)
	same(t, runs.Load(), tasks)
}
