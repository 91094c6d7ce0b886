package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/internal/launch/hosts"
	"github.com/nsd/nsd/internal/launch/run"
)

// mpiexecCmd translates the MPI standard's command line into that of nsd run.
type mpiexecCmd struct {
	Words []string `arg:"" optional:"" sep:"none"`
}

const mpiexecHelp = `Usage: nsd mpiexec [OPTION...] PROGRAM [ARG...] [: -n M PROGRAM [ARG...]]...

Run an MPI program that was built with MPICH, Intel MPI or MVAPICH.

This is nsd run --framework mpi with the MPI standard's command line. It needs no --job, restarts
nothing unless --max-restarts is given, and exits with the code of the first rank that fails. Through
a link named mpiexec or mpirun, nsd acts as this command.

Example:

	nsd mpiexec -n 4 ./hello

Options:
  -n N, -np N         How many ranks run the program. Default: one for each slot.
  -ppn K              How many ranks run on each host.
  -hosts A,B          The hosts to start them on, with ssh. A:4 has 4 slots. Default: this one.
  -f FILE             A file that lists the hosts.
  -wdir DIR           The folder in which the program starts.
  -genv NAME VALUE    Set a variable for all programs.
  -env NAME VALUE     Set a variable for this program.
  -l                  Start each line of output with its rank.
  --standalone        Run on this machine, with no cluster.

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
	line, err := parseMPIExec(c.Words, parser.Model.Node)
	switch {
	case errors.Is(err, errWantsHelp):
		out.text(nil, mpiexecHelp)
		return nil
	case errors.Is(err, errWantsVersion):
		return new(versionCmd).Run(out)
	}
	var command *kong.Context
	if err == nil {
		command, err = parser.Parse(line.runArgs())
	}
	if err == nil {
		err = line.place(&cmd)
	}
	if err != nil {
		return usageError{fmt.Errorf("%w (see nsd mpiexec --help)", err)}
	}
	cmd.mpiexec = &line.MPIExec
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

// runArgs puts the user's flags after mpiexec's defaults, which they thus replace.
func (l *mpiexecLine) runArgs() []string {
	program := l.Programs[0].Args
	name := fmt.Sprintf("%.40s-%s", strings.Trim(fmt.Sprintf("%q", filepath.Base(program[0])), `"`), strings.ToLower(rand.Text()[:8]))
	defaults := []string{"--job=" + name, "--max-restarts=0"}
	return slices.Concat(defaults, l.flags, []string{"--framework=mpi", "--"}, program)
}

// place works out how many of the ranks run on each host, or on this node.
func (l *mpiexecLine) place(cmd *runCmd) (err error) {
	if err := cmd.readHosts(); err != nil {
		return err
	}
	ranks, nodes := l.ranks(), int(cmd.Nodes.Max)
	switch {
	case nodes == 0 && cmd.list == nil:
		cmd.Nodes, nodes = sizeRange{Min: 1, Max: 1}, 1
	case nodes == 0 && ranks > 0:
		cmd.list, err = hosts.Deal(cmd.list, ranks)
		return err
	case nodes == len(cmd.list) && cmd.Nodes.Min == cmd.Nodes.Max && ranks > 0:
		if dealt, err := hosts.Deal(cmd.list, ranks); len(dealt) == nodes || err != nil {
			cmd.list = dealt
			return err
		}
	}
	switch {
	case nodes > 1 && !l.given["job"] && cmd.list == nil:
		return errors.New("--nodes needs --job, by which the nodes find each other")
	case ranks == 0 || nodes > 1 && l.given["procs-per-node"]:
		return nil
	case cmd.Nodes.Min != cmd.Nodes.Max || ranks%nodes != 0:
		return fmt.Errorf("%d ranks cannot be shared evenly among the --nodes; give each node its -ppn", ranks)
	case ranks/nodes > math.MaxUint16:
		return fmt.Errorf("a node runs at most %d ranks", math.MaxUint16)
	}
	cmd.ProcsPerNode = new(uint16(ranks / nodes))
	cmd.replaceSlots()
	return nil
}
