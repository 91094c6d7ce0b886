package transport

import (
	"context"
	"encoding/base64"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/api"
)

const (
	claimOfA  = `{"member":"a","incarnation":1}`
	claimOfB  = `{"member":"b","incarnation":2}`
	claimLine = "POST /v1/jobs/0/tasks/claim?wait=10m"
	oneTask   = `{"tasks":[{"payload":"eA=="}]}`
)

func claimed(task int) string {
	return fmt.Sprintf(`{"tasks":[{"task":%d,"attempt":1,"payload":"eA=="}],"shutdown":false}`, task)
}

func TestBusyClaimIsOneRoundTrip(t *testing.T) {
	n := withJob(t, 0, "a")
	n.do("POST /v1/jobs/0/tasks", oneTask).ok()
	before := len(n.submitted())
	n.do(claimLine, claimOfA, "Idempotency-Key: k").is(claimed(0))
	if submits, syncs := len(n.submitted())-before, n.syncs.Load(); submits != 1 || syncs != 0 {
		t.Errorf("%d submits and %d syncs", submits, syncs)
	}

	n.do("POST /v1/jobs/0/tasks", oneTask).ok()
	n.do(claimLine, claimOfA, "Idempotency-Key: k").is(claimed(0))
	n.do("POST /v1/jobs/0/tasks/0/complete", `{"attempt":1}`).ok()
	n.do(claimLine, claimOfA, "Idempotency-Key: k").is(`{"tasks":[],"shutdown":false}`)
}

func TestEachTaskWakesTheWorkerThatWaitedLongest(t *testing.T) {
	n := withJob(t, 0, "a", "b")
	workers := []<-chan reply{n.waiting(claimLine, claimOfB), n.waiting(claimLine, claimOfA), n.waiting(claimLine, claimOfB)}
	before := len(n.submitted())
	for task := range 2 {
		n.do("POST /v1/jobs/0/tasks", oneTask).ok()
		(<-workers[task]).is(claimed(task))
	}
	n.do("POST /v1/jobs/0/queue/drain", "").ok()
	(<-workers[2]).is(`{"tasks":[],"shutdown":true}`)
	if submits := len(n.submitted()) - before; submits != 5 {
		t.Errorf("%d submits, want two tasks, two claims and a drain", submits)
	}
}

func TestClaimThatLostTheRaceWaitsOn(t *testing.T) {
	n := withJob(t, 0, "a", "b")
	a := n.waiting(claimLine, claimOfA, "Idempotency-Key: k")
	var submits atomic.Int64
	n.onSubmit.Store(hook(func(context.Context) error {
		if submits.Add(1) == 2 { // a's, which b's overtakes
			n.do(claimLine, claimOfB).is(claimed(0))
		}
		return nil
	}))
	asleep := n.sleeps.Load()
	n.do("POST /v1/jobs/0/tasks", oneTask).ok()
	n.until("a's next sleep", func() bool { return n.sleeps.Load() > asleep })
	n.do("POST /v1/jobs/0/tasks", oneTask).ok()
	(<-a).is(claimed(1))
}

func TestClaimsThatEndWithNothing(t *testing.T) {
	n := withJob(t, 0, "a", "b")
	n.do("POST /v1/jobs/0/tasks/claim?wait=1ms", claimOfA).is(`{"tasks":[],"shutdown":false}`)

	a := n.waiting(claimLine, claimOfA)
	n.do("DELETE /v1/jobs/0/members/a", "").ok()
	(<-a).fails(api.Fenced, "unregistered")
	n.untilWaiters(0)

	conn := n.dial(fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", claimLine, len(claimOfB), claimOfB))
	n.untilWaiters(1)
	conn.Close()
	n.untilWaiters(0)
	n.do("POST /v1/jobs/0/tasks", oneTask).ok()
	n.do(claimLine, claimOfB).is(claimed(0))

	close(n.cutOff)
	n.do(claimLine, claimOfB).fails(api.Unavailable, "quorum") // nothing was applied
}

func TestWaitsForATaskAndForTheQueue(t *testing.T) {
	n := withJob(t, 0, "a")
	n.do("POST /v1/jobs/0/tasks", `{"tasks":[{"payload":"eA=="},{"payload":""}]}`).ok()
	first, second := n.waiting("GET /v1/jobs/0/tasks/0?wait=10m", ""), n.waiting("GET /v1/jobs/0/tasks/1?wait=10m", "")
	queue := n.waiting("GET /v1/jobs/0/queue?wait=10m", "")
	n.do(claimLine, claimOfA).is(claimed(0))
	n.do("POST /v1/jobs/0/tasks/0/complete", `{"attempt":1}`).ok()
	(<-first).holds(`"state":"done"`, `"result":""`)
	n.do("DELETE /v1/jobs/0/tasks/1", "").ok()
	(<-second).fails(api.NotFound, "")
	(<-queue).holds(`"pending":0,"running":0,"done":1`)
}

func TestAWaitForTheQueueCanOutlastAnEmptyOne(t *testing.T) {
	n := withJob(t, 0, "a")
	queue := n.waiting("GET /v1/jobs/0/queue?after=0&wait=10m", "")
	n.do("POST /v1/jobs/0/tasks", `{"tasks":[{"payload":"eA=="}]}`).ok()
	n.do(claimLine, claimOfA).is(claimed(0))
	n.do("POST /v1/jobs/0/tasks/0/complete", `{"attempt":1}`).ok()
	(<-queue).holds(`"pending":0,"running":0,"done":1`)
}

func TestLargeRepliesCountAgainstTheQuota(t *testing.T) {
	n := withJob(t, 0, "a")
	payload := base64.StdEncoding.EncodeToString(make([]byte, api.MaxValueBytes))
	n.do("POST /v1/jobs/0/tasks", `{"tasks":[{"payload":"`+payload+`"}]}`).ok()
	n.do("PUT /v1/meta/k", payload[:api.MaxValueBytes]).ok()
	n.until("no bytes held", func() bool { return n.server.bodyBytes.used.Load() == 0 })

	held := n.server.bodyBytes
	held.takeFrom(&held.common, holder{}, maxBodyBytesHeld, maxBodyBytesHeld, false)
	n.do("GET /v1/meta/k", "").fails(api.Overloaded, "bytes")
	n.do("GET /v1/jobs/0/tasks/0", "").fails(api.Overloaded, "bytes")
	n.do(claimLine, claimOfA, "Idempotency-Key: k").fails(api.OutcomeUnknown, "bytes")
	held.release(holder{}, maxBodyBytesHeld)
	n.do(claimLine, claimOfA, "Idempotency-Key: k").holds(`"attempt":1`, payload)
}

func TestAClosedJobKeepsItsDeadTasks(t *testing.T) {
	n := withJob(t, 0, "a")
	n.do("POST /v1/jobs/0/tasks", `{"tasks":[{"payload":"eA==","max_attempts":1}]}`).ok()
	n.do(claimLine, claimOfA).is(claimed(0))
	n.do("POST /v1/jobs/0/tasks/0/fail", `{"attempt":1}`).ok()
	n.do("POST /v1/jobs/0/abort", `{}`).ok()
	n.do("POST /v1/jobs/0/tasks/retry", "").fails(api.Conflict, "no task of it would run")
	n.do("GET /v1/jobs/0/queue", "").holds(`"pending":0`, `"dead":1`)
}

func TestFailedTaskIsLeftToOtherWorkers(t *testing.T) {
	skipping := func(member string, incarnation int) string {
		return fmt.Sprintf(`{"member":%q,"incarnation":%d,"skip_failed":true}`, member, incarnation)
	}
	const claimNow, nothing = "POST /v1/jobs/0/tasks/claim", `{"tasks":[],"shutdown":false}`
	a, b, c := skipping("a", 1), skipping("b", 2), skipping("c", 3)
	n := withJob(t, 0, "a", "b", "c", "onlooker")
	n.do("POST /v1/cluster/upgrade", "").ok()
	n.do(claimNow, c).is(nothing)
	n.do("POST /v1/jobs/0/tasks", `{"tasks":[{"payload":"","max_attempts":9}]}`).ok()
	for i, worker := range []string{a, b} {
		n.do(claimNow, worker).holds(`"task":0`)
		n.do("POST /v1/jobs/0/tasks/0/fail", fmt.Sprintf(`{"attempt":%d}`, i+1)).ok()
		n.do(claimNow, worker).is(nothing)
	}

	waitingA := n.waiting(claimLine, a)
	n.do("POST /v1/jobs/0/tasks", oneTask).ok()
	(<-waitingA).is(claimed(1))

	waitingB := n.waiting(claimLine, b)
	n.do("DELETE /v1/jobs/0/members/c", "").ok()
	(<-waitingB).holds(`"task":0,"attempt":3`)
}
