package mpi

import (
	"crypto/rand"
	"sync"
)

// A Layout is what all ranks of one MPI_COMM_WORLD are told alike.
type Layout struct {
	// Name is random, since MPI libraries name shared memory after it, and the jobs of
	// two clusters may meet on one machine.
	Name string `json:"name"`
	// Sizes is how many consecutive ranks each of its nodes runs.
	Sizes []int `json:"sizes"`
}

func newLayout(sizes ...int) Layout { return Layout{"nsd_" + rand.Text(), sizes} }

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

	mu        sync.Mutex
	values    map[string][]byte
	unsent    map[string][]byte // put since the last barrier
	arrived   int
	released  chan struct{} // of the barrier that is filling
	spoke     bool          // some rank has called MPI_Init
	succeeded []*Rank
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
		w.Ranks = append(w.Ranks, &Rank{World: w, Number: first + local, Local: local, App: app, Program: programs[app]})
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
