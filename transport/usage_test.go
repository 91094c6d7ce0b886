package transport

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
)

func (n *node) usage(query, token string) (usage api.Usage) {
	n.t.Helper()
	if err := json.Unmarshal([]byte(n.do("GET /v1/usage"+query, "", bearer(token)).ok().body), &usage); err != nil {
		n.t.Fatal(err)
	}
	return usage
}

func TestAJobsUsageIsWhatDeletingItFrees(t *testing.T) {
	n := startTeams(t, setup{tune: withEcho})
	for _, s := range tour {
		n.do(s.in("a"), s.body, bearer("admin")).ok()
	}
	before := n.usage("?jobs=1000", "a-read").Namespaces[0]
	var sum int64
	for _, bytes := range before.Kinds {
		sum += bytes
	}
	if sum != before.UsedBytes || len(before.Jobs) < 3 {
		t.Fatalf("the kinds add up to %d, in %+v", sum, before)
	}
	for _, job := range slices.Backward(before.Jobs) {
		n.do(fmt.Sprintf("DELETE /v1/jobs/%d?force=true", job.Job), "", bearer("a-write")) // a parent may be refused
		after := n.usage("?jobs=1000", "a-read").Namespaces[0]
		if len(after.Jobs) != len(before.Jobs)-1 {
			before = after
			continue
		}
		for _, kind := range []string{"members", "keys", "tasks", "events"} {
			if freed := before.Kinds[kind] - after.Kinds[kind]; freed != job.Kinds[kind] {
				t.Errorf("job %d had %d bytes of %s, and freed %d", job.Job, job.Kinds[kind], kind, freed)
			}
		}
		before = after
	}
	if before.Kinds["tasks"]+before.Kinds["members"] != 0 {
		t.Errorf("a job with tasks or members was not checked: %+v", before)
	}
}

func TestUsageShowsTheLargestThatTheTokenMayRead(t *testing.T) {
	n := startTeams(t, setup{})
	for job, size := range []int{2000, 9000, 0, 5000} {
		n.do("POST /v1/jobs", fmt.Sprintf(`{"name":"j%d"}`, job), bearer("b-write")).ok()
		n.do(fmt.Sprintf("PUT /v1/jobs/%d/meta/k", job), strings.Repeat("x", size), bearer("b-write")).ok()
	}
	all := n.usage("?jobs=2", "reader")
	if b := all.Namespaces[0]; len(all.Namespaces) != 3 || all.UsedBytes < b.UsedBytes || b.Name != "b" ||
		len(b.Jobs) != 2 || b.Jobs[0].Label != "j1" || b.Jobs[1].Label != "j3" {
		t.Errorf("got %+v", all)
	}
	for _, one := range []api.Usage{n.usage("", "a-read"), n.usage("?namespace=a&jobs=0", "admin")} {
		if len(one.Namespaces) != 1 || one.Namespaces[0].Name != "a" || one.UsedBytes != 0 {
			t.Errorf("got %+v", one)
		}
	}
	n.do("GET /v1/usage?jobs=1001", "", bearer("admin")).fails(api.BadRequest, "0 to 1000")
}
