// Package mpi is what the ranks of an MPI program need of their launchers, whichever
// protocol they ask in: each other's addresses, published names, and new ranks.
//
// A [Node] serves the ranks that one launcher runs in one generation. It holds what
// they store, trades that with the other launchers, and answers them from memory. So the
// cluster's work grows with launchers, and not with ranks. The packages below this one
// are the wire protocols, which turn requests into calls of a [Rank].
package mpi

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
)

// cleanUpTimeout bounds the calls to a cluster that may be down, once the ranks are gone.
const cleanUpTimeout = 5 * time.Second

// Config is what a node needs of its launcher.
type Config struct {
	Client  *client.Client
	Session *client.Session // which is ranked
	TTLMs   int64           // of the job
	// Start starts the ranks of a spawned world.
	Start func(*World) error
	// Initialized is told once, when the ranks pass their first barrier, which as a rule is in MPI_Init.
	Initialized func()
	// Fail is told why the generation cannot go on, maybe more than once. The rank may be nil.
	Fail func(*Rank, error)
	// Notef tells the user why a request was refused, which the protocols have no room for.
	Notef func(format string, args ...any)
	// Stopping ends once the ranks have been told to stop.
	Stopping context.Context
	// Succeeded is closed once all ranks here have exited with 0.
	Succeeded <-chan struct{}
}

// A Node serves one launcher's ranks, in one generation of its job.
type Node struct {
	Config
	ctx          context.Context // ends when the ranks are gone
	member       api.Member
	names        names
	exchange     *exchange // nil in a job of one node
	background   sync.WaitGroup
	firstBarrier sync.Once

	worlds       sync.Map    // the *World of each name, of those that have had ranks here
	layouts      sync.Map    // the Layout of each other one that has been asked for
	addressBooks sync.Map    // the *addressBook of each name
	public       atomic.Bool // other launchers may ask for the addresses of the ranks here

	mu       sync.Mutex
	meetings map[string]*meeting

	ranksOnHost  int          // of the job's own world
	spawns       atomic.Int64 // so far
	spawnedRanks atomic.Int64 // that have not ended
}

// NewNode returns a node that serves until ctx ends.
func NewNode(ctx context.Context, cfg Config) *Node {
	m := cfg.Session.Member()
	return &Node{
		Config: cfg, ctx: ctx, member: m, meetings: map[string]*meeting{},
		names: names{client: cfg.Client, job: m.Job, generation: m.Generation},
	}
}

// Join returns this node's part of the job's own world, whose ranks run those programs.
func (n *Node) Join(programs []Program) (_ *World, err error) {
	m := n.member
	layout := Layout{Name: worldName(m, m.Job), Sizes: []int{int(m.Slots)}}
	if m.Size > 1 {
		n.public.Store(true)
		n.exchange = &exchange{client: n.Client, session: n.Session, member: m}
		if layout, err = n.exchange.layout(n.ctx); err != nil {
			return nil, err
		}
	}
	w := n.newWorld(layout, programs, int(m.FirstSlot), int(m.Slots))
	w.Job, w.Node, w.exchange = m.Job, int(*m.Rank), n.exchange
	n.ranksOnHost = max(int(m.Slots), layout.SharedHosts[m.Host])
	n.worlds.Store(w.Name, w)
	return w, nil
}

func (n *Node) world(name string) *World {
	stored, _ := n.worlds.Load(name)
	w, _ := stored.(*World)
	return w
}

// Serves reports whether a world has ranks here.
func (n *Node) Serves(world string) bool { return n.world(world) != nil }

// Rank returns nil for one that does not run here.
func (n *Node) Rank(p Proc) *Rank {
	if w := n.world(p.World); w != nil {
		if local := p.Rank - w.Ranks[0].Number; local >= 0 && local < len(w.Ranks) {
			return w.Ranks[local]
		}
	}
	return nil
}

// RanksOnHost counts the job's on this machine, whichever launcher runs them, and those spawned here.
func (n *Node) RanksOnHost() int { return n.ranksOnHost + int(n.spawnedRanks.Load()) }

// Close removes what the ranks have left in the cluster, once the node's context has ended.
// over says that the generation is, for the other nodes too. If it goes on without this
// one, the keys of the exchange stay, and this node's own go when it leaves.
func (n *Node) Close(over bool) {
	n.background.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	if n.exchange != nil && (over || proc.Closed(n.Succeeded)) {
		n.exchange.close(ctx)
	} else if n.exchange == nil && n.public.Load() {
		_, _ = n.Session.Meta().DeletePrefix(ctx, keyPrefix(n.member.Generation))
	}
	// Lookups ignore a name that is left.
	if m := n.member; over && m.Size > 1 { // a machine that is lost takes its guardian along
		_ = CleanUp(ctx, n.Client, m.Job, m.Generation)
	} else if n.names.used.Load() {
		_ = deleteNames(ctx, n.Client, m.Job, m.Generation)
	}
}
