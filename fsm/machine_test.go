package fsm

import (
	"bytes"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/notify"
)

func TestFullRefusesOnlyNewData(t *testing.T) {
	n, retried := busyNode(t), keyed("retried", api.CreateName{})
	first := n.run(retried)
	whileFull := func(c Command) Outcome { return n.apply(entryOf(Header{Term: 1, Full: "the disk is full"}, c))[0] }

	before := n.live().Bytes()
	for _, op := range []api.Op{
		tagOf("new"), api.AssignTag{}, api.DefineType{Name: "new"}, api.CreateCell{Site: "lab", Resource: "new"},
		api.AddNodes{Names: []string{"n0", "new"}}, api.CreateJob{}, api.CreateJob{Name: new("new")}, api.CreateName{},
	} {
		equal(t, whileFull(keyed("k", op)).Results, []Result{{Err: &api.Error{Code: api.NoSpace, Message: "the disk is full"}}})
	}
	equal(t, n.live().Bytes(), before)

	for _, op := range []api.Op{
		tagOf("checkpoint"), api.DefineType{Name: "particle"}, api.CreateCell{Site: "lab", Resource: "rack1"},
		api.AddNodes{Names: []string{"n1"}}, api.CreateJob{Name: new("train")}, api.ReserveVpids{Count: 1},
		api.DeleteJob{Job: 1}, api.SetLimits{MaxType: new(uint32(9))},
	} {
		equal(t, whileFull(keyed(op.OpName(), op)).Results[0].Err, nil)
	}
	equal(t, whileFull(retried), replayOf(first))
	equal(t, n.do(tagOf("new")).Err, nil)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestWaitersWakeByTopic(t *testing.T) {
	topics := []notify.Topic{notify.Index, notify.Tag("a"), notify.Tag("b"), notify.Type("a")}
	n := newNode(t)
	woken := func(act func()) (got []notify.Topic) {
		var channels []<-chan struct{}
		for _, topic := range topics {
			changed, stop := n.Watch(topic)
			defer stop()
			channels = append(channels, changed)
		}
		act()
		for i, changed := range channels {
			if closed(changed) {
				got = append(got, topics[i])
			}
		}
		return got
	}
	equal(t, woken(func() { n.do(tagOf("a")) }), []notify.Topic{notify.Index, notify.Tag("a")})
	equal(t, woken(func() { n.do(tagOf("a")) }), []notify.Topic{notify.Index})
	equal(t, woken(func() { n.do(api.DefineType{Name: "a"}) }), []notify.Topic{notify.Index, notify.Type("a")})
	equal(t, woken(func() { n.Advance(9) }), []notify.Topic{notify.Index})
	equal(t, n.Index(), 9)
	equal(t, woken(func() { equal(t, n.Restore(strings.NewReader("bad")) != nil, true) }), nil)
	equal(t, woken(func() { must(t, n.Restore(bytes.NewReader(n.snapshot()))) }), topics)
}

func TestStoppingLeavesOtherWaitersAlone(t *testing.T) {
	n := newNode(t)
	_, stopWoken := n.Watch(notify.Index)
	n.Advance(1)
	_, stopPeer := n.Watch(notify.Index)
	changed, stop := n.Watch(notify.Index)
	defer stop()
	stopWoken()
	stopPeer()
	equal(t, closed(changed), false)
	n.Advance(2)
	equal(t, closed(changed), true)
}

func TestAnswerKnownAgreesWithTheLog(t *testing.T) {
	n := busyNode(t)
	// Its first try is refused in part, and is settled once another defines "late".
	mixed := keyed("mixed", tagOf("x"), api.DefineType{Name: "late"})
	n.do(api.SetLimits{MaxType: new(uint32(0))})
	equal(t, codeOf(n.run(mixed).Results[1].Err), api.Exhausted)
	n.do(api.SetLimits{MaxType: new(uint32(1))})
	n.do(mixed.Ops[1])

	known := tagOf("checkpoint")
	for _, c := range []Command{keyed("", known, api.DefineType{Name: "particle"}), keyed("unused", known), keyed("busy", known), mixed} {
		outcome, ok := n.AnswerKnown(c)
		equal(t, ok, true)
		equal(t, outcome, n.run(c))
	}
	for _, op := range []api.Op{tagOf("new"), api.AssignTag{}, api.DefineType{Name: "checkpoint"}, api.CreateJob{Name: new("train")}} {
		_, ok := n.AnswerKnown(keyed("", known, op))
		equal(t, ok, false)
	}
}
