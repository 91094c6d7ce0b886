package fsm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

// queued returns a node where lease 1 holds the lock l under the token 1, and the other leases wait.
func queued(t *testing.T, leases int) node {
	n := nodeWith(t, "other")
	n.do(state.Upgrade{Format: 3})
	for lease := range uint64(leases) {
		n.run(keyed("", api.GrantLease{}, api.AcquireLock{Name: "l", Lease: lease + 1}))
	}
	return n
}

func timeoutOf(lease uint64) state.Silence {
	return state.Silence{Leases: []state.SilentLease{{Lease: lease, ForMs: api.DefaultTTLMs}}}
}

func (n node) keys() (keys []string) {
	for _, job := range []*uint32{nil, new(uint32(0)), new(uint32(1))} {
		for m := range n.live().Meta.List(job, "", "") {
			keys = append(keys, m.Key)
		}
	}
	return keys
}

func TestEachWayToLeaveHandsOnAndWakesOneWaiter(t *testing.T) {
	for _, op := range []api.Op{api.ReleaseLock{Name: "l", Lease: 1}, api.RevokeLease{Lease: 1}, timeoutOf(1)} {
		n := queued(t, 3)
		second, _ := n.Watch(notify.Turn("l", 2))
		third, _ := n.Watch(notify.Turn("l", 3))
		equal(t, n.do(op).Err, nil)
		equal(t, n.live().Locks.Get("l"), api.Lock{Name: "l", Limit: 1, Holders: []api.Holder{{Lease: 2, FencingToken: 2}}, Waiting: 1})
		<-second
		select {
		case <-third:
			t.Errorf("%s woke a waiter whose turn it is not", op.OpName())
		default:
		}
	}
}

func TestALeaseTakesAlongTheKeysThatStillHaveIt(t *testing.T) {
	n := queued(t, 2)
	first, second := new(uint32(0)), new(uint32(1))
	n.run(keyed("", api.CreateJob{}, api.CreateJob{},
		api.PutMeta{Key: "goes", Lease: 1}, api.PutMeta{Job: first, Key: "goes too", Lease: 1}, api.PutMeta{Job: second, Key: "dropped", Lease: 1},
		api.PutMeta{Key: "added", Value: []byte("1"), Lease: 1}, api.AddMeta{Key: "added", Add: 1},
		api.PutMeta{Key: "freed", Lease: 1}, api.PutMeta{Key: "freed"},
		api.PutMeta{Key: "moved", Lease: 1}, api.PutMeta{Key: "moved", Lease: 2},
		api.PutMeta{Key: "new/", Lease: 1}, api.DeleteMetaPrefix{Prefix: new("new/")}, api.PutMeta{Key: "new/"},
		api.DeleteJob{Job: 1}))
	loaded := newNode(t)
	must(t, loaded.Restore(bytes.NewReader(n.snapshot())))
	for _, n := range []node{n, loaded} {
		n.do(timeoutOf(1))
		equal(t, n.keys(), []string{"freed", "moved", "new/"})
		equal(t, codeOf(n.do(api.PutMeta{Key: "late", Lease: 1}).Err), api.Fenced)
	}
	equal(t, loaded.whole().Bytes(), n.whole().Bytes())
}

func TestAForeignOrEndedLeaseChangesNothing(t *testing.T) {
	n := queued(t, 2)
	n.do(api.RevokeLease{Lease: 2})
	n.run(Command{Namespace: "other", Ops: []api.Op{api.GrantLease{}}})
	for _, lease := range []uint64{2, 3, 4} {
		before := n.View()
		for _, op := range []api.Op{
			api.AcquireLock{Name: "m", Lease: lease}, api.ReleaseLock{Name: "l", Lease: lease},
			api.PutMeta{Key: "k", Lease: lease}, api.RevokeLease{Lease: lease}, state.RenewLease{Lease: lease},
		} {
			equal(t, codeOf(n.do(op).Err), api.Fenced)
		}
		before.Index = n.Index()
		equal(t, n.View().Hash(), before.Hash())
	}
}

func TestAGuardedBatchIsAllOrNothing(t *testing.T) {
	n := queued(t, 2)
	held, absent := api.Condition{Lock: "l", FencingToken: 1}, api.Condition{Key: "k", Version: new(uint64(0))}
	guarded := func(key string, conditions ...api.Condition) Command {
		return Command{Key: key, If: conditions, Ops: []api.Op{tagOf("t"), api.AddMeta{Key: "k", Add: 1}}}
	}
	first := n.run(guarded("key", held, absent))
	equal(t, first.Err, nil)
	equal(t, codeOf(n.run(guarded("", held, absent)).Err), api.PreconditionFailed)
	equal(t, codeOf(n.run(guarded("key", held)).Err), api.KeyReused)
	equal(t, n.run(guarded("", api.Condition{Key: "k", Version: new(uint64(1))})).Err, nil)

	n.do(timeoutOf(1))
	equal(t, n.run(guarded("key", held, absent)).Results, first.Results)
	equal(t, codeOf(n.run(guarded("another", held)).Err), api.Fenced)
	k, _ := n.live().Meta.Get(nil, "k")
	equal(t, string(k.Value), "2")

	known := Command{If: []api.Condition{held}, Ops: []api.Op{tagOf("t")}}
	_, answered := n.AnswerKnown(known)
	equal(t, answered || known.Repeatable() || known.CheckFormat(2) == nil, false)
}

func TestLeasesAndWaitersCountAndAReleaseAlwaysFits(t *testing.T) {
	n := queued(t, 4)
	n.run(keyed("", api.GrantLease{}, api.PutMeta{Key: "large", Value: make([]byte, 2*minMargin)}))
	n.do(api.PutNamespace{Name: api.DefaultNamespace, QuotaBytes: new(int64(1))})
	equal(t, codeOf(n.do(api.GrantLease{}).Err), api.NoSpace)
	equal(t, codeOf(n.do(api.AcquireLock{Name: "l", Lease: 5}).Err), api.NoSpace)
	for _, op := range []api.Op{
		api.AcquireLock{Name: "l", Lease: 2}, state.RenewLease{Lease: 1},
		api.ReleaseLock{Name: "l", Lease: 1}, api.RevokeLease{Lease: 2}, timeoutOf(3),
	} {
		before := n.live().Bytes()
		equal(t, n.do(op).Err, nil)
		equal(t, n.live().Bytes() <= before, true)
	}
	equal(t, n.live().Locks.Get("l").Holders, []api.Holder{{Lease: 4, FencingToken: 4}})
}

func TestARestoreEndsLeasesAndMovesTheirNumbersFarAhead(t *testing.T) {
	var last uint64
	for _, restores := range []uint64{1, 2} { // of the same backup
		n := queued(t, 2)
		n.do(api.PutMeta{Key: "k", Lease: 1})
		n.Skip(0, 0)
		n.whole().MarkRestored(restores)
		equal(t, len(n.keys())+len(slices.Collect(n.live().Locks.Leases(0))), 0)
		lease := n.do(api.GrantLease{}).Reply.(api.Lease).Lease
		got := n.do(api.AcquireLock{Name: "l", Lease: lease}).Reply.(api.Acquired)
		equal(t, got.Held && min(lease, got.FencingToken) > last+1e12, true)
		last = max(lease, got.FencingToken)
	}
}
