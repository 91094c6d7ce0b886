package transport

import (
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

func TestValuesAreBytesUnderAnyKey(t *testing.T) {
	n := withJob(t, 0)
	const value = "\ufeff<html>\x00\xff\r\n "
	n.do("PUT /v1/meta/a/b%20c", value).ok().has("ETag", `"1"`)
	r := n.do("GET /v1/meta/a%2Fb%20c", "")
	r.is(value)
	r.has("ETag", `"1"`)
	r.has("Content-Type", "application/octet-stream")
	n.do("GET /v1/jobs/0/meta/a/b%20c", "").fails(api.NotFound, "a/b c")

	n.do("PUT /v1/meta/%2Fa%2F%2F..%2F100%25", "").ok()
	n.do("GET /v1/meta?prefix=/", "").is(`{"items":[{"key":"/a//../100%","value":"","version":2}]}`)
	for _, key := range []string{"", "a//b", "a/", "a/../b"} {
		n.raw("GET /v1/meta/"+key).fails(api.BadRequest, "segment")
	}
}

func TestValuesHaveTheirOwnLimit(t *testing.T) {
	n := start(t, setup{})
	n.raw("PUT /v1/meta/k", "Content-Length: 262145").fails(api.TooLarge, "256 KiB") // before any of the body
	value := strings.Repeat("x", api.MaxValueBytes)
	unsized := n.request("PUT /v1/meta/k", value+"x")
	unsized.ContentLength = -1
	n.send(unsized).fails(api.TooLarge, "256 KiB")
	for key := 'a'; key <= 'l'; key++ {
		n.do("PUT /v1/meta/"+string(key), value).ok()
	}
	if page := n.do("GET /v1/meta", "").holds(`"next":"bA"`).body; len(page) > api.MaxPageBytes {
		t.Errorf("a page has %d bytes", len(page))
	}
}

func TestConditions(t *testing.T) {
	n := start(t, setup{})
	const put, del = "PUT /v1/meta/k", "DELETE /v1/meta/k"
	n.do(put, "", "If-Match: *").fails(api.PreconditionFailed, "")
	n.do(put, "1", "If-None-Match: *").is(`{"version":1}`)
	n.do(put, "", "If-None-Match: *").fails(api.PreconditionFailed, "")
	n.do(put, "2", `If-Match: "1"`).is(`{"version":2}`)
	n.do(put, "", `If-Match: "1"`).fails(api.PreconditionFailed, "")
	n.do(put, "3", "If-Match: 2").is(`{"version":3}`)
	n.do("POST /v1/meta/k?add=1", "").holds(`"value":4`).has("ETag", `"4"`)
	n.do(del, "", `If-Match: "3"`).fails(api.PreconditionFailed, "")

	// A condition that cannot be honoured is never ignored.
	for _, bad := range [][]string{
		{put, "If-Match: "}, {put, `If-Match: W/"4"`}, {put, `If-Match: "4"`, `If-Match: "5"`}, {put, `If-None-Match: "4"`},
		{put, `If-Match: "4"`, "If-None-Match: *"}, {del, "If-None-Match: *"}, {del, "If-Match: x"},
		{"POST /v1/meta/k?add=1", `If-Match: "4"`}, {"DELETE /v1/meta?prefix=", `If-Match: "4"`},
	} {
		n.do(bad[0], "", bad[1:]...).fails(api.BadRequest, "Match")
	}
	n.do("POST /v1/meta/k", "").fails(api.BadRequest, "add")
	n.do("DELETE /v1/meta", "").fails(api.BadRequest, "prefix")
	n.do(put+"?owner=a&incarnation=1", "").fails(api.BadRequest, "owner")
	n.do("GET /v1/meta/k?generation=1", "").fails(api.BadRequest, "generation")
	n.do(del, "", `If-Match: "4"`).is(`{"deleted":1}`)
}

func TestWaitsForAKeyToComeChangeAndGo(t *testing.T) {
	n := withJob(t, 0, "a")
	comes := n.waiting("GET /v1/meta/k?wait=10m", "")
	n.do("PUT /v1/meta/k", "one").ok()
	(<-comes).is("one")
	n.do("GET /v1/meta/k?after=1&wait=1ms", "").is("one")
	changes := n.waiting("GET /v1/meta/k?after=1&wait=10m", "")
	n.do("PUT /v1/meta/k", "two").ok()
	(<-changes).is("two")

	n.do("PUT /v1/jobs/0/meta/k?owner=a&incarnation=1", "").is(`{"version":3}`)
	goes := n.waiting("GET /v1/jobs/0/meta/k?after=3&wait=10m", "")
	n.do("DELETE /v1/jobs/0/members/a", "").ok()
	(<-goes).fails(api.NotFound, `"k"`)
}

func TestWaitForAKeyEndsWithItsGeneration(t *testing.T) {
	n := withJob(t, 2, "a", "b")
	n.do("PUT /v1/jobs/0/meta/there", "v").ok()
	absent := n.waiting("GET /v1/jobs/0/meta/absent?generation=1&wait=10m", "")
	same := n.waiting("GET /v1/jobs/0/meta/there?generation=1&after=1&wait=10m", "")
	n.do("DELETE /v1/jobs/0/members/b", "").ok()
	(<-absent).fails(api.Conflict, "degraded")
	(<-same).fails(api.Conflict, "degraded")
	n.do("POST /v1/jobs/0/reform", `{"generation":1}`).ok()
	n.do("GET /v1/jobs/0/meta/absent?generation=1&wait=10m", "").fails(api.Conflict, "generation 2")
	n.do("GET /v1/jobs/0/meta/there?generation=1&wait=10m", "").is("v")
}

// A server of the last release would not know the fields.
func TestAddsAndDeletesNameAMemberFromFormat3On(t *testing.T) {
	n := start(t, setup{})
	must(n.Submit(t.Context(), fsm.Command{Ops: []api.Op{state.Upgrade{Format: 2}}}))
	n.do("POST /v1/jobs", "").ok()
	n.do("PUT /v1/jobs/0/members/a", "").ok()
	n.do("PUT /v1/jobs/0/members/a", `{"replace":true}`).ok()
	writes := []string{"POST /v1/jobs/0/meta/k?add=1&", "DELETE /v1/jobs/0/meta/k?", "DELETE /v1/jobs/0/meta?prefix=&"}
	for _, line := range writes {
		n.do(line+"owner=a&incarnation=2", "").fails(api.Conflict, "upgrade")
	}
	must(n.Submit(t.Context(), fsm.Command{Ops: []api.Op{state.Upgrade{Format: 3}}}))
	for _, line := range writes {
		n.do(line+"owner=a&incarnation=1", "").fails(api.Fenced, "")
		n.do(line+"owner=a&incarnation=2", "").ok()
	}
}
