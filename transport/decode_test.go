package transport

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
)

func batchOf(ops ...string) string { return `{"ops":[` + strings.Join(ops, ",") + `]}` }

const goodOp = `{"op":"assign_tag"}`

var badRequests = []struct{ line, body, says string }{
	{"POST /v1/tags", `null`, `the body is not a JSON object`},
	{"POST /v1/tags", `[]`, `the body is not a JSON object`},
	{"POST /v1/tags", `"a"`, `the body is not a JSON object`},
	{"POST /v1/tags", `name=a`, `not valid JSON at byte 1`},
	{"POST /v1/tags", `{`, `ends too soon`},
	{"POST /v1/tags", `{"name":"a"`, `ends too soon`},
	{"POST /v1/tags", `{"name":`, `ends too soon`},
	{"POST /v1/tags", `{"name":"a",}`, `not valid JSON`},
	{"POST /v1/tags", `{}{}`, `goes on after`},
	{"POST /v1/tags", `{"label":"a"}`, `unknown field "label"; this request takes name`},
	{"POST /v1/tags", `{"Name":"a"}`, `unknown field "Name"`},
	{"POST /v1/tags", `{"op":"assign_tag"}`, `unknown field "op"`},
	{"POST /v1/tags", `{"name":"a","n\u0061me":"b"}`, `"name" is repeated`},
	{"POST /v1/tags", `{"name":7}`, `"name" is a number; give a UTF-8 string`},
	{"POST /v1/tags", `{"name":""}`, `name is empty`},
	{"POST /v1/tags", "{\"name\":\"\xff\"}", `in "name": invalid UTF-8`},
	{"POST /v1/tags", `{"name":"\ud800 lone"}`, `in "name": invalid surrogate pair`},
	{"POST /v1/tags", `{"name":"a\n"}`, `control character`},
	{"POST /v1/tags?name=a", ``, `unknown query parameter "name"`},
	{"POST /v1/tags?wait=1s", ``, `unknown query parameter "wait"; this request takes none`},
	{"POST /v1/types", ``, `name is empty or missing`},
	{"POST /v1/names", `{"count":2}`, `unknown field "count"`},
	{"POST /v1/jobs", `{"renew":"yes"}`, `"renew" is a string; give true or false`},
	{"POST /v1/jobs/0/vpids", `{"count":-1}`, `"count" is -1; give a whole number from 0 to 4294967295`},
	{"POST /v1/jobs/0/vpids", `{"count":4294967296}`, `"count" is 4294967296`},
	{"POST /v1/jobs/0/vpids", `{"count":1.5}`, `"count" is 1.5`},
	{"POST /v1/jobs/0/vpids", `{"count":1,"job":0}`, `"job" belongs in the path`},
	{"POST /v1/jobs/0/vpids?job=1", `{"count":1}`, `unknown query parameter "job"`},
	{"POST /v1/jobs/4294967296/vpids", `{"count":1}`, `job in the path is "4294967296"`},
	{"POST /v1/cells/0/nodes", `{"names":["a",{}]}`, `"names[1]" is an object`},
	{"POST /v1/cells/0/nodes", `{"names":"a"}`, `"names" is a string; give a list`},
	{"DELETE /v1/jobs/0", `{"force":true}`, `"force" belongs in the query`},
	{"DELETE /v1/jobs/0?force", ``, `"force" is ""; give true or false`},
	{"DELETE /v1/jobs/-1", ``, `job in the path`},
	{"POST /v1/cluster/transfer", `{"to":"b"}`, `unknown field "to"`},

	{"GET /v1/tags/a%00", ``, `control character`},
	{"GET /v1/tags/a%FF", ``, `not valid UTF-8`},
	{"GET /v1/tags/" + strings.Repeat("n", 1025), ``, `1025 bytes`},
	{"GET /v1/tags/a?wait=30", ``, `"wait" is "30"; give a duration such as 30s`},
	{"GET /v1/tags/a?wait=-1s", ``, `"wait" is -1s`},
	{"GET /v1/tags/a?wait=10m1ms", ``, `give 0s to 10m0s`},
	{"GET /v1/tags?limit=0", ``, `"limit" is 0; give 1 to 10000`},
	{"GET /v1/tags?limit=10001", ``, `"limit" is 10001`},
	{"GET /v1/tags?limit=x", ``, `"limit" is "x"`},
	{"GET /v1/tags?limit=1&limit=1", ``, `"limit" is repeated`},
	{"GET /v1/tags?limit=1;cursor=2", ``, `"limit" is "1;cursor=2"`},
	{"GET /v1/tags?cursor=%zz", ``, `"cursor" has a bad escape`},
	{"GET /v1/tags?cursor=x", ``, `"cursor" is "x"`},
	{"GET /v1/tags", `{"limit":1}`, `"limit" belongs in the query`},
	{"GET /v1/jobs?name=", ``, `name is empty`},
	{"GET /v1/jobs?name=%FF", ``, `give a UTF-8 string`},
	{"GET /v1/jobs?name=a&children_of=0", ``, `only one of`},
	{"GET /v1/jobs?descendants_of=0&children_of=0", ``, `only one of`},

	{"POST /v1/batch", ``, `"ops" is missing`},
	{"POST /v1/batch", `{"ops":null}`, `"ops" is missing`},
	{"POST /v1/batch", `{"ops":{}}`, `not a list`},
	{"POST /v1/batch", `{"ops":[` + goodOp, `ends too soon`},
	{"POST /v1/batch", `{"ops":[],"atomic":true}`, `unknown field "atomic"`},
	{"POST /v1/batch", batchOf(goodOp, `null`), `ops[1] is not a JSON object`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":}`), `in "ops[1]`},
	{"POST /v1/batch", batchOf(goodOp, `{"name":"a"}`), `ops[1]: the field "op" is missing`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":3}`), `"ops[1].op" is a number`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":"launch"}`), `ops[1]: unknown op "launch"; give one of abort, acquire_lock`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":"assign_tag","op":"create_job"}`), `"ops[1].op" is repeated`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":"assign_tag","label":"a"}`), `ops[1]: unknown field "label"`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":"add_nodes","cell":0,"names":[1]}`), `"ops[1].names[0]" is a number`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":"delete_job"}`), `ops[1]: the field "job" is missing`},
	{"POST /v1/batch", batchOf(goodOp, `{"op":"delete_job","job":null}`), `ops[1]: the field "job" is missing`},
}

func TestBadRequestsAreRefusedByNameAndApplyNothing(t *testing.T) {
	n := start(t, setup{})
	for _, bad := range badRequests {
		n.do(bad.line, bad.body).fails(api.BadRequest, bad.says)
	}
	for _, rt := range routeTable() {
		if strings.Contains(rt.pattern, " /v1/") {
			n.do(example(rt)+"?typo=1", "").fails(api.BadRequest, `unknown query parameter "typo"`)
		}
	}
	if index := n.machine.Index(); index != 0 {
		t.Errorf("%d entries were applied", index)
	}
}

var wildcard = regexp.MustCompile(`\{.*?\}`)

// example returns a request line that matches the route.
func example(rt route) string { return wildcard.ReplaceAllString(rt.pattern, "0") }

func TestBodiesAsEditorsSaveThem(t *testing.T) {
	n := start(t, setup{})
	for _, body := range []string{`{"name":"a"}`, "\ufeff{\"name\":\"a\"}", "\r\n{\r\n \"name\": \"a\"\r\n}\r\n\r\n"} {
		n.do("POST /v1/tags", body, "Content-Type: application/x-www-form-urlencoded").is(`{"tag":2000,"name":"a"}`)
	}
	n.do("POST /v1/tags", "\r\n").is(`{"tag":2001}`)
}

func TestNamesSurviveThePath(t *testing.T) {
	n := start(t, setup{})
	for i, name := range []string{"é/b", "//", "a/../b", "%2F", "a b+c?#", "...", `"<&>"`, strings.Repeat("é", 512)} {
		want := string(must(json.Marshal(api.Tag{Tag: uint32(2000 + i), Name: name})))
		n.do("POST /v1/tags", string(must(json.Marshal(api.AssignTag{Name: &name})))).is(want)
		n.do("GET /v1/tags/"+url.PathEscape(name), "").is(want)
	}
	n.raw("GET /v1/tags/é%2Fb").is(`{"tag":2000,"name":"é/b"}`)
}

func TestOddPathsGetJSONAndNoRedirect(t *testing.T) {
	n := start(t, setup{})
	for _, line := range []string{
		"GET /v1/tags/", "GET //v1/tags", "GET /v1//tags", "GET /v1/./tags", "GET /v1/jobs/../tags", "GET /v1/tags/%2E",
		"GET /v1/tags/%2e%2E", "GET /v1/tags/.%2e", "GET /v1/tags/%2F", "GET /v1/tags/a%2Fb/", "OPTIONS *", "CONNECT localhost:1",
	} {
		n.raw(line).fails(api.BadRequest, "the path")
	}
	for _, line := range []string{"GET /v1", "POST /v2/tags", "GET /v1/tags/a/b", "GET /v1%2Ftags", "GET /v1/cluster/servers"} {
		n.raw(line).fails(api.NotFound, "no route")
	}
	n.do("PUT /v1/tags", "").fails(api.MethodNotAllowed, "PUT").has("Allow", "GET, HEAD, POST")
	n.do("GET /v1/batch", "").fails(api.MethodNotAllowed, "GET").has("Allow", "POST")

	// ServeMux redirects to a pattern that ends in / or {rest...} unless its parent has a route.
	for _, rt := range routeTable() {
		line := example(rt)
		if r := n.raw(line[:max(strings.LastIndex(line, "/"), strings.Index(line, "/")+1)]); r.status/100 == 3 && r.asked != "GET /" { // which leads to the status page
			t.Errorf("%s is redirected", r.asked)
		}
	}
}

func TestBatchRunsPastOperationsThatFail(t *testing.T) {
	n := start(t, setup{})
	invalid, refused := `{"op":"define_type"}`, `{"op":"reserve_vpids","job":5,"count":1}`
	invalidReply := strings.TrimSpace(n.do("POST /v1/types", "").body)
	refusedReply := strings.TrimSpace(n.do("POST /v1/jobs/5/vpids", `{"count":1}`).body)

	before := n.machine.Index()
	n.do("POST /v1/batch", batchOf(invalid, goodOp, refused, invalid, goodOp)).is(
		fmt.Sprintf(`{"results":[%s,{"tag":2000},%s,%[1]s,{"tag":2001}]}`, invalidReply, refusedReply))
	n.do("POST /v1/batch", batchOf(invalid)).is(`{"results":[` + invalidReply + `]}`)
	n.do("POST /v1/batch", batchOf()).is(`{"results":[]}`)
	if commits := n.machine.Index() - before; commits != 1 {
		t.Errorf("%d commits, want 1", commits)
	}
}

func TestSizeLimits(t *testing.T) {
	n := start(t, setup{})
	full := strings.Repeat(goodOp+",", api.MaxBatch-1) + goodOp
	n.do("POST /v1/batch", batchOf(full, goodOp)).fails(api.TooLarge, "1000")
	n.do("POST /v1/batch", batchOf(full)).ok()

	largest := strings.Repeat(" ", api.MaxBodyBytes-2) + "{}"
	n.do("POST /v1/tags", largest).is(`{"tag":3000}`)
	n.raw("POST /v1/tags", fmt.Sprint("Content-Length: ", api.MaxBodyBytes+1)).fails(api.TooLarge, "1 MiB") // before any is sent
	chunked := n.request("POST /v1/tags", largest+" ")
	chunked.ContentLength = -1
	n.send(chunked).fails(api.TooLarge, "1 MiB")

	if r := n.do("POST /v1/tags", `{"`+strings.Repeat("x", 1e5)+`":1}`).fails(api.BadRequest, "unknown field"); len(r.body) > 300 {
		t.Errorf("the refusal has %d bytes", len(r.body))
	}
}

func TestEveryKindOfParameter(t *testing.T) {
	type params struct {
		Big    uint64  `json:"big"    in:"path"`
		Signed *int64  `json:"signed" in:"query"`
		Text   *string `json:"text"   in:"query"`
		Flag   *bool   `json:"flag"   in:"query"`
		Inner  []struct {
			Data []byte `json:"data"`
		} `json:"inner"`
	}
	n := start(t, setup{routes: []route{answer("POST /echo/{big}", func(_ *call, p params) (params, error) { return p, nil })}})
	n.do("POST /echo/18446744073709551615?signed=-3&text=a+b%26&flag=false", `{"inner":[{"data":"AA=="}]}`).is(
		`{"big":18446744073709551615,"signed":-3,"text":"a b&","flag":false,"inner":[{"data":"AA=="}]}`)
	n.do("POST /echo/1?signed=9223372036854775808", "").fails(api.BadRequest, "from -9223372036854775808 to 9223372036854775807")
	n.do("POST /echo/1", `{"inner":[{"date":1}]}`).fails(api.BadRequest, `unknown field "inner[0].date"`)
	n.do("POST /echo/1", `{"inner":[{"data":"!"}]}`).fails(api.BadRequest, `is not valid base64; give a base64 string`)
}
