package transport

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/feed"
)

var watchTour = []step{
	{"GET /v1/watch?prefix=a&wait=1m", ``, ``},
	{"GET /v1/jobs/1/watch?members=true", ``, ``},
}

// changes checks a watch's reply, written in short, and returns its cursor.
func (r reply) changes(want string) (cursor string) {
	r.t.Helper()
	var page api.Changes
	must(0, json.Unmarshal([]byte(r.ok().body), &page))
	var got []string
	if page.Reset {
		got = append(got, "reset")
	}
	for _, c := range page.Changes {
		switch m := c.Member; {
		case c.Deleted:
			got = append(got, "-"+c.Name())
		case m != nil && m.Placement != nil:
			got = append(got, fmt.Sprintf("%s:%s:%d/%d", m.ID, m.State, *m.Rank, m.Size))
		case m != nil:
			got = append(got, fmt.Sprintf("%s:%s", m.ID, m.State))
		default:
			got = append(got, fmt.Sprintf("%s=%s@%d", c.Key, c.Value, c.Version))
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("%s: got %q, want %q", r.asked, got, want)
	}
	return page.Cursor
}

func TestAWatchTellsOfEveryWayThatAKeyChanges(t *testing.T) {
	n := startWithLeases(t, 1)
	const watch = "GET /v1/watch?prefix=a/&wait=10m&cursor="
	cursor := n.do(watch, "").holds(`"changes":[]`).changes("reset")
	waiting := n.begin(watch+cursor, "")
	n.untilWaiters(1)
	n.do("PUT /v1/meta/b", "").ok()
	n.do("PUT /v1/meta/a/1", "").ok()
	cursor = (<-waiting).holds(`"value":""`).changes("a/1=@2")
	for _, line := range []string{
		"PUT /v1/meta/a/2?lease=1", "PUT /v1/meta/a/3", "DELETE /v1/meta/a/1", "DELETE /v1/meta/a/1", "DELETE /v1/leases/1", "DELETE /v1/meta?prefix=",
	} {
		n.do(line, map[byte]string{'P': "v"}[line[0]]).ok()
	}
	n.do("POST /v1/meta/a/n?add=2", "").ok()
	cursor = n.do(watch+cursor, "").changes("a/2=v@3 a/3=v@4 -a/1 -a/2 -a/3 a/n=2@5")
	n.do("GET /v1/watch?wait=1ms&cursor="+cursor, "").changes("")

	var snapshot bytes.Buffer
	n.do("PUT /v1/meta/a/4", "").ok()
	must(0, n.machine.Save(&snapshot))
	must(0, n.machine.Restore(&snapshot))
	n.do(watch+cursor, "").changes("reset")
}

func TestAWatchOfAJob(t *testing.T) {
	n := startWithLeases(t, 0)
	n.do("POST /v1/jobs", `{"roles":{"w":{"min":2}}}`).ok()
	const keys, members = "GET /v1/jobs/0/watch?wait=10m&cursor=", "GET /v1/jobs/0/watch?members=true&wait=10m&cursor="
	start := n.do(keys, "").changes("reset")
	n.do("PUT /v1/jobs/0/members/a", "").ok()
	n.do("PUT /v1/jobs/0/members/a", `{"incarnation":1}`).ok()
	n.do("PUT /v1/jobs/0/members/b", "").ok()
	n.do("PUT /v1/jobs/0/meta/k?owner=a&incarnation=1", "v").ok()
	n.do("PUT /v1/meta/k", "").ok()
	n.do("DELETE /v1/jobs/0/members/a", "").ok()
	n.do("POST /v1/jobs/0/reform", `{"generation":1}`).ok()
	n.do(keys+start, "").changes("k=v@1 -k")
	cursor := n.do(members+start, "").changes(
		"a:registered b:registered a:registered:0/2 b:registered:1/2 a:unregistered:0/2 -a b:registered")

	ofKeys, ofMembers := n.begin(keys+cursor, ""), n.begin(members+cursor, "")
	n.untilWaiters(2)
	n.do("DELETE /v1/jobs/0?force=true", "").ok()
	(<-ofKeys).fails(api.NotFound, "job")
	(<-ofMembers).fails(api.NotFound, "job")
}

func TestWhatManyMembersShowResetsTheirWatchers(t *testing.T) {
	n := startWithLeases(t, 0)
	n.do("POST /v1/jobs", `{"roles":{"w":{"min":2}}}`).ok()
	for _, id := range []string{"a", "b", "spare"} {
		n.do("PUT /v1/jobs/0/members/"+id, "").ok()
	}
	const watch = "GET /v1/jobs/0/watch?members=true&prefix=b&wait=10m&cursor="
	waiting := n.begin(watch+n.do(watch, "").changes("reset"), "")
	n.untilWaiters(1)
	n.do("PUT /v1/jobs/0/members/a", `{"replace":true,"data":"the root's port"}`).ok()
	cursor := (<-waiting).changes("reset")

	n.do("POST /v1/jobs/0/reform", `{"generation":1}`).ok()
	cursor = n.do(watch+cursor, "").holds(`"more":true`).changes("b:registered")
	n.do(watch+cursor, "").changes("reset") // for the spare's generation
}

func TestAWatchNeedsAQuorumToSayThatNothingHasChanged(t *testing.T) {
	n := start(t, setup{})
	cursor := n.do("GET /v1/watch", "").changes("reset")
	n.do("PUT /v1/meta/k", "").ok()
	n.onSync.Store(failWith(api.Unavailable))
	last := n.do("GET /v1/watch?wait=10m&cursor="+cursor, "").changes("k=@1")
	ahead := (&call{}).watchCursor(n.server.logID(), feed.After(99))
	for _, query := range []string{
		"watch?cursor=" + cursor, "watch?wait=1ms&cursor=" + last, "watch?wait=10m", "watch?wait=10m&cursor=" + ahead,
		"jobs/0/watch?wait=10m&cursor=" + last,
	} {
		n.do("GET /v1/"+query, "").fails(api.Unavailable, "")
	}
}

func TestBadWatches(t *testing.T) {
	n := start(t, setup{Config: Config{ClusterID: func() string { return "ours" }}})
	n.raiseFormat()
	n.do("PUT /v1/namespaces/a", "").ok()
	ours, inA := n.do("GET /v1/watch", "").changes("reset"), n.do("GET /v1/watch?namespace=a", "").changes("reset")
	made := func(cluster string, index uint64) string { return (&call{}).watchCursor(cluster, feed.After(index)) }
	for query, says := range map[string]string{
		"cursor=7":          "from no watch",
		"cursor=ours.1.0.0": "from no watch",
		"cursor=" + strings.Replace(ours, ".0.", ".1.", 1): "from no watch",
		"cursor=" + inA:                       "this namespace",
		"cursor=" + made("theirs", 1):         "another cluster",
		"wait=10m&cursor=" + made("ours", 99): "ahead",
		"members=true":                        "members",
		"wait=1h":                             "wait",
	} {
		n.do("GET /v1/watch?"+query, "").fails(api.BadRequest, says)
	}
	n.do("GET /v1/watch?stale=true&cursor="+made("ours", 99), "").fails(api.Unavailable, "ask another")
	n.do("GET /v1/watch?cursor="+start(t, setup{}).do("GET /v1/watch", "").changes("reset"), "").changes("reset")

	waiting := n.begin("GET /v1/watch?namespace=a&wait=10m&cursor="+inA, "")
	n.untilWaiters(1)
	n.do("PUT /v1/meta/k", "").ok()
	n.do("DELETE /v1/namespaces/a", "").ok()
	(<-waiting).fails(api.NotFound, "deleted")
}
