package transport

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
)

// withJob starts a node whose job 0 needs so many ranks, or is a pool if that is 0.
// The members have incarnations from 1.
func withJob(t *testing.T, ranks int, members ...string) *node {
	t.Helper()
	n, body := start(t, setup{}), ""
	if ranks > 0 {
		body = fmt.Sprintf(`{"roles":{"w":{"min":%d}}}`, ranks)
	}
	n.do("POST /v1/jobs", body).ok()
	for _, id := range members {
		n.do("PUT /v1/jobs/0/members/"+id, "").ok()
	}
	return n
}

// waiting sends a request, and returns when it is waiting, after any that were.
func (n *node) waiting(line, body string, headers ...string) <-chan reply {
	n.t.Helper()
	before, asleep := n.server.waiters.Load(), n.sleeps.Load()
	done := n.begin(line, body, headers...)
	n.untilWaiters(before + 1)
	n.until("its sleep", func() bool { return n.sleeps.Load() > asleep })
	return done
}

const arrivalOfA = `{"member":"a","incarnation":1,"generation":1}`

func TestTheSealEndsWaitsForRanks(t *testing.T) {
	n := withJob(t, 2)
	a := n.waiting("PUT /v1/jobs/0/members/a?wait=10m", "")
	b := n.waiting("GET /v1/jobs/0/members/b?wait=10m", "")
	job := n.waiting("GET /v1/jobs/0?after=1&wait=10m", "")
	n.do("GET /v1/jobs/0/hosts", "").fails(api.Conflict, "forming")
	n.do("PUT /v1/jobs/0/members/b", "").ok()
	(<-a).holds(`"rank":0,"size":2`)
	(<-b).holds(`"rank":1,"size":2`)
	(<-job).holds(`"state":"ready"`)
}

func TestRegistrationThatNeedsNoWaitNeedsNoSync(t *testing.T) {
	for ranks := range 2 {
		n := withJob(t, ranks)
		n.do("PUT /v1/jobs/0/members/a?wait=10m", "").ok()
		if n.syncs.Load() != 0 {
			t.Errorf("a registration in a job of %d ranks synced", ranks)
		}
		if wait := n.submitted()[1].Wait; wait != 10*time.Minute {
			t.Errorf("its key would be kept for %v more, want its wait", wait)
		}
	}
}

func TestWaitForAMemberOfAPool(t *testing.T) {
	n := withJob(t, 0)
	n.do("GET /v1/jobs/0/members/a?wait=1ms", "").fails(api.NotFound, `"a"`)
	a := n.waiting("GET /v1/jobs/0/members/a?wait=10m", "")
	n.do("POST /v1/batch", `{"ops":[{"op":"register","job":0,"id":"a"}]}`).ok()
	(<-a).holds(`"ip":"127.0.0.1"`, `"rank":null`)
}

func TestWaitsEndWhenTheirMemberGoes(t *testing.T) {
	n := withJob(t, 2)
	old := n.waiting("PUT /v1/jobs/0/members/a?wait=10m", "")
	watcher := n.waiting("GET /v1/jobs/0/members/a?wait=10m", "")
	n.do("PUT /v1/jobs/0/members/a?wait=1ms", `{"replace":true}`).holds(`"incarnation":2`, `"rank":null`)
	(<-old).fails(api.Fenced, "incarnation 2")
	n.do("POST /v1/jobs/0/members/a/heartbeat", `{"incarnation":1}`).fails(api.Fenced, "")
	n.do("DELETE /v1/jobs/0/members/a", "").ok()
	(<-watcher).holds(`"state":"unregistered"`)
}

func TestRetryOfARegistrationAnswersFromTheCurrentState(t *testing.T) {
	n := withJob(t, 2)
	const put, key = "PUT /v1/jobs/0/members/a", "Idempotency-Key: k"
	n.do(put, "", key).holds(`"rank":null`)
	retry := n.waiting(put+"?wait=10m", "", key)
	n.do("PUT /v1/jobs/0/members/b", "").ok()
	(<-retry).holds(`"incarnation":1`, `"rank":0`)
	n.do(put, "", key).holds(`"incarnation":1`, `"rank":0`)

	// To wait now would hold up the seal, which needs it to register again.
	n.do("POST /v1/jobs/0/reform", `{"generation":1}`).ok()
	n.do(put+"?wait=10m", "", key).holds(`"generation":1,"rank":null`)
	n.do("DELETE /v1/jobs/0/members/a", "").ok()
	n.do(put, "", key).fails(api.Fenced, "")
}

func TestMembersComeInPages(t *testing.T) {
	n := withJob(t, 2, "z", "y", "spare")
	var ids string
	for page, first := (api.Page[struct{ ID string }]{}), true; first || page.Next != ""; first = false {
		body := n.do("GET /v1/jobs/0/members?limit=1&cursor="+page.Next, "").ok().body
		page.Next = ""
		if err := json.Unmarshal([]byte(body), &page, json.MatchCaseInsensitiveNames(true)); err != nil {
			t.Fatal(err)
		}
		ids += page.Items[0].ID + " "
	}
	if ids != "y z spare " {
		t.Errorf("got %s", ids)
	}
}

func TestGroupWaitEndsAtADrain(t *testing.T) {
	n := withJob(t, 0, "a")
	drain := n.waiting("GET /v1/jobs/0/groups/g?wait=10m", "")
	n.do("PUT /v1/jobs/0/groups/g/members/a", "").ok()
	n.do("DELETE /v1/jobs/0/members/a", "").ok()
	(<-drain).is(`{"count":0,"drains":1}`)
}

func TestWhatEndsAWaitAtABarrier(t *testing.T) {
	for _, c := range []struct {
		line, body string
		code       api.Code
		says       string
	}{
		{"POST /v1/jobs/0/barriers/x", `{"member":"b","incarnation":2,"generation":1}`, "", `{"released":true,"missing":[]}`},
		{"DELETE /v1/jobs/0/barriers/x", ``, api.Conflict, "deleted"},
		{"DELETE /v1/jobs/0/members/b", ``, api.Conflict, "degraded"},
		{"POST /v1/jobs/0/reform", `{"generation":1}`, api.Conflict, "generation 2"},
		{"POST /v1/jobs/0/abort", ``, api.Conflict, "failed"},
		{"DELETE /v1/jobs/0/members/a?done=true", ``, api.Fenced, "unregistered"},
		{"DELETE /v1/jobs/0?force=true", ``, api.NotFound, ""},
	} {
		n := withJob(t, 2, "a", "b")
		n.do("POST /v1/jobs/0/barriers/x?wait=1ms", arrivalOfA, "Idempotency-Key: k").is(`{"released":false,"missing":["b"]}`)
		a := n.waiting("POST /v1/jobs/0/barriers/x?wait=10m", arrivalOfA, "Idempotency-Key: k")
		n.do(c.line, c.body).ok()
		if r := <-a; c.code == "" {
			r.is(c.says)
		} else {
			r.fails(c.code, c.says)
		}
	}
}

func TestEveryWaitEndsWithItsJob(t *testing.T) {
	waits := []step{
		{"PUT /v1/jobs/0/members/b?", ``, `"rank":null`},
		{"GET /v1/jobs/0/members/a?", ``, `"rank":null`},
		{"GET /v1/jobs/0?after=99&", ``, `"state":"failed"`},
		{"GET /v1/jobs/0/groups/g?", ``, `"drains":0`},
		{"GET /v1/jobs/0/meta/k?after=1&", ``, `value`},
		{"GET /v1/jobs/0/tasks/0?", ``, `"task":0`},
		{"GET /v1/jobs/0/queue?", ``, `"done":0`},
		{"POST /v1/jobs/0/tasks/claim?", claimOfA, `"shutdown":true`},
	}
	for _, deleted := range []bool{false, true} {
		n := withJob(t, 3, "a")
		n.do("PUT /v1/jobs/0/meta/k", "value").ok()
		n.do("POST /v1/jobs/0/tasks", oneTask).ok()
		n.do("POST /v1/jobs/0/tasks/claim", claimOfA).ok()
		var replies []<-chan reply
		for _, w := range waits {
			replies = append(replies, n.waiting(w.line+"wait=10m", w.body))
		}
		if deleted {
			n.do("DELETE /v1/jobs/0?force=true", "").ok()
		} else {
			n.do("POST /v1/jobs/0/abort", "").ok()
		}
		for i, w := range waits {
			if r := <-replies[i]; deleted {
				r.fails(api.NotFound, "job")
			} else {
				r.holds(w.want)
			}
		}
	}
}

func TestBadRequestsOfMembersWriteNothing(t *testing.T) {
	n := withJob(t, 1)
	for _, bad := range []step{
		{"PUT /v1/jobs/0/members/a?wait=11m", ``, "wait"},
		{"PUT /v1/jobs/0/members/a?stale=true", ``, "stale"},
		{"PUT /v1/jobs/0/members/a", `{"ip":"host"}`, "ip"},
		{"POST /v1/jobs/0/members/a/heartbeat", ``, "incarnation"},
		{"POST /v1/jobs/0/barriers/x?wait=-1s", arrivalOfA, "wait"},
		{"GET /v1/jobs/0/members?role=", ``, "role"},
		{"GET /v1/jobs/0/members?cursor=*", ``, "cursor"},
		{"GET /v1/jobs/0?wait=11m", ``, "wait"},
		{"GET /v1/jobs/0/tasks?state=gone", ``, "gone"},
		{"POST /v1/batch", `{"ops":[{"op":"arrive"}]}`, "unknown op"},
		{"POST /v1/batch", `{"ops":[{"op":"claim_tasks"}]}`, "unknown op"},
	} {
		n.do(bad.line, bad.body).fails(api.BadRequest, bad.want)
	}
	if commands := n.submitted(); len(commands) != 1 {
		t.Errorf("submitted %v", commands[1:])
	}
}
