package queue_test

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/queue"
	"github.com/nsd/nsd/internal/table/record"
)

// A machine is a worker that counts its GPUs and slots by itself.
type machine struct {
	gpus, slots uint32
	running     []runningTask
}

type runningTask struct {
	api.Attempt
	gpus, slots uint32
	until       int
}

func (m *machine) free() *api.Resources {
	free := api.Resources{GPUs: m.gpus, CPUs: m.slots}
	for _, r := range m.running {
		free.GPUs, free.CPUs = free.GPUs-r.gpus, free.CPUs-r.slots
	}
	return &free
}

func (m *machine) start(t *rapid.T, a api.Attempt, until int) {
	r := runningTask{a, min(m.gpus, 1), 1, until}
	if a.Needs != nil {
		r.gpus, r.slots = a.Needs.GPUs, max(a.Needs.CPUs, a.Needs.GPUs, 1)
	}
	if free := m.free(); r.gpus > free.GPUs || r.slots > free.CPUs {
		t.Fatalf("task %d needs %+v, and only %+v is free", a.Task, a.Needs, *free)
	}
	m.running = append(m.running, r)
}

// Small tasks come faster than they can run, and end at different times, so no worker is ever idle by chance.
func TestEveryTaskThatFitsRunsAmongSmallOnes(t *testing.T) {
	const longest = 4
	rapid.Check(t, func(t *rapid.T) {
		qs, machines := queue.New(), make([]machine, rapid.IntRange(1, 3).Draw(t, "workers"))
		for i := range machines {
			gpus := rapid.Uint32Range(0, 4).Draw(t, "gpus")
			machines[i] = machine{gpus: gpus, slots: rapid.Uint32Range(max(gpus, 1), 6).Draw(t, "slots")}
		}
		small := slices.Repeat([]api.NewTask{{}, {Needs: &api.Resources{CPUs: 1}}}, 3)
		aTask := rapid.Custom(func(t *rapid.T) api.NewTask {
			return api.NewTask{Needs: &api.Resources{GPUs: rapid.Uint32Range(0, 5).Draw(t, "gpus"), CPUs: rapid.Uint32Range(0, 7).Draw(t, "cpus")}}
		})
		awaited, tooLarge := map[uint64]bool{}, uint64(0)
		for _, task := range rapid.SliceOfN(aTask, 1, 5).Draw(t, "large tasks") {
			id := qs.Edit(job, 3, 1).Submit(append(small, task)).Tasks[len(small)]
			if slices.ContainsFunc(machines, func(m machine) bool { return task.Needs.GPUs <= m.gpus && task.Needs.CPUs <= m.slots }) {
				awaited[id] = true
			} else {
				tooLarge++
			}
		}

		// Each task before the last awaited one has a machine to itself at worst. One of them fails once.
		failing := rapid.Uint64Range(0, 20).Draw(t, "failing")
		for now := 0; len(awaited) > 0 || now == 0; now++ {
			if now > 1000 {
				t.Fatalf("the tasks %v never ran", awaited)
			}
			e := qs.Edit(job, 3, 1)
			e.Submit(small)
			for i := range machines {
				m, w := &machines[i], uint64(i+1)
				m.running = slices.DeleteFunc(m.running, func(r runningTask) bool {
					switch {
					case r.until > now:
						return false
					case r.Task == failing && r.Attempt.Attempt == 1 && now <= longest:
						_, _ = e.Fail(api.FailTask{Task: r.Task, Attempt: 1})
					default:
						_, _ = e.Complete(api.CompleteTask{Task: r.Task, Attempt: r.Attempt.Attempt})
						delete(awaited, r.Task)
					}
					return true
				})
				op := claimOf(job, w, api.MaxBatch)
				op.SkipFailed, op.Capacity, op.Free = true, &api.Resources{GPUs: m.gpus, CPUs: m.slots}, m.free()
				op.Free.GPUs = min(op.Free.GPUs, op.Free.CPUs) // each comes with a slot
				for _, a := range e.Claim(worker(w), op) {
					m.start(t, a, now+1+int(a.Task*7%longest))
				}
			}
		}

		loaded, r := queue.New(), record.NewReader(bytes.NewReader(saved(t, qs)))
		r.Load(loaded.Load)
		equal(t, r.Close(), nil)
		equal(t, loaded.Bytes(), qs.Bytes())
		equal(t, loaded.Unrunnable(job), qs.Unrunnable(job))
		if u := qs.Unrunnable(job); u != nil || tooLarge > 0 {
			equal(t, u.Tasks, tooLarge)
		}
		qs.Drop(job)
		equal(t, qs.Bytes(), queue.New().Bytes())
	})
}

func TestAFailedTaskWaitsOnlyForWorkersThatCanRunIt(t *testing.T) {
	qs := queue.New()
	e, large, small := qs.Edit(job, 3, 1), claimOf(job, 1, 1), claimOf(job, 2, 1)
	large.SkipFailed, large.Capacity, small.SkipFailed = true, &api.Resources{GPUs: 2}, true
	e.Submit([]api.NewTask{{Needs: &api.Resources{GPUs: 2}}})
	equal(t, e.Claim(worker(2), small), []api.Attempt{})
	equal(t, qs.Unrunnable(job).String(), "no live worker can run task 0 (it needs 2 GPUs and 2 slots)")
	equal(t, len(e.Claim(worker(1), large)), 1)
	_, _ = e.Fail(api.FailTask{Task: 0, Attempt: 1})
	equal(t, len(e.Claim(worker(1), large)), 1)
}

func TestAQueueHasOnlySoManySizes(t *testing.T) {
	qs, op := queue.New(), api.SubmitTasks{Job: job}
	for cpus := range uint32(api.MaxSizes + 1) {
		op.Tasks = []api.NewTask{{Needs: &api.Resources{CPUs: cpus}}} // 0 is 1
		equal(t, qs.CheckSizes(op), nil)
		qs.Edit(job, 3, 1).Submit(op.Tasks)
	}
	equal(t, qs.CheckSizes(op), nil)
	op.Tasks = []api.NewTask{{Needs: &api.Resources{GPUs: 1}}}
	refused(t, qs.CheckSizes(op), api.TooLarge)
}
