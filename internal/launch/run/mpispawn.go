package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/launch/proc"
)

// maxSpawnedRanks is how many spawned ranks may run on a node at a time.
const maxSpawnedRanks = 1024

// spawnedJobName takes the parent's ID and generation, the node, and the count of that node's spawns.
const spawnedJobName = "spawn-%d.%d.%d.%d"

var errNoInit = fmt.Errorf("exited without MPI_Init, and other ranks still ran %v later", hangTimeout)

// spawn starts a child job on this node, for MPI_Comm_spawn by the process from.
// Its ranks are children of the generation like the others.
func (m *mpiGeneration) spawn(ctx context.Context, from *Process, req mpi.Spawn) error {
	var size int64
	for _, program := range req.Programs {
		size += int64(program.Ranks)
	}
	if m.spawnedRanks.Add(size) > maxSpawnedRanks {
		m.spawnedRanks.Add(-size)
		return fmt.Errorf("cannot spawn %d ranks: a node runs at most %d spawned ones at a time", size, maxSpawnedRanks)
	}
	w, err := spawnedWorld(from, req.Programs)
	var session *client.Session
	if err == nil {
		session, err = m.joinChildJob(ctx, uint32(size))
	}
	if err != nil {
		m.spawnedRanks.Add(-size)
		return fmt.Errorf("cannot spawn: %w", err)
	}

	job := session.Member().Job
	for rank, p := range w.processes {
		p.Label = fmt.Sprintf("job %d rank %d", job, rank)
		p.Env["PMI_SPAWNED"], p.Env["NSD_JOB_ID"], p.Env["NSD_GENERATION"] = 1, job, 1
	}
	succeeded := make(chan struct{})
	w.finish = func(spokePMI bool) {
		if !spokePMI {
			m.failUnlessDoneSoon(w.processes[0], errNoInit)
		}
		m.spawnedRanks.Add(-size)
		close(succeeded)
	}
	m.spawned.Go(func() { m.followChildJob(session, succeeded) })
	if err = m.serve(w, mpi.Config{World: mpi.NewWorld(w.size), Values: req.Values}); err == nil {
		for _, p := range w.processes {
			err = cmp.Or(err, m.Start(p))
		}
	}
	if err != nil { // those that have started would wait for the rest
		m.Fail(nil, fmt.Errorf("cannot spawn: %w", err))
	}
	return err
}

// spawnedWorld returns ranks that inherit the folder and variables of the one that asked.
func spawnedWorld(from *Process, programs []mpi.Program) (*mpiWorld, error) {
	w := &mpiWorld{}
	for app, program := range programs {
		dir := from.Dir
		if wdir := program.Info["wdir"]; wdir != "" {
			dir = proc.Resolve(dir, wdir)
		}
		args := slices.Clone(program.Args)
		args[0] = proc.SearchPath(args[0], dir, program.Info["path"])
		if err := proc.FindProgramIn(dir, args[0]); err != nil {
			return nil, err
		}
		for range program.Ranks {
			env := maps.Clone(from.Env)
			maps.DeleteFunc(env, func(name string, _ any) bool { return slices.Contains(rankVariables, name) })
			w.processes = append(w.processes, &Process{Args: args, Dir: dir, Env: env})
			w.apps = append(w.apps, app)
		}
	}
	w.size = len(w.processes)
	return w, nil
}

// rankVariables describe a place in the parent job, and would mislead in a spawned one.
var rankVariables = []string{
	"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE", "NSD_JOB",
}

// joinChildJob makes a job with a vpid for each rank. This launcher is its only
// member, and as that takes the first vpid, for rank 0.
func (m *mpiGeneration) joinChildJob(ctx context.Context, size uint32) (*client.Session, error) {
	cl, parent := m.job.client, m.Member
	name := fmt.Sprintf(spawnedJobName, parent.Job, parent.Generation, *parent.Rank, m.spawns.Add(1))
	job, err := launch.UntilAnswered(ctx, m.Notef, func() (api.Job, error) {
		return cl.CreateJob(ctx, api.CreateJob{
			Name: &name, Parent: &parent.Job, Roles: map[string]api.Role{role: {Min: 1}}, TTLMs: &m.Job.TTLMs,
		})
	})
	if err != nil {
		return nil, err
	}
	session, err := launch.UntilAnswered(ctx, m.Notef, func() (*client.Session, error) {
		return cl.Enter(ctx, api.Register{Job: job.Job, ID: parent.ID, Host: parent.Host, IP: parent.IP, Slots: &size, Replace: true})
	})
	if err == nil && size > 1 {
		_, err = launch.UntilAnswered(ctx, m.Notef, func() (api.VpidRange, error) { return cl.ReserveVpids(ctx, job.Job, size-1) })
	}
	if err != nil {
		m.abortChildJob(job.Job, session, "its ranks could not be started")
	}
	return session, err
}

// followChildJob closes a spawned job when its ranks have ended. If somebody else
// closes it first, the generation fails: its ranks are bound to their parents.
func (m *mpiGeneration) followChildJob(session *client.Session, succeeded <-chan struct{}) {
	job := session.Member().Job
	go func() {
		pulse, err := session.Pulse(), error(nil)
		for err == nil && !pulse.State.Closed() {
			pulse, err = session.AwaitEpoch(m.ctx, pulse.Epoch)
		}
		if !proc.Closed(succeeded) && (pulse.State == api.Failed || errors.Is(err, api.NotFound)) {
			m.Fail(nil, fmt.Errorf("the spawned job %d was canceled, aborted or deleted", job))
		}
	}()
	select {
	case <-succeeded:
	case <-m.ctx.Done():
	}
	if !proc.Closed(succeeded) {
		m.abortChildJob(job, session, parentEnded(m.Member.Job, m.Member.Generation))
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	_ = session.Leave(ctx, true) // failing that, it times out
}

// abortChildJob does what it can in a short time. The session may be nil.
func (m *mpiGeneration) abortChildJob(job uint32, session *client.Session, why string) {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	_, _ = m.job.client.Abort(ctx, job, why)
	if session != nil {
		_ = session.Leave(ctx, false)
	}
}
