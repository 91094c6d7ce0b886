package fsm

import (
	"slices"
	"testing"

	"github.com/nsd/nsd/api"
)

func (n node) prune(op api.PruneJobs, olderThanMs int64) (jobs []uint32) {
	for op.OlderThanMs = &olderThanMs; ; {
		part := n.at(1, op).(api.Pruned)
		if jobs, op.From = append(jobs, part.Jobs...), part.Next; op.From == nil {
			return jobs
		}
	}
}

func visit(job uint32) []api.Op {
	return []api.Op{api.Register{Job: job, ID: "a"}, api.Unregister{Job: job, ID: "a"}}
}

func TestPrune(t *testing.T) {
	const (
		bareID uint32 = iota
		abortedID
		live
		left
		leftLately
		sweep
		refilledSweep
		unstartedSweep
		canceledSweep
		parent
		child
		parentOfID
		childID
	)
	n := historyNode(t)
	for job := range childID + 1 {
		parents := map[uint32]*uint32{child: new(parent), childID: new(parentOfID)}
		n.at(1, api.CreateJob{Parent: parents[job]})
	}
	submit := func(job uint32) api.Op { return api.SubmitTasks{Job: job, Tasks: []api.NewTask{{}}} }
	n.at(1, api.Abort{Job: abortedID}, api.Register{Job: live, ID: "a"}, submit(sweep), submit(unstartedSweep), submit(canceledSweep), api.CancelJob{Job: canceledSweep})
	for _, job := range []uint32{left, leftLately, sweep, refilledSweep, parent, child, parentOfID} {
		n.at(1, visit(job)...)
	}
	n.tick(1000)
	n.at(1, append(visit(leftLately), submit(refilledSweep))...)

	equal(t, n.prune(api.PruneJobs{}, 1001), nil)
	equal(t, n.at(1, api.PruneJobs{OlderThanMs: new(int64(1000)), DryRun: true}),
		any(api.Pruned{Jobs: []uint32{parentOfID, child, parent, left}, Parents: []uint32{parentOfID, parent}}))
	equal(t, n.prune(api.PruneJobs{}, 1000), []uint32{child, parent, left})
	equal(t, n.prune(api.PruneJobs{WithTasks: true}, 1000), []uint32{canceledSweep, sweep})
	equal(t, n.prune(api.PruneJobs{WithTasks: true}, 0), []uint32{refilledSweep, leftLately})
}

func TestAJobThatWasJustUsedIsNotIdle(t *testing.T) {
	named := api.SubmitTasks{Tasks: []api.NewTask{{Name: new("a"), MaxAttempts: new(uint32(1))}, {Name: new("b")}}}
	for _, op := range []api.Op{
		tasksOf(1), named, api.RetryTasks{}, api.RetryTask{}, api.ResumeQueue{},
		api.PutMeta{Job: job0, Key: "k"}, api.AddMeta{Job: job0, Key: "k"}, api.ReserveVpids{Count: 1},
	} {
		n := historyNode(t)
		n.at(1, api.CreateJob{}, named, api.Register{ID: "w"}, api.ClaimTasks{Member: "w", Incarnation: 1},
			api.FailTask{Attempt: 1}, api.Unregister{ID: "w"}) // which leaves a task pending
		n.tick(5000)
		n.at(1, op)
		equal(t, n.prune(api.PruneJobs{WithTasks: true}, 3000), nil)
		n.tick(3000)
		equal(t, n.prune(api.PruneJobs{WithTasks: true}, 3000), []uint32{0})
	}
}

func TestPruneDoesBoundedWorkInEachEntry(t *testing.T) {
	const jobs = 1000
	n := historyNode(t)
	empty := n.live().Jobs.Bytes()
	for job := range uint32(jobs) {
		n.at(1, append([]api.Op{api.CreateJob{}}, visit(job)...)...)
	}
	size := func() int { return len(slices.Collect(n.live().Jobs.List(0))) }
	op := api.PruneJobs{OlderThanMs: new(int64(0)), WithTasks: true}
	for left := size(); left > 0; {
		n.at(1, op, op, op, op)
		if freed := left - size(); freed == 0 || freed > maxPruneSteps/deleteSteps {
			t.Fatalf("one entry deleted %d jobs, of %d", freed, left)
		}
		left = size()
	}
	equal(t, n.live().Jobs.Bytes(), empty)
}
