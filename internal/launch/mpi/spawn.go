package mpi

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
)

// maxSpawnedRanks is how many spawned ranks may run on a node at a time.
const maxSpawnedRanks = 1024

// spawnedJobName takes the parent's ID and generation, the node, and the count of that node's spawns.
const spawnedJobName = "spawn-%d.%d.%d.%d"

// A Spawn asks for a new world.
type Spawn struct {
	// Programs have their folders and variables on top of those of the rank that asks.
	Programs []Program
	Values   map[string][]byte // stored before it starts
}

// Spawn starts a child job on this node, and returns its world's name once the ranks have
// started. They are children of the generation like the others.
func (r *Rank) Spawn(ctx context.Context, req Spawn) (name string, err error) {
	n, size := r.World.node, CountRanks(req.Programs)
	for i, p := range req.Programs {
		req.Programs[i] = r.Program.inheritedBy(p)
	}
	var session *client.Session
	what := "spawn"
	if n.spawnedRanks.Add(int64(size)) > maxSpawnedRanks {
		what, err = fmt.Sprintf("spawn %d ranks", size), fmt.Errorf("a node runs at most %d spawned ones at a time", maxSpawnedRanks)
	} else if err = FindPrograms(req.Programs, 0, size); err == nil {
		session, err = n.joinChildJob(ctx, uint32(size))
	}
	if err != nil {
		n.spawnedRanks.Add(-int64(size))
		return "", r.explain(ctx, what, err)
	}
	job := session.Member().Job
	w := n.newWorld(Layout{Name: worldName(n.member, job), Sizes: []int{size}, FirstNode: n.self().node}, req.Programs, 0, size)
	w.Job, w.Spawned = job, true
	maps.Copy(w.values, req.Values)
	n.worlds.Store(w.Name, w)
	n.background.Go(func() { n.followChildJob(session, w) })
	if err = n.Start(w); err != nil { // those that have started would wait for the rest
		n.Fail(nil, fmt.Errorf("cannot spawn: %w", err))
	}
	return w.Name, err
}

func (p Program) inheritedBy(child Program) Program {
	env := map[string]string{}
	maps.Copy(env, p.Env)
	maps.Copy(env, child.Env)
	child.Dir, child.Env, child.Inherits = proc.Resolve(p.Dir, child.Dir), env, p.Inherits
	return child
}

// joinChildJob makes a job with a vpid for each rank. This launcher is its only
// member, and as that takes the first vpid, for rank 0.
func (n *Node) joinChildJob(ctx context.Context, size uint32) (*client.Session, error) {
	cl, parent := n.Client, n.member
	name := fmt.Sprintf(spawnedJobName, parent.Job, parent.Generation, *parent.Rank, n.spawns.Add(1))
	job, err := untilAnswered(ctx, func() (api.Job, error) {
		return cl.CreateJob(ctx, api.CreateJob{Name: &name, Parent: &parent.Job, Roles: map[string]api.Role{parent.Role: {Min: 1}}, TTLMs: &n.TTLMs})
	})
	if err != nil {
		return nil, err
	}
	session, err := untilAnswered(ctx, func() (*client.Session, error) {
		return cl.Enter(ctx, api.Register{Job: job.Job, ID: parent.ID, Host: parent.Host, IP: parent.IP, Slots: &size, Replace: true})
	})
	if err == nil && size > 1 {
		_, err = untilAnswered(ctx, func() (api.VpidRange, error) { return cl.ReserveVpids(ctx, job.Job, size-1) })
	}
	if err != nil {
		n.leaveChildJob(job.Job, session, "its ranks could not be started")
	}
	return session, err
}

// followChildJob closes a spawned job when its ranks have ended. If somebody else
// closes it first, the generation fails: its ranks are bound to their parents.
func (n *Node) followChildJob(session *client.Session, w *World) {
	go func() {
		pulse, err := session.Pulse(), error(nil)
		for err == nil && !pulse.State.Closed() {
			pulse, err = session.AwaitEpoch(n.ctx, pulse.Epoch)
		}
		if !proc.Closed(w.finished) && (pulse.State == api.Failed || errors.Is(err, api.NotFound)) {
			n.Fail(nil, fmt.Errorf("the spawned job %d was canceled, aborted or deleted", w.Job))
		}
	}()
	var failure string
	select {
	case <-w.finished:
	case <-n.ctx.Done():
		if !proc.Closed(w.finished) {
			failure = parentEnded(n.member.Job, n.member.Generation)
		}
	}
	n.spawnedRanks.Add(-int64(len(w.Ranks)))
	n.leaveChildJob(w.Job, session, failure)
	w.forget(n.ctx)
}

// leaveChildJob fails a job first if there is a reason. The session may be nil. What
// cannot be done in a short time is left to the ttl.
func (n *Node) leaveChildJob(job uint32, session *client.Session, failure string) {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	if failure != "" {
		_, _ = n.Client.Abort(ctx, job, failure)
	}
	if session != nil {
		_ = session.Leave(ctx, failure == "")
	}
}
