// Package mpinode runs the launchers of an MPI job inside a test, which plays their ranks.
package mpinode

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A Node is one launcher. It starts no process, not even for a spawn.
type Node struct {
	*mpi.Node
	World *mpi.World
	Ctx   context.Context // ends with End
	End   func()
	// Said has its failures and warnings.
	Said chan string
}

// StartJob returns the nodes of a new job, by rank.
func StartJob(t testing.TB, cl *client.Client, nodes, ranks uint32) []*Node {
	job, err := cl.CreateJob(t.Context(), api.CreateJob{Roles: map[string]api.Role{"worker": {Min: nodes}}})
	if err != nil {
		t.Fatal(err)
	}
	all, failures := make([]*Node, nodes), make([]error, nodes)
	var joining sync.WaitGroup
	for i := range nodes {
		joining.Go(func() {
			all[i], failures[i] = start(t, cl, api.Register{Job: job.Job, ID: fmt.Sprint(i), Rank: &i, Slots: &ranks}, job.TTLMs)
		})
	}
	joining.Wait()
	for _, err := range failures {
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func start(t testing.TB, cl *client.Client, op api.Register, ttlMs int64) (*Node, error) {
	session, err := cl.Join(t.Context(), op)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(t.Context())
	stopping, stop := context.WithCancel(ctx)
	n := &Node{Ctx: ctx, Said: make(chan string, 100)}
	n.Node = mpi.NewNode(ctx, mpi.Config{
		Initialized: func() {},
		Client:      cl, Session: session, TTLMs: ttlMs, Stopping: stopping,
		Start: func(*mpi.World) error { return nil },
		Fail: func(r *mpi.Rank, err error) {
			n.Said <- fmt.Sprintf("%v: %v", r, err)
			stop()
		},
		Notef: func(format string, args ...any) { n.Said <- fmt.Sprintf("note: "+format, args...) },
	})
	n.End = sync.OnceFunc(func() {
		cancel()
		n.Close(true)
	})
	t.Cleanup(n.End)
	n.World, err = n.Join([]mpi.Program{{}})
	return n, err
}

// Says waits for the node's next failure or warning, which must hold a text.
func (n *Node) Says(t testing.TB, want string) {
	t.Helper()
	select {
	case got := <-n.Said:
		if !strings.Contains(got, want) {
			t.Fatalf("the launcher says %q; want %q", got, want)
		}
	case <-time.After(testcluster.Patience):
		t.Fatalf("the launcher says nothing; want %q", want)
	}
}

// Keys lists those that exist.
func Keys(t testing.TB, meta client.Meta) (all []string) {
	for m, err := range meta.List(t.Context(), "") {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, m.Key)
	}
	return all
}
