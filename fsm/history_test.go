package fsm

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/history"
	"github.com/nsd/nsd/internal/state/membership"
)

var oneWorker = map[string]api.Role{"w": {Min: 1}}

func historyNode(t testing.TB) node {
	return nodeWith(t)
}

// at applies operations that must succeed at a time on the leader's wall clock, and
// returns the last reply.
func (n node) at(wallMs int64, ops ...api.Op) (reply any) {
	n.t.Helper()
	for _, r := range n.apply(entryOf(Header{Term: 1, WallMs: wallMs}, keyed("", ops...)))[0].Results {
		equal(n.t, r.Err, nil)
		reply = r.Reply
	}
	return reply
}

// events returns those of job 0.
func (n node) events() []api.Event {
	events, err := n.live().Events(0, 0)
	must(n.t, err)
	return slices.Collect(events)
}

func (n node) described(id uint32) api.Job {
	job, err := n.live().Job(id)
	must(n.t, err)
	return job
}

func wall(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func TestAJobTellsItsStory(t *testing.T) {
	n := historyNode(t)
	n.do(api.PutToken{Name: "ci", SHA256: strings.Repeat("0", 64), Access: api.WriteAccess})
	n.apply(entryOf(Header{Term: 1, WallMs: 1000}, Command{Owner: "ci", Ops: []api.Op{api.CreateJob{Name: new("train"), Roles: oneWorker}}}))
	n.at(2000, api.Register{ID: "a", Host: "h"})
	failure := api.Failure{Rank: new(uint32(0)), Host: "h", Message: "exit status 1"}
	n.at(3000, api.Reform{Generation: 1, Failure: &failure, Member: "a", Output: "ValueError"})
	n.at(2500, api.Register{ID: "a", Incarnation: 1}) // under a leader whose clock is behind
	n.at(5000, api.Unregister{ID: "a", Done: true})
	n.at(6000, api.CreateJob{Name: new("train"), Renew: true})

	restarted := newNode(t)
	must(t, restarted.Restore(bytes.NewReader(n.snapshot())))
	for _, n := range []node{n, restarted} {
		equal(t, n.events(), []api.Event{
			{Seq: 1, At: wall(1000), Kind: api.EventCreated, Generation: 1, Message: "it was created by ci"},
			{Seq: 2, At: wall(2000), Kind: api.EventSealed, Generation: 1, Message: "size 1, world size 1"},
			{Seq: 3, At: wall(3000), Kind: api.EventFailure, Generation: 1, Message: "exit status 1", Member: "a", Host: "h", Rank: failure.Rank, Output: "ValueError"},
			{Seq: 4, At: wall(3000), Kind: api.EventReformed, Generation: 2, Message: "restart 1"},
			{Seq: 5, At: wall(3000), Kind: api.EventSealed, Generation: 2, Message: "size 1, world size 1"},
			{Seq: 6, At: wall(5000), Kind: api.EventFinished, Generation: 2, Message: "every rank is done"},
		})
		j := n.described(0)
		equal(t, []any{j.Name, j.Label, j.Owner, j.CreatedAt, j.LastFailure.At, j.EndedAt}, []any{"", "train", "ci", wall(1000), wall(3000), wall(5000)})
	}
}

func TestAWrongClockSpoilsNoLaterJob(t *testing.T) {
	n := historyNode(t)
	n.at(9e12, api.CreateJob{})
	n.at(1000, api.CreateJob{}, api.CancelJob{Job: 0}, api.CancelJob{Job: 1})
	equal(t, []time.Time{n.described(0).EndedAt, n.described(1).EndedAt}, []time.Time{wall(9e12), wall(1000)})
}

func TestAJobKeepsItsFirstFailureAndItsLastEvents(t *testing.T) {
	n := historyNode(t)
	n.at(1, api.CreateJob{Roles: oneWorker}, api.Register{ID: "a"})
	for generation := range uint64(100) {
		n.at(1, api.Reform{Generation: generation + 1, Failure: &api.Failure{Message: fmt.Sprint(generation)}}, api.Register{ID: "a", Incarnation: 1})
	}
	events := n.events()
	equal(t, len(events), 1+api.MaxEvents)
	equal(t, []any{events[0].Kind, events[0].Message, events[1].Seq}, []any{api.EventFailure, "0", uint64(103)})

	before := historyNode(t).live().Bytes()
	n.at(1, api.DeleteJob{Force: true})
	equal(t, n.live().Bytes(), before)
}

func TestManyLossesAreFewEvents(t *testing.T) {
	n := historyNode(t)
	n.at(1, api.CreateJob{})
	var all state.Silence
	for i := range 1001 {
		m := n.at(1, api.Register{ID: fmt.Sprint(i)}).(api.Member)
		all.Members = append(all.Members, state.Silent{Who: membership.Ref{ID: m.ID, Incarnation: m.Incarnation}, ForMs: api.DefaultTTLMs})
	}
	n.at(1, state.Silence{Members: all.Members[:1000]})
	n.tick(60_000)
	n.at(1, all)
	var messages []string
	for _, e := range n.events()[3:] {
		messages = append(messages, e.Message)
	}
	equal(t, messages, []string{
		`the member "2" timed out`, `the member "3" timed out; 996 more went at about that time`, `the member "1000" timed out`,
	})
	equal(t, n.events()[4].MoreLost, 996)
}

func TestAStallKeepsTheStacksOfAFewNodes(t *testing.T) {
	n := historyNode(t)
	n.at(1, api.CreateJob{Roles: oneWorker}, api.Abort{Message: "it stalled"})
	for i := range 100 {
		n.at(1, api.AddOutput{Generation: 1, Member: fmt.Sprint(i / 2), Output: "a stack"})
	}
	var members string
	for _, e := range n.events() {
		members += e.Member
	}
	equal(t, members, "01234567")
	equal(t, codeOf(n.do(api.AddOutput{Generation: 2, Member: "a"}).Err), api.Conflict)
}

func TestAJobFromBeforeTheUpgrade(t *testing.T) {
	n := newNode(t)
	n.at(0, api.CreateJob{Name: new("old")}, api.Register{ID: "a"}, api.Unregister{ID: "a"})
	n.tick(1e6)
	n.at(0, state.Upgrade{Format: 2})
	n.at(1000, api.CreateJob{Name: new("old"), Renew: true})
	must(t, n.Restore(bytes.NewReader(n.snapshot())))

	j := n.described(0)
	equal(t, []any{j.Label, j.CreatedAt, len(n.events())}, []any{"old", time.Time{}, 0})
	equal(t, slices.Collect(n.live().JobIndex.Jobs(history.Filter{Label: "old"}, math.MaxUint32, true)), []uint32{1, 0})
	n.tick(999)
	equal(t, n.prune(api.PruneJobs{}, 1000), nil)
	n.tick(1)
	equal(t, n.prune(api.PruneJobs{}, 1000), []uint32{0})
}
