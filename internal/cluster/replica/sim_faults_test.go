package replica

import (
	"context"
	"slices"
	"strings"
	"time"
)

// A simFault strikes, and returns what heals it, or nil if it could not strike.
type simFault struct {
	name   string
	strike func(*simulation) (heal func())
}

var simFaults = []simFault{
	{"kill", func(s *simulation) func() { n := s.victim(); n.kill(); return n.start }},
	{"stop", (*simulation).stopGently},
	{"power", func(s *simulation) func() { return s.cutPowerAt(s.victim(), "") }},
	{"power-snapshot", (*simulation).cutPowerInSnapshot},
	{"power-install", (*simulation).cutPowerInInstall},
	{"power-pair", (*simulation).cutPowerOfPair},
	{"power-all", (*simulation).cutAllPower},
	{"slow-disk", func(s *simulation) func() { return s.victim().slowDown() }},
	{"partition", func(s *simulation) func() { return s.net.cut(false, around(s.victim().name, s.victim().name)) }},
	{"reject", func(s *simulation) func() { return s.net.cut(true, around(s.victim().name)) }},
	{"one-way", (*simulation).cutOneWay},
	{"storm", func(s *simulation) func() { s.net.storms.Add(1); return func() { s.net.storms.Add(-1) } }},
	{"snapshot", (*simulation).forceSnapshot},
	{"transfer", (*simulation).transfer},
	{"join", (*simulation).join},
	{"remove", (*simulation).remove},
	{"wipe", (*simulation).wipe},
}

// leader returns a node that believes that it leads or, if none does, any node.
func (s *simulation) leader() *simNode {
	for _, n := range s.nodes() {
		if p := n.process.Load(); p != nil && p.view.Load().lead != nil {
			return n
		}
	}
	return pick(s.plan, s.nodes())
}

func (s *simulation) follower() *simNode { return pick(s.plan, s.nodesBut(s.leader())) }

func (s *simulation) victim() *simNode { return pick(s.plan, []*simNode{s.leader(), s.follower()}) }

func (s *simulation) stopGently() func() {
	n := s.victim()
	if p := n.process.Load(); p != nil {
		p.Leave()
	}
	n.kill()
	return n.start
}

func (n *simNode) slowDown() (heal func()) {
	n.slowDisk.Add(1)
	return func() { n.slowDisk.Add(-1) }
}

// awaitWrite returns when the node begins a write with word in its label, or has
// begun none for a while.
func (s *simulation) awaitWrite(n *simNode, word string) bool {
	for timeout := time.After(300 * time.Millisecond); n.process.Load() != nil; {
		select {
		case w := <-s.writes:
			if w.node == n && strings.Contains(w.label, word) {
				return true
			}
		case <-timeout:
			return false
		}
	}
	return false
}

// cutPowerAt strikes in a write with word in its label, or in one of the next two.
func (s *simulation) cutPowerAt(n *simNode, word string) func() {
	if !s.awaitWrite(n, word) {
		return nil
	}
	for range pick(s.plan, []int{0, 0, 1, 2}) {
		s.awaitWrite(n, "")
	}
	n.cutPower()
	return n.start
}

func (s *simulation) cutPowerInSnapshot() func() {
	n := s.victim()
	if p := n.process.Load(); p != nil {
		go p.raft.Snapshot()
	}
	return s.cutPowerAt(n, "snapshot")
}

func (s *simulation) cutPowerInInstall() func() {
	n := s.follower()
	if !s.leaveBehind(n) {
		return nil
	}
	return s.cutPowerAt(n, "snapshot")
}

func (s *simulation) forceSnapshot() func() {
	if !s.leaveBehind(s.follower()) {
		return nil
	}
	return func() {}
}

// cutPowerOfPair aims at the leader's overlapped sync. Only one follower hears of
// an entry, and syncs it well before the leader. Both lose power, and the leader
// returns first, to a majority that may lack the entry.
func (s *simulation) cutPowerOfPair() func() {
	leader, follower := s.leader(), s.follower()
	defer leader.slowDown()()
	defer s.net.cut(true, around(leader.name, follower.name))()
	s.awaitWrite(leader, "append")
	time.Sleep(s.plan.between(time.Millisecond, 40*time.Millisecond))
	leader.cutPower()
	follower.cutPower()
	leader.start()
	return follower.start
}

func (s *simulation) cutAllPower() func() {
	leader, nodes := s.leader(), s.nodes()
	heal := leader.slowDown()
	s.awaitWrite(leader, "append")
	time.Sleep(s.plan.between(100*time.Microsecond, 40*time.Millisecond))
	for _, n := range nodes {
		n.cutPower()
	}
	heal()
	defer s.net.cut(true, func(_, _ string) bool { return true })() // until every disk has been looked at
	for _, n := range nodes {
		n.start()
	}
	if !s.changing {
		s.checkMajorityStored(nodes)
	}
	return func() {}
}

func (s *simulation) cutOneWay() func() {
	a := s.victim()
	b := pick(s.plan, s.nodesBut(a))
	return s.net.cut(false, func(from, to string) bool { return from == a.name && to == b.name })
}

// leaveBehind cuts a node off, and has the leader trim the log that it needs.
// Waiting for the leader to do that by itself would take most of a run.
func (s *simulation) leaveBehind(n *simNode) bool {
	const trailing = 4
	p := s.leader().process.Load()
	if p == nil || p.view.Load().lead == nil {
		return false
	}
	defer s.net.cut(true, around(n.name))()
	ctx, cancel := context.WithTimeout(p.ctx, electionTimeout)
	defer cancel()
	for range 2 * trailing {
		if _, err := checkpointCall.do(ctx, p.Replica, true, struct{}{}); err != nil { // an entry that gives no tag
			return false
		}
	}
	settings := p.raft.ReloadableConfig()
	settings.TrailingLogs = trailing
	return p.raft.ReloadConfig(settings) == nil && await(ctx, p.raft.Snapshot()) == nil
}

// ask makes an operator's call on any node, while the faults go on.
func (s *simulation) ask(call func(context.Context, *Replica)) func() {
	p := pick(s.plan, s.nodes()).process.Load()
	if p == nil {
		return nil
	}
	s.callers.Go(func() { call(p.ctx, p.Replica) })
	return func() {}
}

func (s *simulation) transfer() func() {
	target := pick(s.plan, []string{"", s.follower().name})
	return s.ask(func(ctx context.Context, r *Replica) { _, _ = r.Transfer(ctx, target) })
}

func (s *simulation) join() func() {
	if len(s.nodes()) >= 5 {
		return nil
	}
	s.changing = true
	s.addNode(nil).start()
	return func() {}
}

// spare returns a node to lose for good, if that leaves so many that hold the log.
func (s *simulation) spare(leave int) *simNode {
	n := s.victim()
	if len(s.sound) <= leave || !slices.Contains(s.sound, n) {
		return nil
	}
	s.sound, s.changing = slices.DeleteFunc(s.sound, func(other *simNode) bool { return other == n }), true
	return n
}

func (s *simulation) remove() func() {
	n := s.spare(3)
	if n == nil {
		return nil
	}
	n.removing.Store(true)
	s.dismissed.Store(n.name, true)
	s.ask(func(ctx context.Context, r *Replica) { _ = r.Remove(ctx, n.name) }) // settle sees it through
	return func() {}
}

func (s *simulation) wipe() func() {
	n := s.spare(max(2, len(s.nodes())-1)) // one at a time
	if n == nil {
		return nil
	}
	n.wipe()
	return n.start
}
