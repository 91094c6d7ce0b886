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
			if len(claim.Tasks) == 0 {
				_, claim.NoRoom = t.Tasks.HasTaskFor(op)
			}
		}
	})
	// A retry of this claim may be waiting on another node, and must find its reply.
	t.note(len(claim.Tasks) > 0, notify.Member(op.Job, op.Member))
	return claim, nil
}

func givesCapacity(op api.ClaimTasks) bool { return op.Capacity != nil }

func hasNoTasks(claim api.Claim) bool { return len(claim.Tasks) == 0 }

func withoutPayloads(claim api.Claim) api.Claim {
	claim.Tasks = slices.Clone(claim.Tasks)
	for i := range claim.Tasks {
		claim.Tasks[i].Payload = nil
	}
	return claim
}

// refill gives a replayed claim its payloads, and drops the attempts that have ended.
func (t *tx) refill(op api.ClaimTasks, first api.Claim) api.Claim {
	tasks := t.Tasks.StillRunning(op.Job, first.Tasks)
	return api.Claim{Tasks: tasks, Shutdown: len(tasks) == 0 && t.ShouldShutdown(op.Job)}
}
