package transport

import (
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

var lockTour = []step{
	{"POST /v1/leases", `{"ttl_ms":500}`, `{"lease":1,"ttl_ms":500}`},
	{"POST /v1/leases", ``, `{"lease":2,"ttl_ms":30000}`},
	{"POST /v1/leases/1/renew", ``, `{"lease":1,"ttl_ms":500}`},
	{"GET /v1/leases?limit=1", ``, `{"items":[{"lease":1,"ttl_ms":500}],"next":"2"}`},
	{"POST /v1/locks/a%2Fb?wait=1m", `{"lease":1,"value":"v"}`, `{"held":true,"fencing_token":1}`},
	{"POST /v1/locks/a%2Fb?wait=1m", `{"lease":2,"try":true}`, `{"held":false}`},
	{"POST /v1/locks/a%2Fb", `{"lease":2,"limit":1}`, `{"held":false}`},
	{"GET /v1/locks?prefix=a", ``, `{"items":[{"name":"a/b","limit":1,"holders":[{"lease":1,"fencing_token":1,"value":"v"}],"waiting":1}]}`},
	{"PUT /v1/meta/leased?lease=1", `v`, ``},
	{"GET /v1/meta?prefix=leased", ``, ``},
	{"DELETE /v1/locks/a%2Fb?lease=1", ``, `{"deleted":1}`},
	{"GET /v1/locks/a%2Fb?after=1&wait=1ms", ``, `{"name":"a/b","limit":1,"holders":[{"lease":2,"fencing_token":2}],"waiting":0}`},
	{"GET /v1/dump/locks", ``, ``},
	{"POST /v1/batch", `{"if":[{"lock":"a/b","fencing_token":2},{"key":"none","version":0}],"ops":[{"op":"grant_lease"},
		{"op":"acquire_lock","name":"c","lease":3},{"op":"release_lock","name":"c","lease":3},{"op":"revoke_lease","lease":3}]}`,
		`{"results":[{"lease":3,"ttl_ms":30000},{"held":true,"fencing_token":3},{"deleted":1},{}]}`},
	{"DELETE /v1/leases/1", ``, `{}`},
	{"GET /v1/meta?prefix=leased", ``, `{"items":[]}`},
}

func startWithLeases(t *testing.T, count int) *node {
	n := start(t, setup{})
	n.raiseFormat()
	for range count {
		n.do("POST /v1/leases", "").ok()
	}
	return n
}

func TestALeaseKeepsItsPlaceBetweenWaits(t *testing.T) {
	n := startWithLeases(t, 4)
	n.do("POST /v1/locks/a/b", `{"lease":1}`, "Idempotency-Key: k").holds(`"held":true`)
	n.do("POST /v1/locks/a/b?wait=1ms", `{"lease":2}`).is(`{"held":false}`)
	ended, left := n.begin("POST /v1/locks/a/b?wait=10m", `{"lease":3}`), n.begin("POST /v1/locks/a/b?wait=10m", `{"lease":4}`)
	second, observer := n.begin("POST /v1/locks/a/b?wait=10m", `{"lease":2}`), n.begin("GET /v1/locks/a/b?after=1&wait=10m", "")
	n.untilWaiters(4)
	n.do("DELETE /v1/locks/a/b?lease=1", "").ok()
	(<-second).is(`{"held":true,"fencing_token":2}`)
	(<-observer).holds(`"holders":[{"lease":2,`)
	n.do("POST /v1/locks/a/b", `{"lease":1}`, "Idempotency-Key: k").is(`{"held":false}`) // a retry never tells of a grant that is over

	n.do("DELETE /v1/leases/3", "").ok()
	(<-ended).fails(api.Fenced, "lease 3")
	n.do("DELETE /v1/locks/a/b?lease=4", "").ok()
	(<-left).is(`{"held":false}`)
}

func TestAWaitForALockPastTheLimitKeepsItsPlace(t *testing.T) {
	n := start(t, setup{tune: func(s *Server, _ *backend) { s.waits.limit = fixed(0) }})
	n.raiseFormat()
	n.do("POST /v1/batch", `{"ops":[{"op":"grant_lease"},{"op":"grant_lease"}]}`).ok()
	n.do("POST /v1/locks/a?wait=10m", `{"lease":1}`).holds(`"held":true`)
	n.do("POST /v1/locks/a?wait=10m", `{"lease":2}`).fails(api.OutcomeUnknown, "limit")
	n.do("DELETE /v1/locks/a?lease=1", "").ok()
	n.do("POST /v1/locks/a?wait=10m", `{"lease":2}`).holds(`"held":true`)
}

func TestOnlyJoiningALongQueueIsPatient(t *testing.T) {
	n := startWithLeases(t, 4)
	for i, body := range []string{`{"lease":1}`, `{"lease":2}`, `{"lease":3}`, `{"lease":4,"try":true}`} {
		n.do("POST /v1/locks/a", body).ok()
		if all := n.submitted(); all[len(all)-1].Patient != (i == 2) {
			t.Errorf("%s: got %+v", body, all[len(all)-1])
		}
	}
}

func TestBadLockRequests(t *testing.T) {
	n := startWithLeases(t, 1)
	n.do("POST /v1/locks/l", `{"lease":1,"limit":2}`).ok()
	before := n.contents()
	guarded := func(condition string) string { return `{"if":[` + condition + `],"ops":[{"op":"assign_tag"}]}` }
	for _, c := range []struct {
		line, body string
		code       api.Code
		says       string
	}{
		{"POST /v1/leases", `{"ttl_ms":0}`, api.BadRequest, "ttl_ms"},
		{"POST /v1/leases/0/renew", ``, api.BadRequest, "lease"},
		{"POST /v1/leases/9/renew", ``, api.Fenced, "lease 9"},
		{"POST /v1/locks/l", ``, api.BadRequest, "lease"},
		{"POST /v1/locks/", `{"lease":1}`, api.BadRequest, "name"},
		{"POST /v1/locks/l", `{"lease":1}`, api.Conflict, "limit of 2, not 1"},
		{"POST /v1/locks/m", `{"lease":1,"limit":0}`, api.BadRequest, "limit"},
		{"POST /v1/locks/m?wait=1h", `{"lease":1}`, api.BadRequest, "wait"},
		{"POST /v1/locks/m", `{"lease":1,"value":"` + strings.Repeat("v", api.MaxLockValueBytes+1) + `"}`, api.TooLarge, "value"},
		{"DELETE /v1/locks/l", ``, api.BadRequest, "lease"},
		{"GET /v1/locks/l?lease=1&after=1", ``, api.BadRequest, "not both"},
		{"PUT /v1/meta/k?lease=0", ``, api.BadRequest, "lease"},
		{"PUT /v1/jobs/0/meta/k?lease=1&owner=a&incarnation=1", ``, api.BadRequest, "not both"},
		{"POST /v1/batch", guarded(`{}`), api.BadRequest, "if[0]"},
		{"POST /v1/batch", guarded(`{"lock":"l"}`), api.BadRequest, "fencing_token"},
		{"POST /v1/batch", guarded(`{"key":"k"}`), api.BadRequest, "version"},
		{"POST /v1/batch", guarded(`{"lock":"l","fencing_token":1,"key":"k"}`), api.BadRequest, "either"},
		{"POST /v1/batch", guarded(`{"lock":"l","token":1}`), api.BadRequest, "token"},
		{"POST /v1/batch", guarded(strings.Repeat(`{},`, api.MaxBatch) + `{}`), api.TooLarge, "conditions"},
		{"POST /v1/batch", guarded(`{"lock":"m","fencing_token":1}`), api.Fenced, `"m"`},
		{"POST /v1/batch", guarded(`{"job":7,"key":"k","version":0}`), api.NotFound, "job"},
		{"POST /v1/batch", `{"if":[{"key":"k","version":1}],"ops":[]}`, api.PreconditionFailed, `"k"`},
	} {
		n.do(c.line, c.body).fails(c.code, c.says)
	}
	if n.contents() != before {
		t.Error("a refusal changed the state")
	}
}

func TestBeforeTheUpgradeLocksNameItAndWatchesWork(t *testing.T) {
	n := start(t, setup{})
	n.do("POST /v1/cluster/upgrade", "").holds(`"format":2`)
	cursor := n.do("GET /v1/watch", "").changes("reset")
	for line, body := range map[string]string{
		"POST /v1/leases": ``, "GET /v1/leases": ``, "DELETE /v1/leases/1": ``, "PUT /v1/meta/k?lease=1": ``,
		"POST /v1/locks/l": `{"lease":1}`, "GET /v1/locks/l?wait=10m": ``, "GET /v1/locks": ``, "DELETE /v1/locks/l?lease=1": ``,
		"POST /v1/batch": `{"if":[{"key":"k","version":0}],"ops":[{"op":"put_meta","key":"k","value":""}]}`,
	} {
		n.do(line, body).fails(api.Conflict, "nsd cluster upgrade")
	}
	n.do("PUT /v1/meta/k", "v").ok()
	n.do("GET /v1/watch?cursor="+cursor, "").changes("k=v@1")
}
