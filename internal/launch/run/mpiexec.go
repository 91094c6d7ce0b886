package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsd/nsd/internal/launch/proc"
)

// MPIExec is what mpiexec's command line can say, and that of nsd run cannot.
type MPIExec struct {
	Programs []MPIProgram // in the order of their ranks
	Label    bool         // prefix lines with the bare rank, as MPICH's mpiexec does
	// FirstRank is this node's, if that is known before the job forms.
	FirstRank *int
}

// An MPIProgram is a command, and how many ranks run it.
type MPIProgram struct {
	Ranks int // 0, for an only program, is as many as the nodes have slots
	Args  []string
	Dir   string
	Env   map[string]string
}

// command finds the program in the PATH that its ranks get, as Hydra does.
func (p MPIProgram) command() []string {
	return slices.Concat([]string{proc.SearchPath(p.Args[0], p.Dir, p.Env["PATH"])}, p.Args[1:])
}

func (p MPIProgram) find() error { return proc.FindProgramIn(p.Dir, p.command()[0]) }

// index returns that of the program which a rank runs.
func (e *MPIExec) index(rank int) int {
	for i, program := range e.Programs {
		if rank -= program.Ranks; rank < 0 {
			return i
		}
	}
	return len(e.Programs) - 1 // which may have no number of ranks
}

// findPrograms looks for those of a node's ranks or, while the ranks are unknown, for the first.
func (e *MPIExec) findPrograms(ranks int) error {
	programs := e.Programs[:1]
	if first := e.FirstRank; first != nil {
		programs = e.Programs[e.index(*first) : e.index(*first+ranks-1)+1]
	}
	for _, program := range programs {
		if err := program.find(); err != nil {
			return err
		}
	}
	return nil
}

// assign gives each process of g its program, and returns their indexes. With a
// nil e, all keep the launcher's command.
func (e *MPIExec) assign(g *Generation) (apps []int, err error) {
	for _, p := range g.Processes {
		delete(p.Env, "OMP_NUM_THREADS") // torchrun's habit, which would throttle a hybrid program
		if *p.Rank > 0 {
			p.Stdin = nil
		}
	}
	apps = make([]int, len(g.Processes))
	if e == nil {
		return apps, nil
	}
	total := 0
	for _, program := range e.Programs {
		total += cmp.Or(program.Ranks, int(g.Member.WorldSize))
	}
	if total != int(g.Member.WorldSize) {
		return nil, fmt.Errorf("-n asks for %d ranks, and the %d nodes run %d", total, g.Member.Size, g.Member.WorldSize)
	}
	for i, p := range g.Processes {
		apps[i] = e.index(int(*p.Rank))
		program := e.Programs[apps[i]]
		if err := program.find(); err != nil {
			return nil, err
		}
		p.Args, p.Dir = program.command(), program.Dir
		for name, value := range program.Env {
			p.Env[name] = value
		}
		if e.Label {
			p.Label = fmt.Sprint(*p.Rank)
		}
	}
	return apps, nil
}
