package fsm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/idempotency"
	"github.com/nsd/nsd/internal/state/membership"
)

// A bounded node has a quota, on the cluster or on its one busy namespace. It fails
// the test when an entry takes the size past the stated bound.
type bounded struct {
	node
	header    Header
	namespace string
	quota     int64
	keys      int
}

func newBounded(t rapid.TB, quota int64, ofNamespace bool) *bounded {
	b := &bounded{node: nodeWith(t, "team", "other"), header: Header{Term: 1, QuotaBytes: quota}, namespace: "team", quota: quota}
	own := int64(1 << 40) // with none, its fair share would come first
	if ofNamespace {
		b.header.QuotaBytes, own = own, quota
	}
	b.do(api.PutNamespace{Name: "team", QuotaBytes: &own})
	return b
}

func (b *bounded) used() int64 {
	if b.header.QuotaBytes == b.quota {
		return b.whole().Bytes()
	}
	n, _ := b.whole().Namespace(b.namespace)
	return n.Bytes()
}

// send applies a batch under a new key.
func (b *bounded) send(ops ...api.Op) []Result {
	b.keys++
	outcome := b.apply(entryOf(b.header, Command{Namespace: b.namespace, Key: fmt.Sprint(b.keys), Ops: ops}))[0]
	equal(b.t, outcome.Err, nil)
	if bound := b.quota + margin(b.quota) + overshoot; b.used() > bound {
		b.t.Fatalf("after %s, the size is %d, past the bound of %d", ops[0].OpName(), b.used(), bound)
	}
	return outcome.Results
}

func (b *bounded) code(op api.Op) api.Code { return codeOf(b.send(op)[0].Err) }

func times(n int, op func(int) api.Op) (ops []api.Op) {
	for i := range n {
		ops = append(ops, op(i))
	}
	return ops
}

func long(prefix any) string { return fmt.Sprintf("%-*v", api.MaxNameBytes-1, prefix) + "." }

func forBothQuotas(t *testing.T, quota int64, test func(*testing.T, *bounded)) {
	t.Run("cluster", func(t *testing.T) { test(t, newBounded(t, quota, false)) })
	t.Run("namespace", func(t *testing.T) { test(t, newBounded(t, quota, true)) })
}

func TestResultsUseTheMarginAndNoMore(t *testing.T) {
	forBothQuotas(t, 4<<20, func(t *testing.T, b *bounded) {
		b.send(api.CreateJob{}, api.Register{ID: "w", IP: "10.0.0.1"}, api.SubmitTasks{Tasks: make([]api.NewTask, 300)})
		claim := func(most uint32) api.Claim {
			return b.send(api.ClaimTasks{Member: "w", Incarnation: 1, Max: &most})[0].Reply.(api.Claim)
		}
		complete := func(task uint64) api.Code {
			return b.code(api.CompleteTask{Task: task, Attempt: 1, Result: make([]byte, 250_000)})
		}
		equal(t, len(claim(100).Tasks), 100)
		var task uint64
		for ; b.used() < b.quota; task++ {
			equal(t, complete(task), "")
		}
		refused := claim(1)
		equal(t, len(refused.Tasks) == 0 && strings.Contains(refused.NoSpace, "quota"), true)
		equal(t, b.code(tagOf("new")), api.NoSpace)
		for ; b.used() < b.quota+minMargin; task++ {
			equal(t, complete(task), "")
		}
		equal(t, complete(task), api.NoSpace)

		equal(t, b.code(api.DeleteTasks{State: api.Done}), "")
		equal(t, complete(task), "")
		equal(t, len(claim(1).Tasks), 1)
	})
}

func TestARetryOfDeadTasksPaysForAllOfThem(t *testing.T) {
	forBothQuotas(t, 4<<20, func(t *testing.T, b *bounded) {
		b.send(api.CreateJob{}, api.Register{ID: "w", IP: "10.0.0.1"},
			api.SubmitTasks{Tasks: slices.Repeat([]api.NewTask{{MaxAttempts: new(uint32(1))}}, api.MaxBatch)})
		b.send(api.ClaimTasks{Member: "w", Incarnation: 1, Max: new(uint32(api.MaxBatch))})
		b.send(times(900, func(i int) api.Op { return api.FailTask{Task: uint64(i), Attempt: 1} })...)
		for task := uint64(900); ; task++ { // up to just short of the margin's end
			room := b.quota + margin(b.quota) - b.used() - 10_000
			if room <= 0 {
				break
			}
			equal(t, b.code(api.CompleteTask{Task: task, Attempt: 1, Result: make([]byte, min(room+1000, api.MaxValueBytes))}), "")
		}
		equal(t, b.code(api.RetryTasks{}), api.NoSpace)
		equal(t, b.code(api.RetryTask{}), "")
		equal(t, b.code(api.DeleteTasks{State: api.Done}), "")
		equal(t, b.send(api.RetryTasks{})[0].Reply, any(api.Retried{Retried: 899}))
	})
}

func TestAClaimByAWorkerWithLongNamesStaysWithinTheBound(t *testing.T) {
	forBothQuotas(t, 400_000, func(t *testing.T, b *bounded) {
		b.send(api.CreateJob{}, api.Register{ID: long("w"), Host: long("h"), IP: "10.0.0.1"}, api.SubmitTasks{Tasks: make([]api.NewTask, api.MaxBatch)})
		for i := 0; b.used() < b.quota-3000; i++ {
			equal(t, b.code(tagOf(long(i))), "")
		}
		claim := b.send(api.ClaimTasks{Member: long("w"), Incarnation: 1, Max: new(uint32(api.MaxBatch))})[0].Reply.(api.Claim)
		equal(t, len(claim.Tasks), 789)
	})
}

func TestFullNamespaceLeavesOthersAlone(t *testing.T) {
	b := newBounded(t, 1, true)
	equal(t, b.code(tagOf("first")), "")
	equal(t, b.code(tagOf("second")), api.NoSpace)
	equal(t, b.code(tagOf("first")), "")
	equal(t, b.code(api.PutToken{Name: "t", SHA256: strings.Repeat("0", 64), Access: api.ReadAccess}), "")
	b.namespace = "other"
	equal(t, b.code(tagOf("second")), "")
}

func TestARunningJobEndsThoughTheMarginIsUsedUp(t *testing.T) {
	forBothQuotas(t, 1<<20, func(t *testing.T, b *bounded) {
		const pool, ranked = 0, 1
		b.send(api.CreateJob{}, api.Register{ID: "w", IP: "10.0.0.1"}, api.SubmitTasks{Tasks: make([]api.NewTask, 20)},
			api.ClaimTasks{Member: "w", Incarnation: 1, Max: new(uint32(20))},
			api.CreateJob{Roles: oneWorker}, api.Register{Job: ranked, ID: "n", IP: "10.0.0.1"})
		for task := uint64(0); b.code(api.CompleteTask{Task: task, Attempt: 1, Result: make([]byte, api.MaxValueBytes)}) == ""; {
			task++
		}
		b.header.Full = "it is full"
		job := new(uint32(ranked))
		for _, op := range []api.Op{
			api.PutMeta{Job: job, Key: "mine"}, api.AddMeta{Job: job, Key: "mine"}, api.PutMeta{Key: "nsd/k"},
			api.PutMeta{Job: new(uint32(pool)), Key: "nsd/k", Owner: "w", Incarnation: 1}, api.Register{Job: ranked, ID: "new"},
		} {
			equal(t, b.code(op), api.NoSpace)
		}
		for _, op := range []api.Op{
			api.PutMeta{Job: job, Key: "round", Owner: "n", Incarnation: 1}, api.PutMeta{Job: job, Key: "nsd/outcome"},
			api.AddMeta{Job: job, Key: "torchrun/1/exit"}, api.Arrive{Job: ranked, Name: "exit", Member: "n", Incarnation: 1, Generation: 1},
			api.Reform{Job: ranked, Generation: 1, Failure: &api.Failure{Message: "it stalled"}},
			api.AddOutput{Job: ranked, Generation: 1, Member: "n"}, api.Register{Job: ranked, ID: "n", Incarnation: 1},
			api.Abort{Job: ranked, Message: "it stalled again"},
			api.PutToken{Name: "t", SHA256: strings.Repeat("0", 64), Access: api.AdminAccess}, api.PutNamespace{Name: "new"},
		} {
			equal(t, b.send(op)[0].Err, nil)
		}
	})
}

func TestBarriersPayForAbsentMembers(t *testing.T) {
	forBothQuotas(t, 16<<20, func(t *testing.T, b *bounded) {
		b.send(api.CreateJob{Roles: map[string]api.Role{"w": {Min: 2000, Max: 2000}}})
		b.send(times(2000, func(i int) api.Op { return api.Register{ID: fmt.Sprint(i), IP: "10.0.0.1"} })...)
		arrive := func(i int) api.Op { return api.Arrive{Name: long(i), Member: "0", Incarnation: 1, Generation: 1} }
		results := b.send(times(150, arrive)...)
		equal(t, codeOf(results[0].Err), "")
		equal(t, codeOf(results[149].Err), api.NoSpace)
		equal(t, b.code(api.Arrive{Name: long(0), Member: "1", Incarnation: 2, Generation: 1}), "")
	})
}

func manyRoles() api.CreateJob {
	op := api.CreateJob{Roles: map[string]api.Role{}}
	for i := range api.MaxRoles {
		op.Roles[long(i)] = api.Role{Min: 1, Max: 1}
	}
	return op
}

func TestKeptRepliesCountAndDeletesStillWork(t *testing.T) {
	forBothQuotas(t, 8<<20, func(t *testing.T, b *bounded) {
		b.send(manyRoles())
		batch := append([]api.Op{api.ReserveVpids{Count: 1}}, times(999, func(int) api.Op { return api.Reform{Generation: 9} })...)
		equal(t, codeOf(b.send(batch...)[999].Err), api.TooLarge)
		for range 8 {
			b.send(batch...)
		}
		equal(t, b.code(api.ReserveVpids{Count: 1}), api.NoSpace)
		equal(t, b.code(api.DeleteJob{}), "")
		b.keys--
		equal(t, b.code(api.DeleteJob{}), "") // a retry, where a second delete would be not_found
	})
}

func TestDeleteWorksWithAFullRetryTable(t *testing.T) {
	n := nodeWith(t)
	n.do(api.CreateJob{})
	shared := make([]byte, 1<<20)
	for i := range idempotency.MaxBytes / len(shared) {
		n.live().Retries.Put(&idempotency.Entry{Key: fmt.Sprint(i), ExpiresMs: idempotency.KeepMs, Results: shared})
	}
	equal(t, codeOf(n.run(keyed("tag", api.AssignTag{})).Err), api.Overloaded)
	equal(t, n.run(keyed("delete", api.DeleteJob{})).Results, []Result{{Reply: api.Empty{}}})
	n.do(api.PutNamespace{Name: "other"})
	equal(t, n.run(Command{Namespace: "other", Key: "tag", Ops: []api.Op{api.AssignTag{}}}).Err, nil)
}

// What cannot be refused must add nothing past the margin, however little: a state
// can hold millions of jobs or members, and each may have its turn.
func TestNothingGrowsPastTheMargin(t *testing.T) {
	for _, op := range []api.Op{
		api.CancelJob{},
		api.CancelJob{Job: 1},
		api.ClaimTasks{Member: "idle", Incarnation: 1, SkipFailed: true},
		api.Unregister{ID: "idle", Reason: long("why")},
		api.Unregister{Job: 1, ID: long("busy"), Reason: long("why")},
		state.Silence{Members: []state.Silent{{Who: membership.Ref{Job: 1, ID: long("busy"), Incarnation: 1}, ForMs: api.DefaultTTLMs}}},
	} {
		b, owner := newBounded(t, 1<<30, true), strings.Repeat("o", 63)
		b.do(api.PutToken{Name: owner, SHA256: strings.Repeat("0", 64), Access: api.AdminAccess})
		b.send(api.CreateJob{}, api.Register{ID: "idle", IP: "10.0.0.1"})
		b.send(api.CreateJob{Roles: map[string]api.Role{"w": {Min: 1, Max: 1}}}, api.Register{Job: 1, ID: long("busy"), IP: "10.0.0.1"})
		b.send(api.SubmitTasks{Job: 1, Tasks: make([]api.NewTask, 9)}, api.ClaimTasks{Job: 1, Member: long("busy"), Incarnation: 1, Max: new(uint32(9))})
		b.send(times(5, func(i int) api.Op { return api.PutMeta{Key: fmt.Sprint(i), Value: make([]byte, api.MaxValueBytes)} })...)
		b.do(api.PutNamespace{Name: b.namespace, QuotaBytes: new(int64(1))})

		before := b.used()
		equal(t, b.run(Command{Namespace: b.namespace, Owner: owner, Ops: []api.Op{op}}).Results[0].Err, nil)
		if grown := b.used() - before; grown > 0 {
			t.Errorf("%s added %d bytes", op.OpName(), grown)
		}
	}
}

// greedy has batches that add as much as they can for what they send. Job 0 is a
// pool and job 1 has ranks; member i of each has the incarnation i+1.
var greedy = []func(round int) []api.Op{
	func(int) []api.Op {
		return times(200, func(i int) api.Op {
			return api.Register{Job: uint32(i % 2), ID: long(i / 2), Incarnation: uint64(i/2 + 1), Data: new(strings.Repeat("d", api.MaxDataBytes))}
		})
	},
	func(int) []api.Op { return []api.Op{api.SubmitTasks{Tasks: make([]api.NewTask, api.MaxBatch)}} },
	func(r int) []api.Op {
		return []api.Op{api.ClaimTasks{Member: long(r % 100), Incarnation: uint64(r%100 + 1), Max: new(uint32(api.MaxBatch))}}
	},
	func(r int) []api.Op {
		return times(3, func(i int) api.Op {
			return api.CompleteTask{Task: uint64(3*r + i), Attempt: 1, Result: make([]byte, api.MaxValueBytes)}
		})
	},
	func(r int) []api.Op {
		return times(50, func(i int) api.Op {
			return api.FailTask{Task: uint64(999 - (50*r+i)%1000), Attempt: 1, Message: strings.Repeat("m", api.MaxMessageBytes)}
		})
	},
	func(r int) []api.Op {
		return times(400, func(i int) api.Op {
			return api.Arrive{Job: 1, Name: long(400*r + i), Member: long(0), Incarnation: 1, Generation: 1}
		})
	},
	func(r int) []api.Op {
		return times(3, func(i int) api.Op {
			return api.PutMeta{Job: new(uint32(1)), Key: fmt.Sprint("nsd/", 3*r+i), Value: make([]byte, api.MaxValueBytes)}
		})
	},
	func(r int) []api.Op {
		names := make([]string, 60_000)
		for i := range names {
			names[i] = fmt.Sprint(r, ".", i)
		}
		return []api.Op{api.AssignTags{Names: names}}
	},
	func(int) []api.Op {
		return times(api.MaxBatch, func(i int) api.Op {
			if i == 0 {
				return api.ReserveVpids{Count: 1}
			}
			return api.Reform{Job: 2, Generation: 9}
		})
	},
	func(r int) []api.Op { // a delete that frees little, and whose kept reply is long
		return append([]api.Op{api.CancelTask{Task: uint64(r)}}, times(900, func(i int) api.Op { return api.Unregister{ID: long(-1 - i)} })...)
	},
	func(int) []api.Op {
		var report state.Silence
		for i := range 100 {
			report.Members = append(report.Members, state.Silent{Who: membership.Ref{ID: long(i), Incarnation: uint64(i + 1)}, ForMs: api.DefaultTTLMs})
		}
		return []api.Op{report}
	},
}

func TestNoSequencePassesTheMargin(t *testing.T) {
	for seed := range 12 {
		steps := rapid.SliceOfN(rapid.IntRange(0, 1<<16), 25, 25).Example(seed)
		b := newBounded(t, 2<<20, seed%2 == 0)
		b.send(api.CreateJob{}, api.CreateJob{Roles: map[string]api.Role{"w": {Min: 100, Max: 100}}}, manyRoles())
		b.send(times(200, func(i int) api.Op {
			return api.Register{Job: uint32(i % 2), ID: long(i / 2), Host: long("h"), IP: "10.0.0.1"}
		})...)
		b.send(greedy[1](0)...)
		for round, step := range steps {
			b.send(greedy[step%len(greedy)](round)...)
			b.send(anOpOf(slices.Concat(memberOps, metaOps, taskOps)).Example(step))
		}
		equal(t, b.used() >= b.quota, true) // or it proved nothing

		loaded, err := state.Load(bytes.NewReader(b.snapshot()))
		must(t, err)
		equal(t, loaded.Bytes(), b.whole().Bytes())
	}
}
