package fsm

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/notify"
	"github.com/nsd/nsd/internal/state/queue"
)

func (t *tx) claimTasks(op api.ClaimTasks) (api.Claim, error) {
	if err := t.hear(op.Job, op.Member, op.Incarnation); err != nil {
		return api.Claim{}, err
	}
	member, err := t.Members.Get(op.Job, op.Member)
	if err != nil {
		return api.Claim{}, err
	}
	claim := t.EmptyClaim(op.Job)
	t.editQueue(op.Job, func(e *queue.Edit) {
		if op.Holding != nil && !t.command.Woken {
			e.Release(op.Incarnation, op.Holding)
		}
		grows := t.Tasks.Claimable(op.Job) > 0 || t.Tasks.Introduces(op)
		if t.Format() >= 2 && !claim.Shutdown && grows {
			claim.NoSpace = t.atQuota()
		}
		if !claim.Shutdown && claim.NoSpace == "" {
			claim.Tasks = e.Claim(queue.Worker{Member: op.Member, Host: member.Host, Incarnation: member.Incarnation}, op)
		}
	})
	// A retry of this claim may be waiting on another node, and must find its reply.
	t.note(len(claim.Tasks) > 0, notify.Member(op.Job, op.Member))
	return claim, nil
}

// withoutPayloads returns results as the retry table holds them.
func withoutPayloads(results []Result) []Result {
	results = slices.Clone(results)
	for i, r := range results {
		if claim, ok := r.Reply.(api.Claim); ok {
			claim.Tasks = slices.Clone(claim.Tasks)
			for j := range claim.Tasks {
				claim.Tasks[j].Payload = nil
			}
			results[i].Reply = claim
		}
	}
	return results
}

// refill gives replayed claims their payloads, and drops the attempts that have ended.
func (t *tx) refill(ops []api.Op, results []Result) {
	for i, r := range results {
		if first, ok := r.Reply.(api.Claim); ok {
			job := ops[i].(api.ClaimTasks).Job
			tasks := t.Tasks.StillRunning(job, first.Tasks)
			results[i].Reply = api.Claim{Tasks: tasks, Shutdown: len(tasks) == 0 && t.ShouldShutdown(job)}
		}
	}
}
