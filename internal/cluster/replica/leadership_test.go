package replica

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

func entryOf(op api.Op) []byte {
	return fsm.Header{}.Entry([][]byte{fsm.Command{Ops: []api.Op{op}}.Encode()})
}

func TestWritesShareAnEntryAndTheQueueIsBounded(t *testing.T) {
	n := found(t, 1, func(cfg *Config) { cfg.Storage.HangLimit = time.Hour }).nodes[0]
	lead, before := n.view.Load().lead, n.machine.Index()
	command := fsm.Command{Ops: []api.Op{api.AssignTag{}}}.Encode()
	release := n.hangDisk()
	_, _, _ = lead.queue.add(command)
	n.c.until("an entry in flight", lead.queue.empty)
	for range maxQueuedCommands {
		if _, _, err := lead.queue.add(command); err != nil {
			t.Fatal(err)
		}
	}
	_, err := n.do(api.AssignTag{})
	wantCode(t, "one more", err, api.Overloaded)
	release()
	n.c.until("the queue to drain", lead.queue.empty)
	n.assigns("the refused one spent no tag", 1+maxQueuedCommands)
	if entries := n.machine.Index() - before; entries > 4 {
		t.Errorf("it took %d entries", entries)
	}
}

func TestTheQueueIsBoundedInBytes(t *testing.T) {
	var q queue
	command := make([]byte, maxEntryBytes/2+1)
	for range maxQueuedBytes / len(command) {
		if b, place, err := q.add(command); err != nil || place != 0 {
			t.Fatalf("got place %d in %v, %v", place, b, err)
		}
	}
	_, _, err := q.add(command)
	wantCode(t, "one more", err, api.Overloaded)
	q.take()
	if _, _, err := q.add(command); err != nil {
		t.Errorf("with room again: %v", err)
	}
}

func TestAnIdleLeaderLogsATickOnlyWhenAKeyIsDue(t *testing.T) {
	simulate(t, 1, newSimCounts(), func(s *simulation) {
		s.calm.Store(true)
		s.addNode(map[string]string{"n1": "n1"}).start()
		s.settle()
		p := s.leader().process.Load()
		if _, err := p.Submit(s.ctx, fsm.Command{Ops: []api.Op{api.AssignTag{}}, Key: "k"}); err != nil {
			s.t.Fatal(err)
		}
		index := p.machine.Index()
		due, _ := p.due()
		for ticks, wait := range []time.Duration{due - time.Second, time.Minute} {
			if time.Sleep(wait); p.machine.Index()-index != uint64(ticks) { // in virtual time
				s.t.Errorf("it has logged %d ticks, not %d", p.machine.Index()-index, ticks)
			}
		}
	})
}

func TestARoundCountsOnlyVotersThatWereAskedAfterItBegan(t *testing.T) {
	servers := serverList{{ID: "a", Voter: true}, {ID: "b", Voter: true}, {ID: "c", Voter: true}, {ID: "learner"}}
	var rs rounds
	rs.init()
	for i, step := range []struct {
		id          raft.ServerID
		round, want uint64
	}{{"a", 2, 0}, {"learner", 2, 0}, {"removed", 2, 0}, {"b", 1, 1}, {"c", 1, 1}, {"c", 2, 2}} {
		if rs.record(servers, step.id, step.round); rs.confirmed != step.want {
			t.Fatalf("step %d: round %d is confirmed, not %d", i, rs.confirmed, step.want)
		}
	}
}

func TestNoAppendLeavesUnderAnOldTerm(t *testing.T) {
	c := found(t, 3, calm)
	old, rest := c.roles()
	lead, behind := old.view.Load().lead, rest[1]
	behind.cut(silent, rest[0]) // so that it stays in the old term
	if _, err := old.Transfer(t.Context(), rest[0].config.Name); err != nil {
		t.Fatal(err)
	}
	if lead.ask(behind.self) {
		t.Error("it passed on its successor's commit index")
	}
}

func TestAnErrorSaysWhetherAWriteMayHaveBeenApplied(t *testing.T) {
	for err, want := range map[error]api.Code{
		raft.ErrNotLeader:                    api.Unavailable,
		raft.ErrEnqueueTimeout:               api.Unavailable,
		raft.ErrLeadershipTransferInProgress: api.Unavailable,
		raft.ErrLeadershipLost:               api.OutcomeUnknown,
		raft.ErrRaftShutdown:                 api.OutcomeUnknown,
	} {
		wantCode(t, err.Error(), classify(err), want)
	}
}

func TestAWriteInDoubtIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	r := &Replica{ctx: t.Context()}
	r.view.Store(newView(r.ctx, server{ID: "a"}, 1))
	doubt, full := api.OutcomeUnknown.Errorf("lost"), api.Overloaded.Errorf("full")
	for _, tc := range []struct {
		repeatable bool
		tries      []error
		want       error
	}{
		{false, []error{errNotLeader, nil}, nil},
		{false, []error{doubt}, doubt},
		{true, []error{doubt, nil}, nil},
		{true, []error{doubt, full}, doubt},
		{true, []error{doubt, errNotLeader}, doubt},
	} {
		ctx, giveUp := context.WithCancel(t.Context())
		name, left := fmt.Sprint(tc), tc.tries
		_, err := atLeader(ctx, r, tc.repeatable, func(*view) (_ struct{}, err error) {
			if err, left = left[0], left[1:]; errors.Is(err, errNotLeader) && len(left) == 0 {
				giveUp()
			}
			return struct{}{}, err
		})
		if giveUp(); !errors.Is(err, tc.want) || len(left) > 0 {
			t.Errorf("%s: got %v with %d tries left", name, err, len(left))
		}
	}
}

func TestAQueueIsUrgentOnceAnyCommandIs(t *testing.T) {
	q := queue{filled: make(chan struct{}, 1)}
	_, _, _ = q.addAs([]byte("a"), true)
	if <-q.filled; q.empty() || q.urgent() {
		t.Error("a patient command must be queued, and not be urgent")
	}
	if _, place, _ := q.add([]byte("b")); place != 1 || !q.urgent() || len(q.filled) == 0 {
		t.Error("the next command must join it, and wake the proposer")
	}
}
