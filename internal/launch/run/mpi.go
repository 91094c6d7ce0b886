package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/binding"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/launch/mpi/pmi1"
	"github.com/nsd/nsd/internal/launch/mpi/pmix"
)

// MPIExec is what mpiexec's command line can say, and that of nsd run cannot.
type MPIExec struct {
	Programs       []mpi.Program // in the order of their ranks
	Label          Label
	Binding        binding.Binding
	ReportBindings bool
	// FirstRank is this node's, if that is known before the job forms.
	FirstRank *int
}

// A Label is another launcher's way to start each line of output.
type Label string

// The zero Label is that of nsd run.
const (
	BareRank  Label = "rank" // [3], as Hydra has it
	StreamTag Label = "tag"  // [1,3]<stdout>:, as Open MPI has it
)

func (s Spec) mpiExec() *MPIExec {
	return cmp.Or(s.MPIExec, &MPIExec{Programs: []mpi.Program{{Args: s.Args}}})
}

// mpiFramework makes the processes the ranks of one MPI_COMM_WORLD. They need no master.
type mpiFramework struct{ torch }

func (mpiFramework) CheckPlacement(Spec, api.Member) error { return nil }

// FindPrograms looks for those of the node's ranks or, while the ranks are unknown, for the first.
// It also finds out whether the node has the cores to bind them to.
func (mpiFramework) FindPrograms(s Spec) error {
	e := s.mpiExec()
	if _, err := e.Binding.Assign(int(s.Procs)); err != nil {
		return err
	}
	if e.FirstRank == nil {
		return mpi.FindPrograms(e.Programs, 0, 1)
	}
	return mpi.FindPrograms(e.Programs, *e.FirstRank, int(s.Procs))
}

func (mpiFramework) CleanUp(ctx context.Context, cl *client.Client, job uint32, last uint64) error {
	return mpi.CleanUp(ctx, cl, job, last)
}

var errNotMPI = errors.New("no rank spoke PMI or PMIx, so each ran alone; if this is an MPI program, " +
	"build it with Open MPI 4.1 or 5, MPICH, Intel MPI or MVAPICH")

// An mpiGeneration serves the ranks of one generation, and those that they spawn.
type mpiGeneration struct {
	*Generation
	ctx       context.Context // ends when they are gone
	pmix      *pmix.Server
	inherited variables // by spawned ranks
}

func (f mpiFramework) Prepare(ctx context.Context, g *Generation) error {
	programs, member := g.Spec.mpiExec().Programs, g.Member
	if asked := mpi.CountRanks(programs); asked != 0 && asked != int(member.WorldSize) {
		return Fatal(fmt.Errorf("-n asks for %d ranks, and the %d nodes run %d", asked, member.Size, member.WorldSize))
	}
	if err := cmp.Or(mpi.FindPrograms(programs, int(member.FirstSlot), int(member.Slots)), f.torch.Prepare(ctx, g)); err != nil {
		return Fatal(err)
	}
	if err := bind(g); err != nil {
		return Fatal(err)
	}
	forgetOuterPMI()
	for _, p := range g.Processes {
		delete(p.Env, "OMP_NUM_THREADS") // torchrun's habit, which would throttle a hybrid program
		if *p.Rank > 0 {
			p.Stdin = nil
		}
		switch g.Spec.mpiExec().Label {
		case BareRank:
			p.Label = p.name()
		case StreamTag:
			p.Tag = "[1," + p.name() + "]"
		}
	}
	m := &mpiGeneration{Generation: g, ctx: ctx, inherited: maps.Clone(g.Processes[0].Env)}
	maps.DeleteFunc(m.inherited, func(name string, _ any) bool { return slices.Contains(rankVariables, name) })
	node := mpi.NewNode(ctx, mpi.Config{
		Client: g.job.client, Session: g.Session, TTLMs: g.Job.TTLMs,
		Start: m.startSpawned, Initialized: g.beginWork, Fail: m.fail, Notef: g.Notef, Stopping: g.stopped, Succeeded: g.succeeded,
	})
	g.Defer(func() { node.Close(g.job.Generation != member.Generation || g.job.State.Closed()) })
	world, err := node.Join(programs)
	if mpi.GenerationOver(err) {
		g.Processes = nil // and the job says why
		return nil
	} else if err != nil {
		return err
	}
	if m.pmix, err = pmix.Serve(ctx, node, world.Ranks[0].Program, m.removeLater); err != nil {
		return err
	}
	g.Defer(m.pmix.Wait)
	return m.serve(world, g.Processes)
}

func bind(g *Generation) error {
	e := g.Spec.mpiExec()
	sets, err := e.Binding.Assign(len(g.Processes))
	for i, cpus := range sets {
		p := g.Processes[i]
		if p.CPUs = cpus; e.ReportBindings && cpus == nil {
			g.Notef("%s on %s is not bound", p.title(), g.Member.Host)
		} else if e.ReportBindings {
			g.Notef("%s on %s is bound to the CPUs %v", p.title(), g.Member.Host, cpus)
		}
	}
	return err
}

var (
	// outerPMI matches variables that lead to another process manager, such as an srun that has
	// started this launcher, or Slurm's library that a site's module names.
	outerPMI = regexp.MustCompile(`^(PMIX?_.*|I_MPI_PMI(_LIBRARY)?|OMPI_PARENT_PORT|OMPI_MCA_(ess|ess_base_.*|pmix|orte_(launch|hnp_uri|local_daemon_uri)))$`)
	// pmixSetting matches those among them that only configure the library.
	pmixSetting = regexp.MustCompile(`^PMIX_(MCA_.*|(INSTALL_)?PREFIX)$`)
)

func forgetOuterPMI() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); outerPMI.MatchString(name) && !pmixSetting.MatchString(name) {
			os.Unsetenv(name)
		}
	}
}

// rankVariables describe a place in the parent job, and would mislead in a spawned one.
var rankVariables = []string{
	"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE", "NSD_JOB",
}

func (m *mpiGeneration) startSpawned(w *mpi.World) error {
	var processes []*Process
	for _, r := range w.Ranks {
		p := &Process{Label: r.String(), Env: maps.Clone(m.inherited)}
		p.Env["NSD_JOB_ID"], p.Env["NSD_GENERATION"] = w.Job, 1
		processes = append(processes, p)
	}
	err := m.serve(w, processes)
	for i := 0; i < len(processes) && err == nil; i++ {
		err = m.Start(processes[i])
	}
	return err
}

// serve makes processes, which have yet to start, the ranks of w. Each is offered both protocols.
func (m *mpiGeneration) serve(w *mpi.World, processes []*Process) error {
	var running atomic.Int64
	running.Store(int64(len(processes)))
	for i, p := range processes {
		r := w.Ranks[i]
		conn, err := pmi1.Serve(m.ctx, r, m.removeLater)
		if err != nil {
			return err
		}
		m.Defer(conn.Close)
		p.Args, p.Dir, p.Inherits, p.ExtraFiles = r.Program.Command(), r.Program.Dir, r.Program.Gets, conn.Files
		for name, value := range r.Program.Env {
			p.Env[name] = value
		}
		maps.Copy(p.Env, conn.Variables())
		maps.Copy(p.Env, m.pmix.Offer(r))
		p.OnExit = func(err error) error {
			if running.Add(-1) == 0 && w.Spawned { // a job may spawn without end
				m.pmix.Forget(w)
			}
			if conn.Close(); r.Exited(err == nil) {
				m.ranAlone()
			}
			return err
		}
	}
	return nil
}

// removeLater removes a file or folder once the children are gone, even if the launcher is killed.
func (m *mpiGeneration) removeLater(path string) {
	m.supervisor.RemoveOnDeath(path)
	m.Defer(func() { os.RemoveAll(path) })
}

func (m *mpiGeneration) ranAlone() {
	if m.Spec.MPIExec == nil {
		m.Fail(nil, Fatal(errNotMPI))
	} else if *m.Member.Rank == 0 {
		m.Notef("warning: %v", errNotMPI)
	}
}

func (m *mpiGeneration) fail(r *mpi.Rank, err error) {
	switch {
	case r == nil:
		m.Fail(nil, err)
	case r.World.Spawned:
		m.Fail(nil, fmt.Errorf("%v: %w", r, err))
	default:
		m.Fail(new(uint32(r.Number)), err)
	}
}
