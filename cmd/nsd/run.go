package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/hosts/slurm"
	"github.com/nsd/nsd/internal/launch/preload"
	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/launch/run"
)

type runCmd struct {
	Job          string         `placeholder:"NAME" help:"The job's name, the same on every node. Required, except with --slurm or --standalone."`
	Nodes        sizeRange      `placeholder:"N|MIN:MAX" help:"How many nodes the job needs, and how many it takes. Default: all that this command starts."`
	ProcsPerNode *uint16        `placeholder:"K" help:"How many copies of the command run on this node. Default: 1, a host's slots, or Slurm's tasks or GPUs."`
	ID           string         `placeholder:"ID" help:"This node's name in the job. Default: host and pid."`
	IP           string         `placeholder:"IP" help:"Where the other nodes reach this one. Default: the address that the server sees."`
	Rank         *uint32        `placeholder:"R" help:"Ask for this node rank, which must be below MIN."`
	TTL          *time.Duration `placeholder:"10s" help:"How long a node may be silent before the job goes on without it."`
	Settle       *time.Duration `placeholder:"3s" help:"How long a job that has MIN nodes waits for more."`
	MaxRestarts  uint64         `default:"3" placeholder:"N" help:"How many failures the whole job survives. Default: ${default}."`
	Grace        time.Duration  `default:"30s" help:"How long children have between a signal and SIGKILL."`
	FailureGrace *time.Duration `placeholder:"D" help:"The same after a failure, when peers may be stuck in a collective. Default: --grace."`
	TimeLimit    time.Duration  `placeholder:"D" help:"Fail the job after this long. Default: no limit."`
	JoinTimeout  time.Duration  `default:"10m" help:"How long to wait for the job to form."`
	Framework    string         `enum:"${frameworks}" default:"torch" placeholder:"NAME" help:"Add the variables of jax or mindspore to those of torch, or with mpi run an MPI program."`
	MasterPort   uint16         `placeholder:"P" help:"MASTER_PORT, should this node get rank 0. Default: a free port."`
	StallTimeout time.Duration  `placeholder:"D" help:"Fail a generation when no rank has written output or touched $$NSD_PROGRESS_FILE for this long."`
	HealthCheck  string         `placeholder:"PROGRAM" help:"Run this before each generation, and keep the node out while it fails."`
	Preload      []string       `placeholder:"MODULE" help:"Keep a Python interpreter waiting for each child's next start, with these modules imported."`
	Prefix       bool           `help:"Start each line of the children's output with its rank."`
	LogDir       string         `placeholder:"DIR" help:"Also write each rank's output to DIR/JOB_ID/GENERATION/RANK.out and .err."`
	Standalone   bool           `xor:"where" help:"Run on this machine alone, with a private server that goes with the job."`
	hostFlags
	childCommand

	mpiexec *run.MPIExec // set by nsd mpiexec
}

// frameworkNames is an option of every parser that knows runCmd.
var frameworkNames = kong.Vars{"frameworks": strings.Join(run.Frameworks(), ",")}

func (runCmd) Help() string {
	return `Start it once on each node, or once with --slurm or --hosts. Children get torchrun's variables, such as RANK and MASTER_ADDR.
When a child or a node fails, or a new node comes, all children are stopped and started again. It exits 0
only when the whole job has succeeded.

Examples:

	nsd run --job train --nodes 2:4 --procs-per-node 8 -- python train.py
	nsd run --slurm --spares 1 -- python train.py
	nsd run --job train --hosts gpu1,gpu2 --procs-per-node 8 -- python train.py
	nsd run --standalone --procs-per-node 2 -- python train.py`
}

func (c *runCmd) Run(ctx context.Context) error {
	args, err := c.args()
	if err != nil {
		return err
	}
	if err := c.readHosts(); err != nil {
		return usageError{err}
	}
	c.setDefaults()
	if err := cmp.Or(c.check(), c.checkPreload(args)); err != nil {
		return usageError{err}
	}
	spec := c.spec(args)
	if c.list != nil {
		return c.runOnHosts(ctx, spec)
	}
	slurm.HideRanks()
	return c.runHere(ctx, spec)
}

// runHere runs one launcher in this process.
func (c *runCmd) runHere(ctx context.Context, spec run.Spec) error {
	t, err := c.localTarget(ctx)
	if err != nil {
		return err
	}
	c.conn, err = t.Open(ctx)
	switch {
	case errors.Is(err, api.Unavailable) && c.Nodes.Max == 1 && t.StateDir == "":
		return fmt.Errorf("%w; to run on this machine with no cluster, add --standalone", err)
	case err != nil:
		return err
	}
	defer c.disconnect()
	return printed(run.Run(ctx, spec, run.Local{
		Client: c.conn.Client, Env: c.conn.Env, Cluster: c.conn.Others.Encode(), Files: ownFiles, Scratch: c.conn.Scratch,
	}))
}

func (c *runCmd) localTarget(ctx context.Context) (private.Target, error) {
	if c.Standalone && c.StateDir == nil { // what the user has set for a cluster does not count
		flags, _, err := c.flags()
		t := private.Target{Private: true, Standalone: true}
		t.Timeout = cmp.Or(flags.Timeout, defaultTimeout)
		return t, err
	}
	t, err := c.target()
	if t.Alone = true; err == nil && c.mpiexec != nil && c.Nodes.Max == 1 {
		t = t.OrPrivate(ctx)
	}
	return t, err
}

func (c *runCmd) setDefaults() {
	c.ProcsPerNode = cmp.Or(c.ProcsPerNode, new(uint16(1)))
	nodes := uint32(len(c.list))
	if c.Standalone {
		c.Job, nodes = cmp.Or(c.Job, "standalone"), 1
	}
	c.Nodes = cmp.Or(c.Nodes, sizeRange{Min: nodes, Max: nodes})
}

func (c *runCmd) spec(args []string) run.Spec {
	return run.Spec{
		JobSpec: run.JobSpec{
			Job: c.Job, MinNodes: c.Nodes.Min, MaxNodes: c.Nodes.Max, TTL: c.TTL, Settle: c.Settle,
			MaxRestarts: c.MaxRestarts, JoinTimeout: c.JoinTimeout, TimeLimit: c.TimeLimit,
			Grace: c.Grace, FailureGrace: *cmp.Or(c.FailureGrace, &c.Grace),
		},
		NodeSpec: run.NodeSpec{ID: c.ID, IP: c.IP, Rank: c.Rank, Procs: uint32(*c.ProcsPerNode), MasterPort: c.MasterPort},
		ProgramSpec: run.ProgramSpec{
			Framework: c.Framework, Args: args, MPIExec: c.mpiexec, Preload: c.Preload,
			StallTimeout: c.StallTimeout, HealthCheck: c.HealthCheck, Prefix: c.Prefix, LogDir: c.LogDir,
		},
	}
}

func (c *runCmd) checkPreload(args []string) error {
	for i, module := range c.Preload {
		c.Preload[i] = strings.TrimSpace(module)
	}
	switch {
	case len(c.Preload) == 0:
		return nil
	case c.Framework == "mpi":
		return errors.New("--preload does not work with --framework mpi")
	}
	return preload.Check(c.Preload, args)
}

func (c *runCmd) check() error {
	ip, badIP := netip.ParseAddr(c.IP)
	switch {
	case c.Job == "":
		return errors.New("give --job, a name for the job (see nsd run --help)")
	case c.Nodes.Min == 0:
		return errors.New("give --nodes, or --slurm or --hosts to start them all from here (see nsd run --help)")
	case c.Standalone && c.Nodes.Max > 1:
		return errors.New("--standalone runs one node; more need a cluster")
	case *c.ProcsPerNode == 0:
		return errors.New("--procs-per-node must be 1 or more")
	case c.IP != "" && (badIP != nil || ip.IsUnspecified()):
		return fmt.Errorf("--ip %q is not an IP address at which other nodes can reach this one", c.IP)
	case c.Rank != nil && *c.Rank >= c.Nodes.Min:
		return fmt.Errorf("--rank must be below %d, the least number of nodes", c.Nodes.Min)
	case c.Grace < 0 || c.Settle != nil && *c.Settle < 0:
		return errors.New("--grace and --settle must not be negative")
	case valueOf(c.FailureGrace) < 0 || c.TimeLimit < 0:
		return errors.New("--failure-grace and --time-limit must not be negative")
	case c.StallTimeout < 0:
		return errors.New("--stall-timeout must not be negative")
	case c.JoinTimeout <= 0:
		return errors.New("--join-timeout must be more than 0")
	}
	return checkTTL(c.TTL)
}
