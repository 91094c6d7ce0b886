package fsm

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
	"github.com/nsd/nsd/internal/table/record"
)

var update = flag.Bool("update", false, "rewrite the unreleased lines of the golden log")

// samples has each operation, with every field set in one of its rows. In this
// order they all succeed on an empty state. Add rows at the end, and change none.
var samples = []api.Op{
	api.SetLimits{},
	api.SetLimits{
		MaxTag: new(api.HighestTag), MaxType: new(uint32(0)), MaxCell: new(uint32(2)),
		MaxNode: new(uint32(300)), MaxJob: new(uint32(70000)), MaxVpid: new(api.HighestID),
	},
	api.AssignTag{},
	api.AssignTag{Name: new("checkpoint")},
	api.DefineType{Name: "particle"},
	api.CreateCell{Site: "lab", Resource: "rack1"},
	api.AddNodes{Names: []string{}},
	api.AddNodes{Names: []string{"n0", "n1"}},
	api.CreateJob{},
	api.CreateJob{Name: new("train"), Cell: new(uint32(0)), Parent: new(uint32(0)), Renew: true},
	api.ReserveVpids{Job: 1, Count: 16},
	api.CreateName{},
	api.DeleteJob{Job: 1, Force: true},
	api.CreateJob{
		Roles: map[string]api.Role{"worker": {Min: 1, Max: 1}}, Ports: &api.PortBlock{First: 9000, Count: 10},
		TTLMs: new(int64(500)), SettleMs: new(int64(0)), RejoinMs: new(int64(1000)),
	},
	api.Register{Job: 3, ID: "m", IP: "10.0.0.1"},
	api.Register{
		Job: 3, ID: "m", Role: new("worker"), Host: "10.0.0.1", IP: "10.0.0.1", PID: 7, Slots: new(uint32(1)),
		Rank: new(uint32(0)), Data: new(""), Incarnation: 1, Replace: true,
	},
	api.JoinGroup{Job: 3, Group: "g", ID: "m", Incarnation: 1},
	api.LeaveGroup{Job: 3, Group: "g", ID: "m", Incarnation: 1},
	api.Arrive{Job: 3, Name: "b", Member: "m", Incarnation: 1, Generation: 1},
	api.DeleteBarrier{Job: 3, Name: "b"},
	state.Silence{Members: []state.Silent{{Who: membership.Ref{Job: 3, ID: "m", Incarnation: 1}, ForMs: 200}}},
	state.Heard{Job: 3, ID: "m", Incarnation: 1},
	api.Reform{Job: 3, Generation: 1, Failure: &api.Failure{Rank: new(uint32(0)), Host: "h", Message: "exit 1"}},
	api.Unregister{Job: 3, ID: "m", Incarnation: 1, Done: true},
	api.Abort{Job: 3, Message: "stop"},
	api.CreateJob{},
	api.Register{Job: 4, ID: "w", IP: "10.0.0.1"},
	api.PutMeta{Key: "k", Value: []byte{}, IfAbsent: true},
	api.PutMeta{Key: "k", IfExists: true},
	api.PutMeta{Job: new(uint32(4)), Key: "k", Value: []byte("1"), Owner: "w", Incarnation: 1},
	api.PutMeta{Job: new(uint32(4)), Key: "k", Value: []byte("2"), IfVersion: new(uint64(3))},
	api.AddMeta{Job: new(uint32(4)), Key: "k", Add: -5},
	api.DeleteMeta{Job: new(uint32(4)), Key: "k", IfVersion: new(uint64(5)), IfExists: true},
	api.DeleteMetaPrefix{Job: new(uint32(0)), Prefix: new("")},
	api.SubmitTasks{Job: 4, Tasks: []api.NewTask{{Payload: []byte("p"), Name: new("n"), MaxAttempts: new(uint32(1))}, {}, {}}},
	api.ClaimTasks{Job: 4, Member: "w", Incarnation: 1, Holding: []uint64{}},
	api.ClaimTasks{Job: 4, Member: "w", Incarnation: 1},
	api.ClaimTasks{Job: 4, Member: "w", Incarnation: 1, Max: new(uint32(2)), Holding: []uint64{0, 1}},
	api.FailTask{Job: 4, Task: 0, Attempt: 1, Message: "exit 1"},
	api.CompleteTask{Job: 4, Task: 1, Attempt: 1, Result: []byte("r")},
	api.RejectTask{Job: 4, Task: 2, Attempt: 1},
	api.CancelTask{Job: 4, Task: 2},
	api.DeleteTasks{Job: 4, State: api.Done},
	api.RetryTasks{Job: 4},
	api.DrainQueue{Job: 4},
	api.ResumeQueue{Job: 4},
	api.AssignTags{Names: []string{"checkpoint", "gradients"}},
	state.Upgrade{Format: 2},
	api.PutNamespace{Name: "vision", QuotaBytes: new(int64(1 << 30))},
	api.PutToken{Name: "ci", SHA256: strings.Repeat("ab", 32), Access: api.WriteAccess, Namespace: "vision"},
	api.DeleteToken{Name: "ci"},
	api.DeleteNamespace{Name: "vision"},
	api.ClaimTasks{Job: 4, Member: "w", Incarnation: 1, SkipFailed: true, Ahead: true},
	api.RetryTask{Job: 4, Task: 1},
	api.CancelTask{Job: 4, Task: 1, State: api.Pending},
	api.CreateJob{Roles: map[string]api.Role{"worker": {Min: 1}}},
	api.Register{Job: 5, ID: "m", IP: "10.0.0.1"},
	api.Reform{Job: 5, Generation: 1, Failure: &api.Failure{}, Member: "m", Output: "o"},
	api.AddOutput{Job: 5, Generation: 1, Member: "m", Host: "h", Rank: new(uint32(0)), Message: "stalled", Output: "o"},
	api.Unregister{Job: 5, ID: "m", Reason: "killed"},
	api.Exclude{Job: 5, Name: "m", Undo: true},
	api.Abort{Job: 5, Generation: 2, Failure: &api.Failure{}, Member: "m", Output: "o"},
	api.CancelJob{Job: 5},
	api.PruneJobs{OlderThanMs: new(int64(0)), WithTasks: true, DryRun: true, From: new(uint32(5))},
	state.Upgrade{Format: 3, Cluster: "c"},
	api.PutToken{Name: "ci", SHA256: strings.Repeat("ab", 32), Access: api.ReadAccess},
	api.ResumeToken{Name: "ci"},
	api.GrantLease{TTLMs: new(int64(500))},
	api.AcquireLock{Name: "l", Lease: 1, Value: "v", Limit: new(uint32(2)), Try: true},
	api.PutMeta{Key: "leased", Lease: 1},
	state.Silence{Leases: []state.SilentLease{{Lease: 1, ForMs: 200}}},
	state.RenewLease{Lease: 1},
	api.ReleaseLock{Name: "l", Lease: 1},
	api.RevokeLease{Lease: 1},
	api.CreateJob{},
	api.Register{Job: 6, ID: "w", IP: "10.0.0.1"},
	api.AddMeta{Job: new(uint32(6)), Key: "k", Add: 1, Owner: "w", Incarnation: 1},
	api.DeleteMeta{Job: new(uint32(6)), Key: "k", Owner: "w", Incarnation: 1},
	api.DeleteMetaPrefix{Job: new(uint32(6)), Prefix: new("k"), Owner: "w", Incarnation: 1},
	api.SubmitTasks{Job: 6, Tasks: []api.NewTask{{Needs: &api.Resources{GPUs: 1, CPUs: 2}}, {}}},
	api.ClaimTasks{
		Job: 6, Member: "w", Incarnation: 1, Max: new(uint32(2)),
		Capacity: &api.Resources{GPUs: 4, CPUs: 8}, Free: &api.Resources{GPUs: 2, CPUs: 4},
	},
	api.CompleteTask{
		Job: 6, Task: 0, Attempt: 1, TookMs: new(int64(5)),
		ResultFile: &api.ResultFile{Path: "/results/0", SHA256: strings.Repeat("ab", 32), Bytes: 1 << 20},
	},
	api.FailTask{Job: 6, Task: 1, Attempt: 1, TookMs: new(int64(5))},
}

// Logs on disk hold these bytes, so a line that was released must never change.
func TestLogEncodingIsPinned(t *testing.T) {
	var got strings.Builder
	header := Header{Term: 7, ElapsedMs: 250, Full: "full", Checkpoint: true}
	fmt.Fprintf(&got, "tick %x\n", entryOf(Header{Term: 1}))
	fmt.Fprintf(&got, "entry %x\n", entryOf(header, Command{Ops: samples[2:4], Batch: true, Key: "k", Wait: time.Second}))
	fmt.Fprintf(&got, "command %x\n", Command{Ops: samples[2:3], Asked: samples[2:4], Key: "k", Caller: "::1", Woken: true}.Encode())
	var names []string
	for _, op := range samples {
		request := keyed("", op).appendRequest(nil)
		decoded, err := decodeOps(request)
		must(t, err)
		equal(t, decoded, []api.Op{op})
		fmt.Fprintf(&got, "%s %x\n", op.OpName(), request)
		names = append(names, op.OpName())
	}
	coversAllOperations(t, names)

	released := string(slices.Concat(
		readReleased(t, "format1/log.golden"), readReleased(t, "format2/log.golden"), readReleased(t, "format3/log.golden")))
	lines, n := slices.Collect(strings.Lines(got.String())), strings.Count(released, "\n")
	for i, want := range slices.Collect(strings.Lines(released)) {
		equal(t, strings.Fields(lines[i]), strings.Fields(want))
	}

	const golden = "testdata/log.golden" // the lines that no release has written
	unreleased := strings.Join(lines[n:], "")
	if *update {
		must(t, os.WriteFile(golden, []byte(unreleased), 0o644))
	}
	want, err := os.ReadFile(golden)
	must(t, err)
	equal(t, strings.Fields(unreleased), strings.Fields(string(want)))
}

func roundTrip(t rapid.TB, c Command, outcome Outcome) {
	t.Helper()
	decoded, err := c.DecodeOutcome(outcome.Encode())
	must(t, err)
	outcome.Namespace = "" // which is not sent
	equal(t, decoded, outcome)
}

func TestOutcomeOfEveryOperationRoundTrips(t *testing.T) {
	c := keyed("", samples...)
	outcome := newNode(t).run(c)
	for _, r := range outcome.Results {
		equal(t, r.Err, nil)
	}
	roundTrip(t, c, outcome)
	roundTrip(t, c, Outcome{Err: &api.Error{Code: api.Overloaded, Message: "later"}})

	encoded := outcome.Encode()
	for size := range encoded {
		if _, err := c.DecodeOutcome(encoded[:size]); err == nil {
			t.Fatalf("decoded the first %d of %d bytes", size, len(encoded))
		}
	}
}

func TestCommandsAndOutcomesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := newNode(t)
		for _, c := range draw(t, rapid.SliceOfN(aCommand, 5, 15)) {
			ops, err := decodeOps(c.appendRequest(nil))
			must(t, err)
			equal(t, ops, c.Ops)
			roundTrip(t, c, n.run(c))
		}
	})
}

func TestNewerEntrySaysSoAndChangesNothing(t *testing.T) {
	known := keyed("", tagOf("a")).Encode()
	withOp := func(name string, fields map[string]int) []byte {
		return Header{Term: 1, ElapsedMs: 5}.Entry([][]byte{known, record.Append(nil, commandHead{}, false, name, fields)})
	}
	format := slices.Concat([]byte{record.Format + 1}, record.Append(nil, Header{}, [][]byte{known}))
	for what, entry := range map[string][]byte{
		"format":       binary.BigEndian.AppendUint32(format, crc32.Checksum(format, castagnoli)),
		"header field": record.Seal(map[string]int{"novel": 1}, [][]byte{known}),
		"operation":    withOp("novel", map[string]int{}),
		"field":        withOp("assign_tag", map[string]int{"novel": 1}),
	} {
		t.Run(what, func(t *testing.T) {
			m := New()
			if _, _, err := m.Apply(1, 1, entry); !errors.Is(err, record.ErrNewer) {
				t.Fatalf("got %v", err)
			}
			equal(t, state.Of(m).View().Hash(), state.Of(New()).View().Hash())
		})
	}
}

func TestRepeatable(t *testing.T) {
	equal(t, keyed("", tagOf("a"), api.DefineType{Name: "a"}).Repeatable(), true)
	equal(t, keyed("", tagOf("a"), api.AssignTag{}).Repeatable(), false)
	equal(t, keyed("k", api.AssignTag{}).Repeatable(), true)
	rapid.Check(t, func(t *rapid.T) {
		n := newNode(t)
		for _, op := range draw(t, rapid.SliceOfN(anOpOf(allOps), 10, 20)) {
			if first := n.do(op); api.Dedupes(op) {
				equal(t, n.do(op), first)
			}
		}
	})
}
