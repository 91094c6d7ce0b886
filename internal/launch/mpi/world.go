package mpi

import (
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/nsd/nsd/api"
)

// A Layout is what all ranks of one MPI_COMM_WORLD are told alike.
type Layout struct {
	Name string `json:"name"`
	// Sizes is how many consecutive ranks each of its nodes runs. Those are the job's from FirstNode on.
	Sizes     []int `json:"sizes"`
	FirstNode int   `json:"first_node,omitzero"`
	// SharedHosts is how many ranks run on each host that has several of the nodes.
	SharedHosts map[string]int `json:"shared_hosts,omitzero"`
}

// worldName starts with the job and generation of the world's launchers, where others find its
// keys. Part of it is random, since MPI libraries name shared memory after it, and the jobs of two
// clusters may meet on one machine. Open MPI 5 tells worlds apart by a short hash and the number after @.
func worldName(m api.Member, job uint32) string {
	return fmt.Sprintf("nsd-%d-%d-%.12s@%d", m.Job, m.Generation, rand.Text(), 1+job%32000)
}

// homeOf returns node 0 of the job that runs a world.
func homeOf(world string) (home launcher, named bool) {
	_, err := fmt.Sscanf(world, "nsd-%d-%d-", &home.job, &home.generation)
	return home, err == nil
}

// nodeOf returns the index in Sizes of a rank's node.
func (l Layout) nodeOf(rank int) (node int) {
	for ; rank >= l.Sizes[node]; node++ {
		rank -= l.Sizes[node]
	}
	return node
}

// Size returns the number of ranks on all nodes.
func (l Layout) Size() (total int) {
	for _, size := range l.Sizes {
		total += size
	}
	return total
}

// A World is one node's part of an MPI_COMM_WORLD: the job's own, or a spawned one.
type World struct {
	Layout
	Job     uint32
	Spawned bool
	Node    int     // this one's index in Sizes
	Ranks   []*Rank // that run here

	node     *Node
	exchange *exchange     // nil if all its ranks run here
	finished chan struct{} // closed once they have succeeded, on all nodes
	broken   chan struct{} // closed once no further barrier can fill
	breakUp  func()
	silent   sync.Once // for the first rank here that exits without MPI_Init

	mu        sync.Mutex
	values    map[string][]byte
	unsent    map[string][]byte // put since the last barrier
	arrived   int
	released  chan struct{} // of the barrier that is filling
	spoke     bool          // some rank has called MPI_Init
	succeeded []*Rank
	committed int  // ranks that have an address
	unshared  bool // one of those has changed since they were stored

	sharing sync.Mutex // held while they are stored
	shared  bool
}

// newWorld has count ranks here, from the number first on.
func (n *Node) newWorld(layout Layout, programs []Program, first, count int) *World {
	w := &World{
		Layout: layout, node: n, values: map[string][]byte{}, unsent: map[string][]byte{},
		finished: make(chan struct{}), broken: make(chan struct{}), released: make(chan struct{}),
	}
	w.breakUp = sync.OnceFunc(func() { close(w.broken) })
	for local := range count {
		app := programOf(programs, first+local)
		w.Ranks = append(w.Ranks, &Rank{
			World: w, Number: first + local, Local: local, App: app, Program: programs[app],
			committed: make(chan struct{}), exited: make(chan struct{}), attended: map[string]int{},
		})
	}
	return w
}

// Put stores a value, which all ranks of the world can get after the next barrier.
func (w *World) Put(key string, value []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.values[key], w.unsent[key] = value, value
}

// Get does not wait for a value that is missing.
func (w *World) Get(key string) (value []byte, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	value, found = w.values[key]
	return value, found
}
