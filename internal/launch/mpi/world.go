package mpi

import (
	"crypto/rand"
)

// A World is what all ranks of one MPI_COMM_WORLD are told alike.
type World struct {
	// Name is random, since MPICH 5 names shared memory after it, and the jobs of
	// two clusters may meet on one machine.
	Name    string `json:"name"`
	Mapping string `json:"mapping"`
}

// NewWorld returns a world whose nodes hold so many ranks each.
func NewWorld(ranks ...int) World { return World{"nsd_" + rand.Text(), mapping(ranks)} }
