package queue_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/queue"
	"github.com/nsd/nsd/internal/table/record"
)

func equal[T any](t rapid.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func refused(t rapid.TB, err error, code api.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func worker(n uint64) queue.Worker {
	return queue.Worker{Member: fmt.Sprint("w", n), Host: fmt.Sprint("h", n), Incarnation: n}
}

func claimOf(job uint32, w uint64, most uint32) api.ClaimTasks {
	return api.ClaimTasks{Job: job, Member: worker(w).Member, Incarnation: w, Max: &most}
}

func fill(t rapid.TB, qs *queue.Queues, job uint32, n int, payload []byte) {
	equal(t, len(qs.Edit(job, 1, 0).Submit(slices.Repeat([]api.NewTask{{Payload: payload}}, n)).Tasks), n)
}

func saved(t rapid.TB, qs *queue.Queues) []byte {
	var buf bytes.Buffer
	w := record.NewWriter(&buf, record.Format)
	qs.Save(w.Put)
	equal(t, w.Close(), nil)
	return buf.Bytes()
}

func TestTaskThatKillsItsWorkersDies(t *testing.T) {
	qs := queue.New()
	fill(t, qs, job, 1, nil)
	e := qs.Edit(job, 1, 0)
	for w := range uint64(api.DefaultAttempts) {
		equal(t, len(e.Claim(worker(w+1), claimOf(job, w+1, 1))), 1)
		e.FailHeld(w + 1)
	}
	got, _ := qs.Get(job, 0)
	equal(t, got, api.Task{
		State: api.Dead, Attempt: 3, Member: "w3", Payload: []byte{},
		Message: "attempt 3 failed on member w3 (host h3): the member timed out or was replaced",
	})
}

func TestCancelAllStopsRunningTasksAndKeepsResults(t *testing.T) {
	qs := queue.New()
	fill(t, qs, job, 5, nil)
	e := qs.Edit(job, 3, 10)
	attempts := e.Claim(worker(1), claimOf(job, 1, 4))
	_, _ = e.Complete(api.CompleteTask{Task: 0, Attempt: 1, Result: []byte("kept")})
	_, _ = e.Reject(2, 1)
	qs.Edit(job, 3, 20).CancelAll()

	list := func(state api.TaskState) []api.Task {
		tasks, _ := qs.List(job, state, 0)
		return slices.Collect(tasks)
	}
	all := list("")
	equal(t, string(all[0].Result), "kept")
	equal(t, all[1], api.Task{
		Task: 1, State: api.Pending, Attempt: 1, Member: "w1", Payload: []byte{}, Message: "the job was canceled",
		Host: "h1", StartedAt: record.Time(10), EndedAt: record.Time(20),
	})
	_, err := qs.Edit(job, 1, 0).Complete(api.CompleteTask{Task: 1, Attempt: 1})
	refused(t, err, api.Fenced)
	for range 2 { // before and after the worker goes
		equal(t, list(""), all)
		equal(t, list(api.Pending), all[1:])
		equal(t, list(api.Running), nil)
		equal(t, qs.Counts(job, 1), api.Queue{Pending: 4, Done: 1, IdleWorkers: 1})
		equal(t, qs.StillRunning(job, attempts), []api.Attempt{})
		qs.Edit(job, 3, 30).FailHeld(1)
	}
}

func TestEmptyResultIsAResult(t *testing.T) {
	qs := queue.New()
	fill(t, qs, job, 1, nil)
	e := qs.Edit(job, 1, 0)
	e.Claim(worker(1), claimOf(job, 1, 1))
	_, err := e.Complete(api.CompleteTask{Task: 0, Attempt: 1})
	equal(t, err, nil)
	got, _ := qs.Get(job, 0)
	equal(t, got.Result, []byte{})
}

func TestUnknownTasksAndStatesAreRefused(t *testing.T) {
	qs := queue.New()
	_, err := qs.Edit(job, 1, 0).Complete(api.CompleteTask{Task: 0, Attempt: 1})
	refused(t, err, api.NotFound)
	_, err = qs.Get(job, 0)
	refused(t, err, api.NotFound)
	_, err = qs.List(job, "finished", 0)
	refused(t, err, api.BadRequest)
}

func TestClaimStopsAtFourMiBOfJSON(t *testing.T) {
	for _, size := range []int{3130, 196_600, api.MaxValueBytes} {
		qs := queue.New()
		qs.Skip(job, 1<<62) // for long numbers
		fill(t, qs, job, api.MaxBatch, make([]byte, size))
		qs.Skip(job, 1<<62)
		body, err := json.Marshal(api.Claim{Tasks: qs.Edit(job, 1, 0).Claim(worker(1), claimOf(job, 1, api.MaxBatch))})
		equal(t, err, nil)
		if len(body) > api.MaxPageBytes || len(body)+2*size < api.MaxPageBytes {
			t.Errorf("payloads of %d bytes make a claim of %d", size, len(body))
		}
	}
}

func TestSkipNeverWraps(t *testing.T) {
	qs := queue.New()
	for i := range uint64(2) {
		qs.Skip(job, math.MaxUint64)
		equal(t, qs.Edit(job, 1, 0).Submit([]api.NewTask{{}}).Tasks, []uint64{1<<62 + i})
	}
	qs.Skip(job, math.MaxUint64)
	equal(t, qs.Edit(job, 1, 0).Claim(worker(1), claimOf(job, 1, 1))[0].Attempt, 1<<62+1)
}

func TestAnAttemptLastsAsLongAsItsWorkerSays(t *testing.T) {
	for _, reportedAt := range []int64{1000 + 902_000, 1} { // the clock has stepped on, or back
		qs := queue.New()
		fill(t, qs, job, 2, nil)
		qs.Edit(job, 3, 1000).Claim(worker(1), claimOf(job, 1, 2))
		e := qs.Edit(job, 3, reportedAt)
		_, _ = e.Complete(api.CompleteTask{Task: 0, Attempt: 1, TookMs: new(int64(2000))})
		_, _ = e.Fail(api.FailTask{Task: 1, Attempt: 1, TookMs: new(int64(2000))})
		for id := range uint64(2) {
			got, _ := qs.Get(job, id)
			equal(t, got.EndedAt.Sub(got.StartedAt).Seconds(), 2)
		}
	}
}

// BenchmarkClaim claims from the front and rejects to the back, so that the queue keeps its
// length. With sizes, half of the tasks are too large for the worker, and stay at the front.
func BenchmarkClaim(b *testing.B) {
	for _, sized := range []bool{false, true} {
		for _, count := range []int{10_000, 1_000_000} {
			b.Run(fmt.Sprintf("sizes=%v/tasks=%d", sized, count), func(b *testing.B) {
				qs, w, op := queue.New(), worker(1), api.ClaimTasks{Job: job}
				tasks := slices.Repeat([]api.NewTask{{Payload: []byte("--seed 1")}}, count)
				if sized {
					op.Capacity = &api.Resources{GPUs: 4, CPUs: 4}
					for i := range tasks {
						tasks[i].Needs = &api.Resources{GPUs: uint32(1 + i%8)}
					}
				}
				qs.Edit(job, 3, 0).Submit(tasks)
				for b.Loop() {
					a := qs.Edit(job, 3, 0).Claim(w, op)[0]
					if _, err := qs.Edit(job, 3, 0).Reject(a.Task, a.Attempt); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
