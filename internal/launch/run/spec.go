package run

import (
	"context"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
)

// A Spec says what one node of a job runs. It is plain data, which a starter sends to other hosts.
type Spec struct {
	JobSpec
	NodeSpec
	ProgramSpec
}

// A JobSpec is what the nodes of a job agree on.
type JobSpec struct {
	Job                string
	JobID              *uint32 // if the job has been created, since it may be over before this node comes
	MinNodes, MaxNodes uint32
	// TTL and Settle, if nil, are those of the job or else the defaults.
	TTL, Settle *time.Duration
	MaxRestarts uint64
	JoinTimeout time.Duration
	TimeLimit   time.Duration // from this launcher's start; 0 is none
	// Grace is from a signal to SIGKILL. FailureGrace replaces it when a failure is the reason.
	Grace, FailureGrace time.Duration
}

// A NodeSpec is how one node takes part.
type NodeSpec struct {
	ID         string // host and pid by default
	IP         string // by default, the one that the server sees
	Rank       *uint32
	Procs      uint32
	MasterPort uint16 // 0 picks a free one for each generation
}

// A ProgramSpec is what a node starts, and how it is watched.
type ProgramSpec struct {
	Framework    string
	Args         []string
	MPIExec      *MPIExec      // with the framework mpi, if mpiexec's command line was used
	Preload      []string      // Python modules that an interpreter imports ahead of each start
	HealthCheck  string        // a program, or empty
	StallTimeout time.Duration // 0 is none
	Prefix       bool          // start each line of output with its rank
	LogDir       string        // also write each rank's output below this folder
}

// allArgs returns the command, or mpiexec's commands with a colon between them.
func (s ProgramSpec) allArgs() (args []string) {
	if s.MPIExec == nil {
		return s.Args
	}
	for _, p := range s.MPIExec.Programs {
		args = append(append(args, ":"), p.Args...)
	}
	return args[1:]
}

// Local is what a launcher gets from the process in which it runs.
type Local struct {
	Client *client.Client
	Env    []string // lets children reach the cluster
	// Cluster lets the guardian reach it, even if children cannot. See [ExecuteWill].
	Cluster []byte
	Files   proc.Files
	// Scratch is a folder of the caller's, to be removed should this process be killed.
	Scratch string
	// Kill, if set, does what a second Ctrl-C does when it ends.
	Kill context.Context
	// OnSuccess, if set, is called if this node has run in the generation with which the job has succeeded.
	// A framework may give none of the node's children its standard input.
	OnSuccess func(m api.Member, gaveInput bool)
}

// FindPrograms returns an error if this host cannot start the programs.
func (s Spec) FindPrograms() error {
	if err := frameworks[s.Framework].FindPrograms(s); err != nil || s.HealthCheck == "" {
		return err
	}
	if err := proc.FindProgram(s.HealthCheck); err != nil {
		return fmt.Errorf("the health check: %w", err)
	}
	return nil
}
