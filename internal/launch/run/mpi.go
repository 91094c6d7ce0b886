package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/launch/proc"
)

// mpiFramework serves PMI to the ranks, which need no master.
type mpiFramework struct{ torch }

func (mpiFramework) CheckPlacement(Spec, api.Member) error { return nil }

func (f mpiFramework) FindPrograms(s Spec) error {
	if s.MPIExec == nil {
		return f.torch.FindPrograms(s)
	}
	return s.MPIExec.findPrograms(int(s.Procs))
}

func (mpiFramework) CleanUp(ctx context.Context, cl *client.Client, job uint32, last uint64) error {
	return CleanUpMPI(ctx, cl, job, last)
}

// hangTimeout is how long the others may run on after a rank has gone without
// MPI_Finalize. They may be waiting for it, but a correct program that ends in
// _exit looks the same.
const hangTimeout = 5 * time.Second

var (
	errNoFinalize = fmt.Errorf("exited without MPI_Finalize, and other ranks still ran %v later", hangTimeout)
	errNotMPI     = errors.New("no rank spoke PMI, so each ran alone; if this is an MPI program, it is probably built with Open MPI, " +
		"which needs PMIx: build it with MPICH")
)

// An mpiGeneration serves PMI to the children of one generation.
type mpiGeneration struct {
	*Generation
	ctx   context.Context // ends when the children are gone
	names *mpi.Names

	spawns       atomic.Int64 // so far
	spawnedRanks atomic.Int64 // that have not ended
	spawned      sync.WaitGroup
}

// Prepare makes the processes of g the ranks of one MPI_COMM_WORLD.
func (f mpiFramework) Prepare(ctx context.Context, g *Generation) error {
	if err := f.torch.Prepare(ctx, g); err != nil {
		return err
	}
	forgetOuterPMI()
	apps, err := g.Spec.MPIExec.assign(g)
	if err != nil {
		return Fatal(err)
	}
	m := &mpiGeneration{Generation: g, ctx: ctx, names: mpi.NewNames(g.job.client, g.Member)}
	g.Defer(m.close)

	cfg := mpi.Config{World: mpi.NewWorld(len(g.Processes))}
	if g.Member.Size > 1 {
		cfg.Exchange = mpi.NewExchange(g.job.client, g.Session)
		g.Defer(func() { m.closeExchange(cfg.Exchange) })
		if cfg.World, err = cfg.Exchange.World(ctx); mpi.GenerationOver(err) {
			g.Processes = nil // and the job says why
			return nil
		} else if err != nil {
			return err
		}
	}
	w := &mpiWorld{
		processes: g.Processes, apps: apps, node: int(*g.Member.Rank),
		first: int(g.Member.FirstSlot), size: int(g.Member.WorldSize), finish: m.finishRoot,
	}
	return m.serve(w, cfg)
}

// forgetOuterPMI hides from the ranks a process manager that has started this
// launcher, as srun may have.
func forgetOuterPMI() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PMI_") || strings.HasPrefix(name, "PMIX_") {
			os.Unsetenv(name)
		}
	}
}

// An mpiWorld is this node's part of an MPI_COMM_WORLD: the job's own, or a spawned one.
type mpiWorld struct {
	processes         []*Process
	apps              []int // the index of each one's program
	node, first, size int
	// finish is called once the ranks have succeeded on all nodes.
	finish func(spokePMI bool)

	server *mpi.Server
	left   atomic.Int64 // processes that have yet to succeed
}

// serve connects the processes of w, which have yet to start, to a new PMI server.
func (m *mpiGeneration) serve(w *mpiWorld, cfg mpi.Config) error {
	cfg.Ranks, cfg.Names, cfg.Stopping = len(w.processes), m.names, m.stopped.Done()
	cfg.Spawn = func(ctx context.Context, rank int, req mpi.Spawn) error {
		return m.spawn(ctx, w.processes[rank-w.first], req)
	}
	cfg.Fail = func(rank int, err error) { m.failProcess(w.processes[rank-w.first], err) }
	cfg.Warn = func(err error) { m.Notef("%v", err) }
	cfg.Leftover = m.removeLater
	w.server = mpi.NewServer(cfg)
	w.left.Store(int64(len(w.processes)))

	m.Defer(w.server.Close)
	for _, path := range cfg.World.SharedMemory(w.node) {
		m.removeLater(path)
	}
	for local, p := range w.processes {
		rank, socket, err := w.server.Connect(w.first+local, w.apps[local])
		if err != nil {
			for _, p := range w.processes[:local] {
				proc.CloseAll(p.ExtraFiles)
				p.ExtraFiles = nil
			}
			return err
		}
		p.ExtraFiles = []*os.File{socket}
		p.OnExit = func(err error) error { return m.exited(w, p, rank, err) }
		maps.Copy(p.Env, variables{
			"PMI_FD": 3, "PMI_RANK": w.first + local, "PMI_SIZE": w.size,
			"MPI_LOCALRANKID": local, "MPI_LOCALNRANKS": len(w.processes),
			"GFORTRAN_UNBUFFERED_PRECONNECTED": "y",
		})
	}
	return nil
}

// removeLater removes a file once the children are gone, even if the launcher is killed.
func (m *mpiGeneration) removeLater(path string) {
	m.supervisor.RemoveOnDeath(path)
	m.Defer(func() { os.Remove(path) })
}

// exited holds a world's last process back until the other nodes' have succeeded too.
func (m *mpiGeneration) exited(w *mpiWorld, p *Process, rank *mpi.Rank, err error) error {
	if rank.Drain(); err != nil {
		return err
	}
	if rank.Succeeded(); rank.Unfinalized() {
		m.failUnlessDoneSoon(p, errNoFinalize)
	}
	if w.left.Add(-1) > 0 {
		return nil
	}
	spoke, err := w.server.Finish(m.stopped)
	if err != nil {
		<-m.stopped.Done() // the generation has failed or is over, so this is no success
		return nil
	}
	w.server.Close()
	w.finish(spoke)
	return nil
}

func (m *mpiGeneration) finishRoot(spokePMI bool) {
	switch {
	case spokePMI || m.Member.WorldSize == 1:
	case m.Spec.MPIExec == nil:
		m.Fail(nil, Fatal(errNotMPI))
	case *m.Member.Rank == 0:
		m.Notef("warning: %v", errNotMPI)
	}
}

func (m *mpiGeneration) failProcess(p *Process, err error) {
	if abort, ok := errors.AsType[mpi.AbortError](err); ok {
		err = WithExitCode(err, abort.Code)
	}
	m.Fail(p.Rank, p.labeled(err))
}

// failUnlessDoneSoon blames p if any rank is still running after the hang timeout.
func (m *mpiGeneration) failUnlessDoneSoon(p *Process, err error) {
	go func() {
		select {
		case <-time.After(hangTimeout):
			m.failProcess(p, err)
		case <-m.succeeded:
		case <-m.ctx.Done():
		}
	}()
}

// closeExchange deletes nothing from a generation that goes on without this node,
// whose own keys go when it leaves.
func (m *mpiGeneration) closeExchange(e *mpi.Exchange) {
	if job := m.job; proc.Closed(m.succeeded) || job.Generation != m.Member.Generation || job.State.Closed() {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		e.Close(ctx)
	}
}

func (m *mpiGeneration) close() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	m.names.Close(ctx)
	m.spawned.Wait()
	// A machine that is lost takes its guardian along.
	if job := m.job; m.Member.Size > 1 && (job.Generation != m.Member.Generation || job.State == api.Failed) {
		_ = CleanUpMPI(ctx, m.job.client, m.Member.Job, m.Member.Generation) // lookups ignore a name that is left
	}
}
