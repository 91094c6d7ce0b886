// Command nsd runs the name service and is its command-line client.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/launch/proc"
)

type commands struct {
	Dev   devCmd   `cmd:"" group:"Servers:" help:"Run three servers on this machine, to try nsd out."`
	Init  initCmd  `cmd:"" group:"Servers:" help:"Make the certificates, tokens and configurations of a secure cluster."`
	Serve serveCmd `cmd:"" group:"Servers:" help:"Run one server of a cluster." envprefix:"NSD_SERVE_"`

	Tag    tagCmd    `cmd:"" group:"Names:" help:"Assign and look up message tags."`
	Type   typeCmd   `cmd:"" group:"Names:" help:"Define and look up datatype IDs."`
	Cell   cellCmd   `cmd:"" group:"Names:" help:"Number groups of machines, and the machines in them."`
	Job    jobCmd    `cmd:"" group:"Names:" help:"Create, look up, follow, cancel and delete jobs."`
	Vpid   vpidCmd   `cmd:"" group:"Names:" help:"Reserve process numbers in a job."`
	Name   nameCmd   `cmd:"" group:"Names:" help:"Make a process name."`
	Limits limitsCmd `cmd:"" group:"Names:" help:"Show or set the highest ID of each space."`
	Dump   dumpCmd   `cmd:"" group:"Names:" help:"Print the state as text, from a cluster or a data folder."`

	launcherCommand
	Mpiexec mpiexecCmd `cmd:"" group:"Running:" passthrough:"" help:"Run an MPI program, with the MPI standard's command line."`
	Ps      psCmd      `cmd:"" group:"Running:" help:"List the active jobs, newest first."`
	Logs    logsCmd    `cmd:"" group:"Running:" help:"Print the output of a job's ranks or tasks."`
	UI      uiCmd      `cmd:"" group:"Running:" name:"ui" help:"Serve the status page on this machine, for a cluster or a state folder."`
	Submit  submitCmd  `cmd:"" group:"Running:" help:"Add tasks to a job's queue."`
	Work    workCmd    `cmd:"" group:"Running:" help:"Run a command for each task in a job's queue."`
	Results resultsCmd `cmd:"" group:"Running:" help:"Print the results of a job's tasks, in order."`
	Queue   queueCmd   `cmd:"" group:"Running:" help:"Show, drain, retry and clean up a job's queue."`

	Member   memberCmd   `cmd:"" group:"Coordination:" help:"List, register and remove the members of a job."`
	Group    groupCmd    `cmd:"" group:"Coordination:" help:"Put members into groups, and wait for one to empty."`
	Meta     metaCmd     `cmd:"" group:"Coordination:" help:"Set, read and wait for keys, of the namespace or of a job."`
	Lock     lockCmd     `cmd:"" group:"Coordination:" help:"Run a program under a lock."`
	Locks    locksCmd    `cmd:"" group:"Coordination:" help:"List the locks in use, and their holders."`
	Announce announceCmd `cmd:"" group:"Coordination:" help:"Keep a key for as long as a program runs."`

	Namespace namespaceCmd `cmd:"" group:"Teams:" help:"Create, list and delete namespaces, and set their quotas."`
	Token     tokenCmd     `cmd:"" group:"Teams:" help:"Create, list and revoke tokens."`
	Whoami    whoamiCmd    `cmd:"" group:"Teams:" help:"Show the token's name, access and namespace."`

	Status  statusCmd  `cmd:"" group:"Operating:" help:"Show each server's role and lag, and how many may fail."`
	Du      duCmd      `cmd:"" group:"Operating:" help:"Show what uses the space, by namespace, job and kind."`
	Cluster clusterCmd `cmd:"" group:"Operating:" help:"Remove a server, move the leadership, upgrade, or compare replicas."`
	Backup  backupCmd  `cmd:"" group:"Operating:" help:"Save the whole state to a verified file."`
	Restore restoreCmd `cmd:"" group:"Operating:" help:"Make a data folder for a new cluster from a backup."`
	Recover recoverCmd `cmd:"" group:"Operating:" help:"Turn a survivor's data folder into a new cluster."`
	Version versionCmd `cmd:"" group:"Operating:" help:"Print this program's version."`

	Completion completionCmd `cmd:"" group:"Operating:" help:"Print a script that makes a shell complete nsd's commands."`
	Complete   completeCmd   `cmd:"" name:"__complete" hidden:""`
	Remote     remoteCmd     `cmd:"" name:"__run" hidden:""`
}

// A launcherCommand is parsed alone, since a parser of all commands would be a third of a launcher's start.
type launcherCommand struct {
	Run runCmd `cmd:"" group:"Running:" help:"Run this node's part of a distributed job, and restart it after failures."`
}

const description = `A replicated name service and job coordinator.

Examples:

	nsd dev                      # in one terminal
	nsd tag assign checkpoint    # in another: prints 2000
	nsd status`

const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3 // or the outcome is unknown
)

func main() {
	proc.Guard(executeWill)
	err := execute(withLinkName(os.Args))
	if err != nil && !errors.As(err, new(printedError)) {
		printError(os.Stderr, err)
	}
	os.Exit(exitCode(err))
}

func printError(w io.Writer, err error) { fmt.Fprintln(w, "nsd:", err) }

// A printedError is one that the user has been shown.
type printedError struct{ error }

func (e printedError) Unwrap() error { return e.error }

func execute(args []string) error {
	if len(args) > 0 && args[0] == "mpiexec" { // the parser of all commands would be a quarter of its start-up
		out := newPrinter(os.Stdout, false)
		return cmp.Or((&mpiexecCmd{args[1:]}).Run(context.Background(), out), out.flush())
	}
	var grammar any = &commands{}
	if len(args) > 0 && args[0] == "run" {
		grammar = &launcherCommand{}
	}
	parser := kong.Must(grammar,
		kong.Name("nsd"),
		kong.Description(description),
		kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true, WrapUpperBound: 100},
		kong.BindTo(context.Background(), (*context.Context)(nil)),
		exactValues(),
		frameworkNames,
	)
	if len(args) == 0 {
		// This is a usage error, and the help is the best message for it.
		parser.Stdout = os.Stderr
		parser.Exit = func(int) { os.Exit(exitUsage) }
		args = []string{"--help"}
	}
	command, err := parser.Parse(commandFirst(args))
	if err != nil {
		return usageError{fmt.Errorf("%w (see %s --help)", err, commandPath(err))}
	}
	out := newPrinter(os.Stdout, isSet(command, "json"))
	return cmp.Or(runCommand(command, out), out.flush())
}

// commandFirst accepts habits from other tools: "nsd help tag", "nsd --version",
// and flags before the command. Those cannot be global flags, since serve has
// a --token-file and a --tls-ca of its own.
func commandFirst(args []string) []string {
	switch args[0] {
	case "help":
		return slices.Concat(args[1:], []string{"--help"})
	case "--version":
		return slices.Concat([]string{"version"}, args[1:])
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case !strings.HasPrefix(arg, "-"):
			return slices.Concat(args[i:i+1], args[:i], args[i+1:])
		case slices.Contains([]string{"--addr", "--state-dir", "--config", "--token-file", "--namespace", "--tls-ca", "--timeout"}, arg):
			i++ // its value
		}
	}
	return args
}

// commandPath names the command that was being parsed when err arose.
func commandPath(err error) string {
	if e, ok := errors.AsType[*kong.ParseError](err); ok && e.Context != nil && e.Context.Selected() != nil {
		return e.Context.Selected().FullPath()
	}
	return "nsd"
}

// A usageError is a command line that cannot work, whatever the cluster holds.
type usageError struct{ error }

func exitCode(err error) int {
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, new(usageError)), errors.As(err, new(private.SettingError)):
		return exitUsage
	case errors.Is(err, api.Unavailable), errors.Is(err, api.OutcomeUnknown):
		return exitUnreachable
	}
	return exitFailed
}
