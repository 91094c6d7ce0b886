package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/internal/launch/mpiexec"
	"github.com/nsd/nsd/internal/launch/run"
)

// mpiexecCmd translates the MPI standard's command line into that of nsd run.
type mpiexecCmd struct {
	Words []string `arg:"" optional:"" sep:"none"`
}

const mpiexecHelp = `Usage: nsd mpiexec [OPTION...] PROGRAM [ARG...] [: -n M PROGRAM [ARG...]]...

Run an MPI program that was built with Open MPI, MPICH, Intel MPI or MVAPICH.

This is nsd run --framework mpi with the MPI standard's command line. It needs no --job, restarts
nothing unless --max-restarts is given, and exits with the code of the first rank that fails. Through
a link named mpiexec or mpirun, nsd acts as this command.

Example:

	nsd mpiexec -n 4 ./hello

Options, as Hydra and Open MPI's mpirun have them:
  -n N, -np N                   How many ranks run the program. Default: one for each slot.
  -ppn K, -N K                  How many ranks run on each host.
  -host A,B                     The hosts, reached with ssh. A:4 has 4 slots. Default: the scheduler's, or this one.
  -f FILE, -hostfile FILE       A file that lists the hosts.
  -wdir DIR                     The folder in which the program starts.
  -genv NAME VALUE, -x NAME=V   Set a variable for all programs; -env sets it for one.
  -genvlist A,B, -genvnone      Pass on only these variables, or none.
  --mca NAME VALUE              Set a parameter of Open MPI.
  -bind-to core|socket|numa     Bind each rank. Default: none.
  --map-by slot:PE=N            Bind each rank to N cores.
  -l, --tag-output              Start each line of output with its rank.
  --timeout SECONDS             Fail the job after this long ($MPIEXEC_TIMEOUT).
  -configfile FILE              Read the programs and their options from a file, one on each line.
  --standalone                  Run on this machine, with no cluster.

It also takes the flags of nsd run (see nsd run --help), before the program.
`

// withLinkName returns the arguments of a call of nsd, which may be through a link.
func withLinkName(argv []string) []string {
	if name := filepath.Base(argv[0]); name == "mpiexec" || name == "mpirun" {
		return slices.Concat([]string{"mpiexec"}, argv[1:])
	}
	return argv[1:]
}

func (c *mpiexecCmd) Run(ctx context.Context, out *printer) error {
	var cmd runCmd
	parser := kong.Must(&cmd, kong.Name("nsd mpiexec"), kong.BindTo(ctx, (*context.Context)(nil)), exactValues(), frameworkNames)
	line, err := mpiexec.Parse(c.Words, os.Environ(), func(name string) (takesValue, exists bool) {
		flag := flagNamed(parser.Model.Node, "--"+name)
		return flag != nil && !flag.IsBool(), flag != nil
	})
	switch {
	case errors.Is(err, mpiexec.ErrWantsHelp):
		out.text(nil, mpiexecHelp)
		return nil
	case errors.Is(err, mpiexec.ErrWantsVersion):
		return new(versionCmd).Run(out)
	}
	var command *kong.Context
	if err == nil {
		command, err = parser.Parse(line.RunArgs())
	}
	if err == nil {
		err = cmd.place(line)
	}
	if err != nil {
		return usageError{fmt.Errorf("%w (see nsd mpiexec --help)", err)}
	}
	for _, note := range line.Notes {
		notef("nsd: warning: %s", note)
	}
	err = command.Run(out)
	if outcome, ok := errors.AsType[*run.Outcome](err); ok {
		return statusError{err, outcome.Status()}
	}
	return err
}

// A statusError ends nsd with a rank's exit status.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// place lets mpiexec's line decide how many ranks run where.
func (c *runCmd) place(line *mpiexec.Line) error {
	c.mpiexec = &line.MPIExec
	if err := c.readHosts(); err != nil {
		return err
	}
	p, err := line.Place(mpiexec.Placement{Hosts: c.list, MinNodes: c.Nodes.Min, MaxNodes: c.Nodes.Max})
	c.list, c.Nodes = p.Hosts, sizeRange{Min: p.MinNodes, Max: p.MaxNodes}
	if p.RanksPerNode > 0 {
		c.ProcsPerNode = &p.RanksPerNode
		c.replaceSlots()
	}
	return err
}
