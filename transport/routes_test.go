package transport

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

const (
	pool = `"next_vpid":0,"ttl_ms":30000,"settle_ms":3000,"rejoin_ms":120000,"ports":{"first":8118,"count":4096},` +
		`"state":"open","generation":1,"epoch":1,"alive":0,"timed_out":0,"waiting":0,"restarts":0`
	job0   = `{"job":0,"name":"top","cell":0,"root":0,` + pool + `,"label":"top"}`
	job1   = `{"job":1,"cell":0,"parent":0,"root":0,` + pool + `}`
	job2   = `{"job":2,"cell":0,"parent":1,"root":0,` + pool + `}`
	limits = `{"max_tag":4294967294,"max_type":9,"max_cell":2147483646,"max_node":2147483646,"max_job":2147483646,"max_vpid":2147483646}`
)

// A step is a request and its reply. An empty want is any success.
type step struct{ line, body, want string }

// tour uses every route, in order.
var tour = slices.Concat(nameTour, memberTour, metaTour("/v1", 0), metaTour("/v1/jobs/1", 3), taskTour, batchTour, lockTour, watchTour)

var nameTour = []step{
	{"GET /v1/tags", ``, `{"items":[]}`},
	{"POST /v1/tags", `{"name":"a/b"}`, `{"tag":2000,"name":"a/b"}`},
	{"POST /v1/tags", `{"name":"a/b"}`, `{"tag":2000,"name":"a/b"}`},
	{"POST /v1/tags", ``, `{"tag":2001}`},
	{"POST /v1/tags", `{"name":null}`, `{"tag":2002}`},
	{"GET /v1/tags/a%2Fb?wait=1s", ``, `{"tag":2000,"name":"a/b"}`},
	{"GET /v1/tags?limit=1&cursor=2001", ``, `{"items":[{"tag":2001}],"next":"2002"}`},
	{"POST /v1/types", `{"name":"particle"}`, `{"type":0,"name":"particle"}`},
	{"GET /v1/types/particle", ``, `{"type":0,"name":"particle"}`},
	{"GET /v1/types?stale=true", ``, `{"items":[{"type":0,"name":"particle"}]}`},
	{"POST /v1/cells", `{"site":"lab","resource":"r1"}`, `{"cell":0,"site":"lab","resource":"r1"}`},
	{"GET /v1/cells/0", ``, `{"cell":0,"site":"lab","resource":"r1"}`},
	{"GET /v1/cells", ``, `{"items":[{"cell":0,"site":"lab","resource":"r1"}]}`},
	{"POST /v1/cells/0/nodes", `{"names":["x","y","x"]}`, `{"nodes":[0,1,0]}`},
	{"POST /v1/cells/0/nodes", `{"names":[]}`, `{"nodes":[]}`},
	{"GET /v1/cells/0/nodes/1", ``, `{"node":1,"name":"y"}`},
	{"GET /v1/cells/0/nodes?limit=1", ``, `{"items":[{"node":0,"name":"x"}],"next":"1"}`},
	{"POST /v1/jobs", `{"name":"top","cell":0,"renew":true}`, job0},
	{"POST /v1/jobs", `{"parent":0}`, job1},
	{"POST /v1/jobs", `{"parent":1}`, job2},
	{"GET /v1/jobs/1", ``, job1},
	{"GET /v1/jobs?limit=2", ``, `{"items":[` + job0 + `,` + job1 + `],"next":"2"}`},
	{"GET /v1/jobs?name=top", ``, `{"items":[` + job0 + `]}`},
	{"GET /v1/jobs?name=top&cursor=1", ``, `{"items":[]}`},
	{"GET /v1/jobs?name=other", ``, `{"items":[]}`},
	{"GET /v1/jobs?children_of=0", ``, `{"items":[` + job1 + `]}`},
	{"GET /v1/jobs?descendants_of=0", ``, `{"items":[` + job1 + `,` + job2 + `]}`},
	{"DELETE /v1/jobs/2?force=true", ``, `{}`},
	{"POST /v1/jobs/1/vpids", `{"count":3}`, `{"job":1,"start":0,"count":3}`},
	{"GET /v1/jobs/1/peers?limit=1&cursor=1", ``, `{"items":[{"name":"0.1.1"}],"next":"2"}`},
	{"POST /v1/names", `{}`, `{"name":"0.3.0","cell":0,"job":3,"vpid":0}`},
	{"PATCH /v1/limits", `{"max_type":9}`, limits},
	{"GET /v1/limits", ``, limits},
	{"GET /v1/spaces", ``, ``},
	{"GET /v1/usage?jobs=5", ``, ``},
	{"GET /v1/dump/types", ``, "Dump of Name Service Datatype Tracker\nNum: 1\tDatatype id: 0\tName: particle"},
	{"POST /v1/batch", `{"ops":[{"op":"assign_tag"},{"op":"define_type","name":"t"},{"op":"create_cell","site":"s","resource":"r"},
		{"op":"add_nodes","cell":1,"names":["n"]},{"op":"create_job"},{"count":2,"job":4,"op":"reserve_vpids"},
		{"op":"delete_job","job":4,"force":true},{"op":"create_name"},{"op":"set_limits"}]}`,
		`{"results":[{"tag":2003},{"type":1,"name":"t"},{"cell":1,"site":"s","resource":"r"},{"nodes":[0]},` +
			`{"job":4,"cell":0,"root":4,` + pool + `},{"job":4,"start":0,"count":2},{},` +
			`{"name":"0.5.0","cell":0,"job":5,"vpid":0},` + limits + `]}`},
	{"GET /v1/dump", ``, ``},
	{"GET /v1/backup", ``, ``},
	{"GET /v1/hash", ``, ``},
	{"GET /v1/status", ``, `{"id":"a","state":"leader","leader":"a","term":1,"cluster_id":"","version":"","applied_index":0,` +
		`"servers":[{"id":"a","http":"a:1","raft":"a:2","voter":true}]}`},
	{"GET /v1/cluster", ``, `{"leader":"a","servers":[{"id":"a","http":"a:1","raft":"a:2","voter":true,"state":"leader",` +
		`"applied_index":0,"lag":0}],"quorum":true,"may_fail":0}`},
	{"DELETE /v1/cluster/servers/b", ``, `{}`},
	{"POST /v1/cluster/transfer", `{"id":"b"}`, `{"leader":"to b"}`},
	{"POST /v1/cluster/upgrade", ``, `{"format":2}`},
	{"POST /v1/cluster/verify", ``, `{"index":7,"equal":true,"servers":[{"id":"a","hash":"00"}]}`},
	{"GET /livez", ``, `ok`},
	{"GET /readyz", ``, `ok`},
	{"GET /metrics", ``, ``},
	{"GET /openapi.yaml", ``, strings.TrimSuffix(api.OpenAPI(), "\n")},
}

func toured(t *testing.T) *node {
	t.Helper()
	n := start(t, setup{tune: withEcho})
	n.raiseFormat()
	for _, step := range tour {
		if r := n.do(step.line, step.body).ok(); step.want != "" {
			r.is(step.want)
		}
	}
	return n
}

func TestScansShowTheWholeState(t *testing.T) {
	n := toured(t)
	var parts string
	for _, kind := range []string{"cells", "jobs", "tags", "types"} {
		parts += n.do("GET /v1/dump/"+kind, "").ok().body
	}
	n.do("GET /v1/dump", "").is(strings.TrimSuffix(parts, "\n"))

	restored := must(state.Load(strings.NewReader(n.do("GET /v1/backup", "").ok().body))).Hash()
	n.do("GET /v1/hash", "").is(`{"index":` + strconv.FormatUint(n.machine.Index(), 10) + `,"hash":"` + restored.Hash + `"}`)
}

func TestRulesRefuseWithTheirOwnCodes(t *testing.T) {
	n := toured(t)
	for _, line := range []string{
		"GET /v1/tags/none", "GET /v1/types/none", "GET /v1/cells/9", "GET /v1/cells/9/nodes", "GET /v1/cells/0/nodes/9",
		"GET /v1/jobs/99", "GET /v1/jobs/99/peers", "GET /v1/jobs?children_of=99", "DELETE /v1/jobs/99", "GET /v1/dump/none",
		"DELETE /v1/cluster/servers/z",
	} {
		n.do(line, "").fails(api.NotFound, "")
	}
	n.do("DELETE /v1/jobs/0", "").fails(api.Conflict, "")
	n.do("POST /v1/jobs/1/vpids", `{"count":4294967295}`).fails(api.Exhausted, "")
}

func TestOnlyLinearizableReadsNeedAQuorum(t *testing.T) {
	n := toured(t)
	n.onSync.Store(failWith(api.Unavailable))
	for _, path := range []string{
		"/v1/tags", "/v1/types", "/v1/cells", "/v1/cells/0", "/v1/cells/0/nodes", "/v1/cells/0/nodes/0",
		"/v1/jobs", "/v1/jobs/0", "/v1/jobs/0/peers", "/v1/limits", "/v1/dump", "/v1/dump/tags", "/v1/backup",
		"/v1/jobs/6/members", "/v1/jobs/6/members/a", "/v1/jobs/6/groups/g", "/v1/jobs/6/barriers", "/v1/meta",
		"/v1/meta/kept", "/v1/jobs/7/tasks", "/v1/jobs/7/queue",
	} {
		n.do("GET "+path, "").fails(api.Unavailable, "as planned")
		n.do("GET "+path+"?stale=false", "").fails(api.Unavailable, "as planned")
		n.do("GET "+path+"?stale=true", "").ok()
	}
	for _, path := range []string{"/v1/tags/a%2Fb", "/v1/types/particle?wait=1m", "/v1/hash", "/v1/status"} {
		n.do("GET "+path, "").ok()
	}
	n.do("GET /v1/tags/none", "").fails(api.Unavailable, "as planned")
	n.do("GET /v1/tags/none?stale=true", "").fails(api.NotFound, "none")
}

func TestIdempotencyKeys(t *testing.T) {
	n := start(t, setup{})
	key := "Idempotency-Key: " + strings.Repeat("k", api.MaxKeyBytes)
	for range 2 {
		n.do("POST /v1/tags", "", key).is(`{"tag":2000}`)
		n.do("POST /v1/batch", `{"ops":[{"op":"assign_tag"}]}`, "Idempotency-Key: b").is(`{"results":[{"tag":2001}]}`)
	}
	n.do("POST /v1/names", "", key).fails(api.KeyReused, "another request")
	n.do("POST /v1/batch", `{"ops":[{"op":"assign_tag"}]}`, key).fails(api.KeyReused, "another request")
	n.do("POST /v1/tags", "", key+"k").fails(api.BadRequest, "129 bytes")
	n.do("POST /v1/tags", "", "Idempotency-Key: ").fails(api.BadRequest, "0 bytes")
	n.do("POST /v1/tags", "", key, key).fails(api.BadRequest, "repeated")
	n.do("POST /v1/tags", "").is(`{"tag":2002}`)
}

func TestBackendFailuresKeepTheirCodes(t *testing.T) {
	n := start(t, setup{})
	for _, code := range []api.Code{api.Unavailable, api.OutcomeUnknown, api.NoSpace, api.Overloaded} {
		n.onSubmit.Store(failWith(code))
		n.do("POST /v1/tags", "").fails(code, "as planned")
		n.do("POST /v1/batch", `{"ops":[{"op":"assign_tag"}]}`).fails(code, "as planned")
	}
}

func TestFollowerNamesItsLeader(t *testing.T) {
	n := start(t, setup{Config: Config{Tokens: []string{"w"}}, tune: func(_ *Server, b *backend) { b.leader = "b:1" }})
	n.do("POST /v1/tags", "", bearer("w")).has("Nsd-Leader", "b:1")
	n.do("GET /v1/jobs/0", "", bearer("w")).has("Nsd-Leader", "b:1")
	n.do("POST /v1/tags", "").has("Nsd-Leader", "")
	n.do("GET /livez", "").has("Nsd-Leader", "")
}

func TestNotReady(t *testing.T) {
	n := start(t, setup{tune: func(_ *Server, b *backend) { b.notReady = errors.New("catching up") }})
	n.do("GET /readyz", "").fails(api.Unavailable, "catching up")
	n.do("GET /livez", "").is("ok")
	n.do("HEAD /livez", "").ok().has("Content-Length", "3")
}

func TestMetricsCountByPatternAndCode(t *testing.T) {
	n := start(t, setup{})
	for _, line := range []string{"POST /v1/tags", "POST /v1/tags", "GET /v1/tags/x", "GET /v1/tags/y", "GET /what"} {
		n.do(line, "")
	}
	waiter := n.begin("GET /v1/types/t?wait=1m", "")
	n.untilWaiters(1)
	page := n.do("GET /metrics", "").body
	n.do("POST /v1/types", `{"name":"t"}`)
	<-waiter
	for _, want := range []string{
		`nsd_http_requests_total{code="ok",route="POST /v1/tags"} 2`,
		`nsd_http_requests_total{code="not_found",route="GET /v1/tags/{name}"} 2`,
		`nsd_http_requests_total{code="not_found",route="unmatched"} 1`,
		`nsd_http_request_duration_seconds_count{route="POST /v1/tags"} 2`,
		`nsd_http_waiters 1`,
	} {
		if !strings.Contains(page, want+"\n") {
			t.Errorf("/metrics lacks %s", want)
		}
	}
}

func TestMalformedOperationsArePartOfAKeyedBatch(t *testing.T) {
	const bad, key = `{"op":"assign_tag","name":""}`, "Idempotency-Key: k"
	for _, good := range []string{`{"op":"assign_tag"}`, `{"op":"assign_tag","name":"a"}`} {
		n := start(t, setup{})
		first := n.do("POST /v1/batch", batchOf(good, bad), key).ok().body
		n.do("POST /v1/batch", batchOf(good, bad), key).is(strings.TrimSpace(first))
		n.do("POST /v1/batch", batchOf(good), key).fails(api.KeyReused, "another request")
		n.do("POST /v1/batch", batchOf(bad, good), key).fails(api.KeyReused, "another request")
	}
}
