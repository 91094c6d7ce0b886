package queue_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/queue"
	"github.com/nsd/nsd/internal/table/record"
)

// A server that has loaded a snapshot holds retried tasks in another way than one that has not.
func TestARetryIsTheSameAfterASnapshot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kept, reloaded := queue.New(), queue.New()
		both := func(change func(*queue.Edit) any) {
			equal(t, change(kept.Edit(job, 3, 1)), change(reloaded.Edit(job, 3, 1)))
		}
		claim := func(most uint32, end func(*queue.Edit, api.Attempt)) {
			op := claimOf(job, 1, most)
			op.Capacity = &api.Resources{CPUs: 100}
			both(func(e *queue.Edit) any {
				attempts := e.Claim(worker(1), op)
				for _, a := range attempts {
					end(e, a)
				}
				return attempts
			})
		}
		aCount, anID := rapid.Uint32Range(1, 5), rapid.Uint64Range(0, 8)
		submit := func(t *rapid.T) {
			task := api.NewTask{Name: new(fmt.Sprint(anID.Draw(t, "name"))), MaxAttempts: new(uint32(1))}
			if anID.Draw(t, "needs") == 8 {
				task.Needs = &api.Resources{CPUs: 2}
			}
			both(func(e *queue.Edit) any { return e.Submit([]api.NewTask{task, {MaxAttempts: task.MaxAttempts}}) })
		}
		submit(t)
		t.Repeat(map[string]func(*rapid.T){
			"submit": submit,
			"fail": func(t *rapid.T) {
				claim(aCount.Draw(t, "max"), func(e *queue.Edit, a api.Attempt) { _, _ = e.Fail(api.FailTask{Task: a.Task, Attempt: a.Attempt}) })
			},
			"claim":   func(t *rapid.T) { claim(aCount.Draw(t, "max"), func(*queue.Edit, api.Attempt) {}) },
			"release": func(*rapid.T) { both(func(e *queue.Edit) any { e.Release(1, nil); return nil }) },
			"retry":   func(*rapid.T) { both(func(e *queue.Edit) any { return e.Retry() }) },
			"free":    func(*rapid.T) { both(func(e *queue.Edit) any { return fmt.Sprint(e.Free(api.Dead)) }) },
			"cancel": func(t *rapid.T) {
				id := anID.Draw(t, "task")
				both(func(e *queue.Edit) any { return fmt.Sprint(e.Cancel(id, "")) })
			},
			"": func(t *rapid.T) {
				snapshot := saved(t, reloaded)
				reloaded = queue.New()
				r := record.NewReader(bytes.NewReader(snapshot))
				r.Load(reloaded.Load)
				equal(t, r.Close(), nil)
				equal(t, saved(t, kept), snapshot)
				equal(t, kept.Bytes(), reloaded.Bytes())
			},
		})
	})
}

func TestARetryVisitsNoTask(t *testing.T) {
	qs := queue.New()
	e := qs.Edit(job, 3, 1)
	e.Submit(slices.Repeat([]api.NewTask{{MaxAttempts: new(uint32(1))}}, api.MaxBatch))
	for range 3 {
		equal(t, len(e.Claim(worker(1), claimOf(job, 1, api.MaxBatch))), api.MaxBatch)
		e.FailHeld(1)
		if allocs := testing.AllocsPerRun(1, func() { qs.Clone().Edit(job, 3, 1).Retry() }); allocs > api.MaxBatch/10 {
			t.Errorf("it made %v allocations", allocs)
		}
		equal(t, e.Retry(), api.Retried{Retried: api.MaxBatch})
	}
}
