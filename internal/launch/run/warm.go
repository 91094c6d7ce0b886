package run

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/preload"
	"github.com/nsd/nsd/internal/launch/proc"
)

// preload starts the interpreters in which the ranks will run. Each has from its start the variables that
// are the same in every generation, since C libraries read some, such as OMP_NUM_THREADS, as they load.
func (l *launcher) preload(ctx context.Context) (err error) {
	if len(l.spec.Preload) == 0 {
		return nil
	}
	one, other := l.sampleGeneration(ctx, 1), l.sampleGeneration(ctx, 2)
	c := preload.Config{Modules: l.spec.Preload, Dir: l.tempDir}
	for _, name := range slices.Sorted(maps.Keys(one.Processes[0].Env)) {
		if one.Processes[0].Env[name] != other.Processes[0].Env[name] {
			c.Changing = append(c.Changing, name)
		}
	}
	for _, p := range one.Processes {
		maps.DeleteFunc(p.Env, func(name string, _ any) bool { return slices.Contains(c.Changing, name) })
		command := one.command(p, new(proc.Tail))
		if command.Name = "a waiting interpreter"; l.spec.LogDir != "" { // whose files have no name yet
			command.Stdout.Copies, command.Stderr.Terminal = command.Stderr.Copies, false
		}
		c.Commands = append(c.Commands, command)
	}
	l.warm, err = preload.Open(ctx, l.Supervisor, c)
	return err
}

// sampleGeneration returns one that never starts. Those of two values of n differ in all that generations can.
func (l *launcher) sampleGeneration(ctx context.Context, n uint32) *Generation {
	g := l.newGeneration(ctx, api.Member{
		Job: n, Generation: uint64(n), Rank: &n, Slots: l.spec.Procs,
		Placement: &api.Placement{Size: n, FirstSlot: uint64(n), WorldSize: uint64(n), Root: api.Root{IP: fmt.Sprint(n), Data: fmt.Sprint(n)}},
	})
	defer g.markStopped()
	g.Job.Restarts = uint64(n)
	_ = l.framework.Prepare(ctx, g) // only MPI's does more than set variables, and that has no preload
	return g
}

// start runs p in the interpreter that waits for it, if there is one.
func (g *Generation) start(p *Process, stderr *proc.Tail) (*proc.Child, error) {
	c := g.command(p, stderr)
	if child := g.warm.Take(slices.Index(g.Processes, p), c); child != nil {
		return child, nil
	}
	return g.supervisor.Start(c)
}
