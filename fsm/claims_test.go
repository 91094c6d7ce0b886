package fsm

import (
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
	"github.com/nsd/nsd/internal/state/notify"
)

func TestAWokenClaimIsNoHeartbeatAndHandsNothingBack(t *testing.T) {
	n, who := newNode(t), membership.Ref{ID: "w", Incarnation: 1}
	claim := api.ClaimTasks{Member: "w", Incarnation: 1, Holding: []uint64{}}
	for _, op := range []api.Op{
		api.CreateJob{}, api.Register{ID: "w", IP: "10.0.0.1"}, api.SubmitTasks{Tasks: make([]api.NewTask, 2)},
		claim, state.Silence{Members: []state.Silent{{Who: who, ForMs: 100}}},
	} {
		equal(t, n.do(op).Err, nil)
	}
	twin, stop := n.Watch(notify.Member(0, "w"))
	defer stop()
	woken := Command{Ops: []api.Op{claim}, Woken: true}
	equal(t, woken.Heartbeats(), nil)
	equal(t, n.run(woken).Results[0].Reply.(api.Claim).Tasks[0].Task, 1)
	member, _ := n.live().Members.LiveMember(who)
	equal(t, member.SilentMs, 100)
	equal(t, n.live().Tasks.Counts(0, 1).Running, 2)
	select {
	case <-twin:
	default:
		t.Error("a retry of the claim would not wake")
	}
}
