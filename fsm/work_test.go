package fsm

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/dump"
	"github.com/nsd/nsd/internal/state/membership"
	"github.com/nsd/nsd/internal/state/notify"
)

var job0 = new(uint32(0))

// poolNode has job 0, with the members m1 and m2 as incarnations 1 and 2.
func poolNode(t rapid.TB) node {
	n := newNode(t)
	n.ok(api.CreateJob{})
	n.ok(api.Register{ID: "m1", IP: "10.0.0.1"})
	n.ok(api.Register{ID: "m2", IP: "10.0.0.2"})
	return n
}

func (n node) ok(op api.Op) any {
	n.t.Helper()
	r := n.do(op)
	equal(n.t, r.Err, nil)
	return r.Reply
}

func tasksOf(count int) api.SubmitTasks {
	return api.SubmitTasks{Tasks: slices.Repeat([]api.NewTask{{Payload: []byte("p"), MaxAttempts: new(uint32(1))}}, count)}
}

var (
	m1Claims   = api.ClaimTasks{Member: "m1", Incarnation: 1}
	m2Claims   = api.ClaimTasks{Member: "m2", Incarnation: 2}
	m1TimesOut = state.Silence{Members: []state.Silent{{Who: membership.Ref{ID: "m1", Incarnation: 1}, ForMs: api.DefaultTTLMs}}}
)

// wakes applies op, and reports whether that woke a waiter for the topic.
func (n node) wakes(op api.Op, topic notify.Topic) bool {
	n.t.Helper()
	changed, stop := n.Watch(topic)
	defer stop()
	n.ok(op)
	return closed(changed)
}

func TestKeysAndTasksFollowTheirMember(t *testing.T) {
	for want, departures := range map[api.TaskState][]api.Op{
		api.Dead:    {m1TimesOut, api.Register{ID: "m1", IP: "10.0.0.1", Replace: true}},
		api.Pending: {api.Unregister{ID: "m1"}},
	} {
		for _, departure := range departures {
			n, owned := poolNode(t), api.PutMeta{Job: job0, Key: "mine", Owner: "m1", Incarnation: 1}
			n.ok(owned)
			n.ok(api.PutMeta{Job: job0, Key: "taken", Owner: "m1", Incarnation: 1})
			n.ok(api.PutMeta{Job: job0, Key: "taken", Owner: "m2", Incarnation: 2})
			n.ok(tasksOf(1))
			n.ok(m1Claims)

			equal(t, n.wakes(departure, notify.Meta(job0, "mine")), true)
			left := slices.Collect(n.live().Meta.List(job0, "", ""))
			equal(t, left, []api.Meta{{Key: "taken", Value: []byte{}, Version: 3, Owner: "m2"}})
			task, _ := n.live().Task(0, 0)
			equal(t, task.State, want)
			for _, late := range []api.Op{owned, m1Claims, api.CompleteTask{Attempt: 1}} {
				equal(t, codeOf(n.do(late).Err), api.Fenced)
			}
		}
	}
}

func TestKeysAndTasksWakeTheirWaiters(t *testing.T) {
	n := poolNode(t)
	equal(t, n.wakes(api.PutMeta{Key: "k"}, notify.Meta(job0, "k")), false)
	equal(t, n.wakes(api.AddMeta{Job: job0, Key: "k"}, notify.Meta(job0, "k")), true)
	equal(t, n.wakes(api.DeleteMeta{Key: "k"}, notify.Meta(nil, "k")), true)
	equal(t, n.wakes(api.DeleteMetaPrefix{Job: job0, Prefix: new("")}, notify.Meta(job0, "k")), true)

	n.ok(tasksOf(3))
	equal(t, n.wakes(m1Claims, notify.Task(0, 0)), false)
	equal(t, n.wakes(api.CompleteTask{Attempt: 1}, notify.Task(0, 0)), true)
	equal(t, n.wakes(api.CancelTask{Task: 1}, notify.Queue(0)), false)
	n.ok(m1Claims)
	equal(t, n.wakes(m1TimesOut, notify.Queue(0)), true)
}

func TestDeletingAJobFreesItsKeysAndTasks(t *testing.T) {
	n := poolNode(t)
	n.ok(api.PutMeta{Job: job0, Key: "k", Owner: "m1", Incarnation: 1})
	n.ok(api.SubmitTasks{Tasks: []api.NewTask{{Name: new("a")}, {}}})
	n.ok(m1Claims)
	equal(t, n.wakes(api.DeleteJob{Force: true}, notify.Job(0)), true)
	equal(t, n.live().Meta.Bytes()+n.live().Tasks.Bytes(), 0)
	for _, op := range []api.Op{api.PutMeta{Job: job0, Key: "k"}, api.AddMeta{Job: job0, Key: "k"}, tasksOf(1), api.DrainQueue{}, m1Claims} {
		equal(t, codeOf(n.do(op).Err), api.NotFound)
	}
}

func TestClosedJobSendsWorkersHome(t *testing.T) {
	n := poolNode(t)
	n.ok(tasksOf(1))
	n.ok(api.Abort{Message: "stop"})
	equal(t, n.ok(m1Claims), any(api.Claim{Tasks: []api.Attempt{}, Shutdown: true}))
	equal(t, codeOf(n.do(tasksOf(1)).Err), api.Conflict)
}

func TestRetriedClaimGetsWhatStillRuns(t *testing.T) {
	n, payload := poolNode(t), make([]byte, 10_000)
	n.ok(api.SubmitTasks{Tasks: []api.NewTask{{Payload: payload}, {Payload: payload}}})
	claim := keyed("k", api.ClaimTasks{Member: "m1", Incarnation: 1, Max: new(uint32(2))})
	first := n.run(claim)
	equal(t, n.live().Retries.Bytes() < 1000, true)
	equal(t, n.run(claim), replayOf(first))

	n.ok(api.RejectTask{Attempt: 1})
	n.ok(m2Claims)
	equal(t, n.run(claim).Results[0].Reply, any(api.Claim{Tasks: []api.Attempt{{Task: 1, Attempt: 1, Payload: payload}}}))
	_, needed, _ := n.live().WouldClaim(m1Claims, "k")
	equal(t, needed, true)
}

func TestWouldClaimAgreesWithTheLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := poolNode(t)
		n.ok(state.Upgrade{Format: draw(t, rapid.IntRange(2, 3))})
		for _, op := range draw(t, rapid.SliceOfN(anOpOf(slices.Concat(taskOps, taskOps, memberOps)), 20, 40)) {
			claim, ok := op.(api.ClaimTasks)
			if !ok {
				n.do(op)
				continue
			}
			empty, needed, err := n.live().WouldClaim(claim, "")
			x := n.tx()
			got := x.applyAll([]api.Op{op})[0]
			equal(t, api.AsError(err), got.Err)
			if equal(t, needed, x.changed); err == nil && !needed {
				equal(t, any(empty), got.Reply)
			}
		}
	})
}

func TestWorkGoesOnWhenFull(t *testing.T) {
	n, named := poolNode(t), api.SubmitTasks{Tasks: []api.NewTask{{Name: new("a")}}}
	n.ok(named)
	n.ok(tasksOf(2))
	n.ok(api.AddMeta{Key: "k"})
	whileFull := func(op api.Op) api.Code {
		return codeOf(n.apply(entryOf(Header{Term: 1, Full: "full"}, keyed("", op)))[0].Results[0].Err)
	}
	for _, op := range []api.Op{tasksOf(1), api.PutMeta{Key: "k"}, api.AddMeta{Key: "new"}} {
		equal(t, whileFull(op), api.NoSpace)
	}
	for _, op := range []api.Op{
		named, m1Claims, m1Claims, m1Claims, api.CompleteTask{Attempt: 1, Result: []byte("r")}, api.FailTask{Task: 1, Attempt: 1},
		api.RejectTask{Task: 2, Attempt: 1}, api.RetryTasks{}, api.DrainQueue{}, api.ResumeQueue{}, api.CancelTask{Task: 1},
		api.DeleteTasks{State: api.Done}, api.AddMeta{Key: "k"}, api.DeleteMeta{Key: "k"}, api.DeleteMetaPrefix{Prefix: new("")},
	} {
		equal(t, whileFull(op), "")
	}
}

func TestSkipMovesVersionsTasksAndAttempts(t *testing.T) {
	n := poolNode(t)
	n.ok(api.CreateJob{})
	n.ok(api.PutMeta{Job: job0, Key: "k", Owner: "m1", Incarnation: 1})
	n.ok(tasksOf(1))
	n.ok(m1Claims)
	n.Skip(100, 0)
	equal(t, n.ok(api.PutMeta{Job: job0, Key: "k", IfAbsent: true}), any(api.MetaVersion{Version: 102}))
	equal(t, n.ok(api.SubmitTasks{Job: 1, Tasks: []api.NewTask{{}}}), any(api.TaskIDs{Tasks: []uint64{100}}))
	task, _ := n.live().Task(0, 0)
	equal(t, task, api.Task{State: api.Pending, Attempt: 101, Member: "m1", Payload: []byte("p")})
}

func TestDumpsOfKeysAndTasks(t *testing.T) {
	n := poolNode(t)
	n.ok(api.PutMeta{Job: job0, Key: "addr", Value: []byte("a\tb\n\xff"), Owner: "m1", Incarnation: 1})
	n.ok(api.PutMeta{Key: "flag"})
	n.ok(tasksOf(1))
	n.ok(m1Claims)
	n.ok(api.FailTask{Attempt: 1, Message: "exit 1\n"})
	var text strings.Builder
	must(t, dump.Write(&text, n.live(), "meta"))
	must(t, dump.Write(&text, n.live(), "tasks"))
	equal(t, strings.ReplaceAll(text.String(), "\t", "→"), `Dump of Name Service Metadata Tracker
Num: 1→Jobid: (null)→Key: flag→Version: 2→Owner: (null)→Value: ""
Num: 2→Jobid: 0→Key: addr→Version: 1→Owner: m1→Value: "a\tb\n\xff"
Dump of Name Service Task Tracker
Num: 1→Jobid: 0→Task: 0→Name: (null)→State: dead→Attempt: 1→Member: m1→Payload: "p"→Result: ""→`+
		`Message: "attempt 1 failed on member m1 (host 10.0.0.1): exit 1\n"
`)
}
