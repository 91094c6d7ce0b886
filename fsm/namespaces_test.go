package fsm

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/table/record"
)

// nodeWith returns a node at the newest format that has the namespaces.
func nodeWith(t rapid.TB, namespaces ...string) node {
	n := newNode(t)
	equal(t, n.do(state.Upgrade{Format: record.Format}).Err, nil)
	for _, name := range namespaces {
		equal(t, n.do(api.PutNamespace{Name: name}).Err, nil)
	}
	return n
}

func (n node) doIn(namespace string, op api.Op) Result {
	outcome := n.run(Command{Namespace: namespace, Ops: []api.Op{op}})
	if outcome.Err != nil {
		return Result{Err: outcome.Err}
	}
	return outcome.Results[0]
}

func TestNamespacesShareOnlyJobIDs(t *testing.T) {
	n := nodeWith(t, "a", "b")
	for i, namespace := range []string{"a", "b", ""} {
		equal(t, n.doIn(namespace, tagOf(namespace+"x")).Reply.(api.Tag).Tag, 2000)
		equal(t, n.doIn(namespace, api.DefineType{Name: namespace + "x"}).Reply.(api.Type).Type, 0)
		equal(t, n.doIn(namespace, api.CreateJob{Name: new("train")}).Reply.(api.Job).Job, uint32(i))
		equal(t, n.run(Command{Namespace: namespace, Key: "k", Ops: []api.Op{api.AssignTag{}}}).Replayed, false)
	}
	equal(t, codeOf(n.doIn("b", api.DeleteJob{Job: 0}).Err), api.NotFound)
	equal(t, codeOf(n.doIn("b", api.CreateJob{Parent: new(uint32(0))}).Err), api.NotFound)
	equal(t, codeOf(n.doIn("c", tagOf("x")).Err), api.NotFound)

	equal(t, n.doIn("b", api.SetLimits{MaxType: new(uint32(0))}).Err, nil)
	equal(t, codeOf(n.doIn("b", api.DefineType{Name: "y"}).Err), api.Exhausted)
	equal(t, n.doIn("a", api.DefineType{Name: "y"}).Err, nil)
}

func TestRefusedJobChangesNothing(t *testing.T) {
	n := nodeWith(t, "team")
	n.do(api.CreateJob{})
	n.do(api.SetLimits{MaxJob: new(uint32(0))})
	for _, op := range []api.Op{api.CreateJob{Parent: new(uint32(0))}, api.CreateJob{}, api.CreateName{}} {
		equal(t, n.doIn("team", op).Err != nil, true)
		team, _ := n.whole().Namespace("team")
		equal(t, team.Jobs.Next(), 0)
	}
}

func TestNoOperationChangesAnotherNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := nodeWith(t, "other")
		work := rapid.SliceOfN(anOpOf(slices.Concat(nameOps, memberOps, metaOps, taskOps)), 10, 40)
		for _, op := range draw(t, work) {
			n.do(op)
		}
		before := tablesOf(n.live())
		for _, op := range draw(t, work) {
			n.doIn("other", op)
		}
		equal(t, tablesOf(n.live()), before)
	})
}

func tablesOf(n *state.Namespace) string {
	var rows strings.Builder
	put := func(section string, row any) { fmt.Fprintf(&rows, "%s %x\n", section, record.Append(nil, row)) }
	for _, part := range []interface{ Save(record.Put) }{n.Jobs, n.Tags, n.Types, n.Members, n.Meta, n.Tasks} {
		part.Save(put)
	}
	return rows.String()
}

func TestDeletedNamespaceTakesItsTokensAndKeepsItsName(t *testing.T) {
	n := nodeWith(t, "a")
	n.do(api.PutToken{Name: "t", SHA256: strings.Repeat("0", 64), Access: api.WriteAccess, Namespace: "a"})
	n.doIn("a", api.CreateJob{})
	n.doIn("a", api.Register{ID: "m", IP: "10.0.0.1"})
	equal(t, codeOf(n.do(api.DeleteNamespace{Name: "a"}).Err), api.Conflict)
	equal(t, codeOf(n.do(api.DeleteNamespace{Name: api.DefaultNamespace}).Err), api.Conflict)

	n.doIn("a", api.Unregister{ID: "m", Incarnation: 1})
	equal(t, n.do(api.DeleteNamespace{Name: "a"}).Err, nil)
	equal(t, n.whole().Tokens.Has("t"), false)
	equal(t, codeOf(n.do(api.PutNamespace{Name: "a"}).Err), api.Conflict)
	equal(t, n.do(api.CreateJob{}).Reply.(api.Job).Job, 1)
}

func TestSkipReachesEveryNamespaceAndLaterOnes(t *testing.T) {
	old := nodeWith(t, "a")
	old.doIn("a", api.CreateJob{})
	old.Skip(100, 10)
	n := newNode(t)
	must(t, n.Restore(bytes.NewReader(old.snapshot())))
	n.do(api.PutNamespace{Name: "later"})
	for i, namespace := range []string{"", "a", "later"} {
		equal(t, n.doIn(namespace, tagOf("x")).Reply.(api.Tag).Tag, 2100)
		equal(t, n.doIn(namespace, api.DefineType{Name: "x"}).Reply.(api.Type).Type, 10)
		equal(t, n.doIn(namespace, api.CreateJob{}).Reply.(api.Job).Job, uint32(101+i))
	}
}

func TestTokenHasTheLeadersTime(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	c := keyed("", api.PutToken{Name: "t", SHA256: strings.Repeat("0", 64), Access: api.ReadAccess})
	outcome := nodeWith(t).apply(entryOf(Header{Term: 1, WallMs: at.UnixMilli()}, c))[0]
	equal(t, outcome.Results[0].Reply, any(api.Token{Name: "t", Access: api.ReadAccess, Namespace: api.DefaultNamespace, CreatedAt: at}))
	roundTrip(t, c, outcome)
}

func TestIdleNamespacesAreCheap(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	n, before := nodeWith(t), heap()
	for i := range 1000 {
		equal(t, n.do(api.PutNamespace{Name: fmt.Sprint("team", i)}).Err, nil)
	}
	cost := heap() - before
	t.Logf("1,000 idle namespaces take %d KiB, and count as %d KiB", cost>>10, n.whole().Bytes()>>10)
	if cost > 10<<20 {
		t.Errorf("that is over 10 MiB")
	}
}

func TestWriteOfARevokedTokenIsRefused(t *testing.T) {
	n, write := nodeWith(t), Command{Owner: "t", Ops: []api.Op{api.AssignTag{}}}
	n.do(api.PutToken{Name: "t", SHA256: strings.Repeat("0", 64), Access: api.WriteAccess})
	equal(t, n.run(write).Err, nil)
	n.do(api.DeleteToken{Name: "t"})
	equal(t, codeOf(n.run(write).Err), api.Unauthorized)
}
