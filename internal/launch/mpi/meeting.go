package mpi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
)

// A meeting is a barrier of any set of ranks, which may be of several jobs. Once a node's own have come,
// its launcher tells the first of the launchers, which answers when all have. They write to each other's jobs,
// so that one job may end before the other has read:
//
//	nsd/mpi/GENERATION/mail/TO/MEETING/FROM
type meeting struct {
	present map[*Rank]chan struct{} // for each that runs here, closed when it has come
	done    chan struct{}
	id      uint64
	err     error
}

// A launcher is the address of a node of any job.
type launcher struct {
	job        uint32
	generation uint64
	node       int
}

func (n *Node) self() launcher {
	return launcher{n.member.Job, n.member.Generation, int(*n.member.Rank)}
}

func (l launcher) worldKey(world string) string {
	return keyPrefix(l.generation) + "worlds/" + world + "/"
}

func (l launcher) mailKey(meeting string, from launcher) string {
	return fmt.Sprintf("%smail/%d/%s/%d.%d", keyPrefix(l.generation), l.node, meeting, from.job, from.node)
}

// Meet returns once all of procs have called it with the same name and, in whatever order, the same procs.
// If there is a name, it returns a number that is theirs alone.
func (r *Rank) Meet(ctx context.Context, name string, procs []Proc) (id uint64, err error) {
	if name == "" && slices.Equal(procs, []Proc{{r.World.Name, AllRanks}}) {
		r.Barrier(ctx)
		return 0, nil
	}
	set, err := r.resolve(ctx, procs)
	if err != nil {
		return 0, r.explain(ctx, "join the ranks of another job", err)
	}
	if name == "" && len(set.ranks) == 1 && len(set.ranks[r.World.Name]) == r.World.Size() {
		r.Barrier(ctx)
		return 0, nil
	}
	m := r.World.node.attend(r, fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q%v", name, set.ranks))), set)
	select {
	case <-m.done:
		return m.id, m.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// A procSet is the same on every node, however a request has listed it.
type procSet struct {
	ranks     map[string][]int // sorted, by world
	launchers []launcher       // sorted
	here      []*Rank
}

func (r *Rank) resolve(ctx context.Context, procs []Proc) (set procSet, err error) {
	n, launchers := r.World.node, map[launcher]bool{}
	set.ranks = map[string][]int{}
	for _, p := range procs {
		set.ranks[p.World] = append(set.ranks[p.World], p.Rank)
	}
	for world, ranks := range set.ranks {
		if n.world(world) == nil {
			if err := n.goPublic(ctx); err != nil { // first, since the other side waits for this one's layout too
				return set, err
			}
		}
		layout, here, err := r.Describe(ctx, world)
		if err != nil {
			return set, err
		}
		if slices.Sort(ranks); ranks[0] == AllRanks {
			ranks = make([]int, layout.Size())
			for i := range ranks {
				ranks[i] = i
			}
		}
		if ranks = slices.Compact(ranks); ranks[len(ranks)-1] >= layout.Size() {
			return set, ErrNoSuchRank
		}
		set.ranks[world] = ranks
		home, _ := homeOf(world)
		for _, rank := range ranks {
			launchers[launcher{home.job, home.generation, layout.FirstNode + layout.nodeOf(rank)}] = true
		}
		for _, peer := range here {
			if _, in := slices.BinarySearch(ranks, peer.Number); in {
				set.here = append(set.here, peer)
			}
		}
	}
	if !slices.Contains(set.here, r) {
		return set, ErrNoSuchRank
	}
	set.launchers = slices.SortedFunc(maps.Keys(launchers), func(a, b launcher) int {
		return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.generation, b.generation), a.node-b.node)
	})
	return set, nil
}

// goPublic lets other jobs read the addresses of this node's ranks from now on.
func (n *Node) goPublic(ctx context.Context) (err error) {
	n.public.Store(true)
	for _, w := range n.worlds.Range {
		err = cmp.Or(err, w.(*World).share(ctx))
	}
	return err
}

// attend adds r to its next meeting of a set. All count alike, so they agree on which that is.
func (n *Node) attend(r *Rank, digest string, set procSet) *meeting {
	n.mu.Lock()
	defer n.mu.Unlock()
	r.attended[digest]++
	key := fmt.Sprint(digest, ".", r.attended[digest])
	m := n.meetings[key]
	if m == nil {
		m = &meeting{present: map[*Rank]chan struct{}{}, done: make(chan struct{})}
		for _, peer := range set.here {
			m.present[peer] = make(chan struct{})
		}
		n.meetings[key] = m
		n.background.Go(func() { n.hold(key, m, set.launchers) })
	}
	close(m.present[r])
	return m
}

// hold keeps a meeting that has failed, for the ranks that have yet to come.
func (n *Node) hold(key string, m *meeting, launchers []launcher) {
	defer close(m.done)
	for r, present := range m.present {
		select {
		case <-present:
		case <-r.exited:
			m.err = ErrPeerGone
		case <-n.ctx.Done():
			m.err = n.ctx.Err()
			return
		}
	}
	if first := launchers[0]; first == n.self() {
		m.id, m.err = n.lead(key, launchers[1:], m.err)
	} else {
		m.id, m.err = n.follow(key, first, m.err)
	}
	if m.err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.meetings, key)
	} else if n.Stopping.Err() == nil {
		n.Notef("a collective call of MPI has failed: %v", m.err)
	}
}

// lead waits for the other launchers, and tells them the meeting's number or that it has failed.
func (n *Node) lead(key string, others []launcher, failure error) (uint64, error) {
	failure = cmp.Or(failure, forEach(others, func(l launcher) error {
		_, err := n.receive(key, l)
		return err
	}))
	id := 1 + rand.Uint64N(1<<62)
	return id, cmp.Or(failure, forEach(others, func(l launcher) error {
		if failure != nil {
			if running, _ := runs(n.ctx, n.Client, l.job, l.generation); !running {
				return nil // nobody would delete the key
			}
		}
		return n.send(key, l, id, failure)
	}))
}

func (n *Node) follow(key string, leader launcher, failure error) (id uint64, err error) {
	if err = n.send(key, leader, 0, failure); err == nil {
		id, err = n.receive(key, leader)
	}
	if err != nil {
		_, _ = n.Client.JobMeta(leader.job).Delete(n.ctx, leader.mailKey(key, n.self())) // which may be unread
	}
	return id, err
}

// send writes a number or, after a failure, nothing.
func (n *Node) send(meeting string, to launcher, number uint64, failure error) error {
	var value []byte
	if failure == nil {
		value = strconv.AppendUint(nil, number, 10)
	}
	return put(n.ctx, n.Client.JobMeta(to.job), to.mailKey(meeting, n.self()), value)
}

func (n *Node) receive(meeting string, from launcher) (uint64, error) {
	key := n.self().mailKey(meeting, from)
	value, err := n.awaitKey(n.ctx, from, n.member.Job, key)
	if err != nil {
		return 0, err
	}
	n.background.Go(func() { _, _ = n.Session.Meta().Delete(n.ctx, key) }) // or else it goes with the generation
	if len(value) == 0 {
		return 0, ErrPeerGone
	}
	return strconv.ParseUint(string(value), 10, 64)
}

// maxCalls is how many requests one meeting has open at a time.
const maxCalls = 32

func forEach(launchers []launcher, call func(launcher) error) error {
	var calls sync.WaitGroup
	open, failures := make(chan struct{}, maxCalls), make([]error, len(launchers))
	for i, l := range launchers {
		open <- struct{}{}
		calls.Go(func() {
			failures[i] = call(l)
			<-open
		})
	}
	calls.Wait()
	return cmp.Or(failures...)
}
