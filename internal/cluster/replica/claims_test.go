package replica

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestClaimsThatLoseARaceStayOutOfTheLog(t *testing.T) {
	c := found(t, 3, calm)
	leader, _ := c.roles()
	do := func(n *node, op api.Op) any {
		reply, err := n.do(op)
		if err != nil {
			t.Error(err)
		}
		return reply
	}
	const workers, rounds = 9, 20
	do(leader, api.CreateJob{TTLMs: new(int64(600_000))})
	for i := range workers {
		do(leader, api.Register{ID: fmt.Sprint(i), IP: "10.0.0.1"})
	}
	before := leader.machine.Index()
	var claimed atomic.Int64
	for range rounds {
		do(leader, api.SubmitTasks{Tasks: []api.NewTask{{}}})
		var racing sync.WaitGroup
		for i := range workers {
			racing.Go(func() {
				claim, _ := do(c.nodes[i%3], api.ClaimTasks{Member: fmt.Sprint(i), Incarnation: uint64(i + 1)}).(api.Claim)
				claimed.Add(int64(len(claim.Tasks)))
			})
		}
		racing.Wait()
	}
	if entries := leader.machine.Index() - before; claimed.Load() != rounds || entries != 2*rounds {
		t.Errorf("%d tasks gave %d attempts and %d entries", rounds, claimed.Load(), entries)
	}
	_, err := leader.do(api.ClaimTasks{Member: "0", Incarnation: 2})
	wantCode(t, "a claim of another incarnation", err, api.Fenced)
}
