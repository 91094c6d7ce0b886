package fsm

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/notify"
)

// each applies count operations that must succeed, a hundred to an entry, each
// under a key of its own as a client sends it.
func (n node) each(count int, op func(i int) api.Op) {
	for first := 0; first < count; first += 100 {
		var commands []Command
		for i := first; i < min(first+100, count); i++ {
			commands = append(commands, keyed(fmt.Sprint(n.Index(), "/", i), op(i)))
		}
		for _, outcome := range n.apply(entryOf(Header{Term: 1}, commands...)) {
			equal(n.t, outcome.Err, nil)
			equal(n.t, outcome.Results[0].Err, nil)
		}
	}
}

// A batch can repeat an operation 1,000 times, so one that changes little must cost little.
// The memory that it allocates stands for its time, since that is the same on every run.
func TestARepeatedOperationCostsTheSameInALargeJob(t *testing.T) {
	join := func(i int) api.Op { return api.Register{ID: fmt.Sprint("m", i), IP: "10.0.0.1", Replace: true} }
	ranked := func(n node, size int) {
		n.ok(api.CreateJob{Roles: map[string]api.Role{"w": {Min: uint32(size)}}})
		n.each(size, join)
	}
	for name, c := range map[string]struct {
		fill func(n node, size int)
		op   func(i int) api.Op
	}{
		"excluding a stranger": {ranked, func(i int) api.Op { return api.Exclude{Name: "other", Undo: i%2 == 1} }},
		"excluding a rank when another is done": {
			func(n node, size int) { ranked(n, size); n.ok(api.Unregister{ID: "m9", Done: true}) },
			func(i int) api.Op { return api.Exclude{Name: "m0", Undo: i%2 == 1} },
		},
		"replacing a member beside open barriers": {
			func(n node, size int) {
				ranked(n, 2)
				n.each(size, func(i int) api.Op {
					return api.Arrive{Name: fmt.Sprint(i), Member: "m0", Incarnation: 1, Generation: 1}
				})
			},
			func(int) api.Op { return join(0) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			cost := func(size int) uint64 {
				n := nodeWith(t)
				c.fill(n, size)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for _, r := range n.run(keyed("", times(api.MaxBatch, c.op)...)).Results {
					equal(t, r.Err, nil)
				}
				runtime.ReadMemStats(&after)
				return after.TotalAlloc - before.TotalAlloc
			}
			if small, large := cost(10), cost(2000); large > 2*small {
				t.Errorf("the batch allocates %d bytes at a size of 10, and %d at 2,000", small, large)
			}
		})
	}
}

func TestAMemberThatArrivesAgainIsWithdrawnAgain(t *testing.T) {
	n := nodeWith(t)
	n.ok(api.CreateJob{Roles: map[string]api.Role{"w": {Min: 2}}})
	join := api.Register{ID: "a", IP: "10.0.0.1", Replace: true}
	n.ok(api.Register{ID: "b", IP: "10.0.0.1"})
	a := n.ok(join).(api.Member)
	for range 3 {
		n.ok(api.Arrive{Name: "x", Member: "a", Incarnation: a.Incarnation, Generation: 1})
		a = n.ok(join).(api.Member)
		open, _ := n.live().Members.OpenBarriers(0, "")
		equal(t, slices.Collect(open), []api.OpenBarrier{{Name: "x", Absent: 2, Missing: []string{"a", "b"}}})
	}
}

// BenchmarkJobLife reports the time for each member of each step in a job's life.
func BenchmarkJobLife(b *testing.B) {
	for _, size := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint("members=", size), func(b *testing.B) {
			spent := map[string]time.Duration{}
			for b.Loop() {
				n := newNode(b)
				n.ok(api.CreateJob{Roles: map[string]api.Role{"w": {Min: uint32(size)}}})
				step := func(name string, count int, op func(i int) api.Op) {
					start := time.Now()
					n.each(count, op)
					spent[name] += time.Since(start)
				}
				id := func(i int) string { return fmt.Sprint("m", i) }
				join := func(i int) api.Op { return api.Register{ID: id(i), IP: "10.0.0.1", Host: fmt.Sprint("h", i/100)} }
				step("join", size-1, join)
				start := time.Now()
				for i := range size - 1 { // the seal wakes them
					n.Watch(notify.Member(0, id(i)), notify.Job(0))
				}
				spent["join"] += time.Since(start)
				step("seal", 1, func(int) api.Op { return join(size - 1) })
				step("barrier", size, func(i int) api.Op {
					return api.Arrive{Name: "b", Member: id(i), Incarnation: uint64(i + 1), Generation: 1}
				})
				step("reform", 1, func(int) api.Op { return api.Reform{Generation: 1} })
				step("rejoin", size, func(i int) api.Op { return api.Register{ID: id(i), Incarnation: uint64(i + 1)} })
				step("leave", size, func(i int) api.Op { return api.Unregister{ID: id(i), Done: true} })
				job, _ := n.live().Job(0)
				equal(b, job.State, api.Finished)
			}
			for name, d := range spent {
				b.ReportMetric(float64(d.Nanoseconds())/float64(b.N*size), name+"-ns/member")
			}
		})
	}
}

const manyRows = 1_000_000

// BenchmarkDelete times the operations that remove any number of rows in one entry.
func BenchmarkDelete(b *testing.B) {
	for _, c := range []struct {
		name string
		fill func(*tx)
		op   api.Op
	}{
		{"tasks/job", fillTasks, api.DeleteJob{Force: true}},
		{"tasks/done", fillTasks, api.DeleteTasks{State: api.Done}},
		{"keys/job", fillKeys, api.DeleteJob{Force: true}},
		{"keys/prefix", fillKeys, api.DeleteMetaPrefix{Job: job0, Prefix: new("key/")}},
		{"members/job", fillMembers, api.DeleteJob{Force: true}},
	} {
		b.Run(c.name, func(b *testing.B) {
			n := poolNode(b)
			c.fill(n.tx())
			full := n.whole()
			full.Recount(n.live())
			for b.Loop() {
				n.Replace(full.Clone()) // as just after a snapshot, which is the slower case
				n.ok(c.op)
			}
			equal(b, n.live().Bytes() < full.Bytes()/1000, true)
		})
	}
}

func BenchmarkRetry(b *testing.B) {
	const dead = 100_000
	n := poolNode(b)
	t := n.tx()
	for id := range uint64(dead) {
		t.must(api.SubmitTasks{Tasks: []api.NewTask{{MaxAttempts: new(uint32(1))}}})
		t.must(m1Claims)
		t.must(api.FailTask{Task: id, Attempt: 1})
	}
	full := n.whole()
	full.Recount(n.live())
	for b.Loop() {
		n.Replace(full.Clone())
		equal(b, n.ok(api.RetryTasks{}), any(api.Retried{Retried: dead}))
	}
}

func (t *tx) must(op api.Op) {
	if err := t.applyAll([]api.Op{op})[0].Err; err != nil {
		panic(err)
	}
}

func fillTasks(t *tx) {
	for range manyRows / api.MaxBatch {
		t.must(api.SubmitTasks{Tasks: slices.Repeat([]api.NewTask{{Payload: []byte("--seed 1")}}, api.MaxBatch)})
	}
	for id := range uint64(manyRows) {
		t.must(m1Claims)
		t.must(api.CompleteTask{Task: id, Attempt: 1})
	}
}

func fillKeys(t *tx) {
	for i := range manyRows {
		t.must(api.PutMeta{Job: job0, Key: fmt.Sprint("key/", i), Value: []byte("value")})
	}
}

func fillMembers(t *tx) {
	for i := range manyRows {
		t.must(api.Register{ID: fmt.Sprint("w", i), IP: "10.0.0.1"})
	}
}
