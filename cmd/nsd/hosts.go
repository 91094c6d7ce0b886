package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/internal/launch/hosts"
	"github.com/nsd/nsd/internal/launch/hosts/slurm"
	"github.com/nsd/nsd/internal/launch/run"
	"github.com/nsd/nsd/internal/launch/work"
)

// hostFlags make nsd run start the launchers of other hosts, and be none itself.
type hostFlags struct {
	Slurm    bool    `xor:"where" help:"Start a launcher on each node of this Slurm allocation, and gather their output."`
	Hosts    *string `xor:"where" placeholder:"A,B,C" help:"The same for these hosts, through ssh. gpu[1-4] is a range."`
	Hostfile *string `xor:"where" placeholder:"FILE" help:"The same for the hosts in a file, one on each line."`
	Spares   uint16  `placeholder:"N" help:"Keep this many of those nodes idle, to step in for lost ones."`
	Rsh      string  `placeholder:"CMD" help:"Reach hosts with CMD HOST COMMAND. Default: ssh."`

	list  []hosts.Host // nil without these flags
	reach hosts.Reach
}

// readHosts fills in the list once, since a file may be a pipe.
func (c *runCmd) readHosts() (err error) {
	flag := "--hosts"
	switch {
	case c.list != nil:
		return nil
	case c.Hosts != nil:
		c.list, err = hosts.Parse(*c.Hosts)
	case c.Hostfile != nil:
		flag = "--hostfile"
		c.list, err = hosts.ReadFile(*c.Hostfile)
	case c.Rsh != "":
		return errors.New("--rsh needs --hosts or --hostfile")
	case c.Slurm || c.spreadsUnasked():
		if flag, err = "--slurm", c.readAllocation(); err != nil && !c.Slurm {
			return fmt.Errorf("cannot use the Slurm job of SLURM_JOB_ID: %w; to run on this machine alone, add --standalone", err)
		}
	case c.Spares > 0:
		return errors.New("--spares needs --slurm, --hosts or --hostfile")
	default:
		return nil
	}
	switch left := len(c.list) - int(c.Spares); {
	case err != nil:
		return fmt.Errorf("%s: %w", flag, err)
	case c.ID != "" || c.IP != "" || c.Rank != nil:
		return fmt.Errorf("--id, --ip and --rank describe one node, and do not go with %s", flag)
	case c.Spares == 0:
	case c.Nodes.Max > 0:
		return errors.New("give --nodes or --spares; the nodes beyond --nodes are spares")
	case left < 1:
		return fmt.Errorf("--spares %d leaves none of the %d nodes to run the job", c.Spares, len(c.list))
	default:
		c.Nodes = sizeRange{Min: uint32(left), Max: uint32(left)}
	}
	c.replaceSlots()
	return nil
}

// spreadsUnasked reports whether this is an mpiexec in a batch script, and not in a child of nsd.
func (c *runCmd) spreadsUnasked() bool {
	return c.mpiexec != nil && !c.Standalone && c.Nodes.Max == 0 && slurm.InScript() && os.Getenv("NSD_JOB_ID") == ""
}

func (c *runCmd) readAllocation() error {
	a, err := hosts.InSlurm(context.Background())
	if err != nil {
		return err
	}
	if c.list, c.reach = a.Hosts(c.mpiexec == nil), a; c.Job == "" {
		c.Job = a.JobName()
	}
	return nil
}

// replaceSlots lets --procs-per-node count for every host.
func (c *runCmd) replaceSlots() {
	if c.ProcsPerNode == nil || *c.ProcsPerNode == 0 { // which check refuses
		return
	}
	for i := range c.list {
		c.list[i].Slots = int(*c.ProcsPerNode)
	}
}

func (c *runCmd) runOnHosts(ctx context.Context, spec run.Spec) error {
	t, err := c.target()
	if err != nil {
		return err
	}
	if t = t.OrPrivate(ctx); t.Private && int(spec.MinNodes) > len(c.list) {
		return usageError{fmt.Errorf("the job needs %d nodes, and there are %d; for others to join, it needs a cluster", spec.MinNodes, len(c.list))}
	}
	if c.reach == nil {
		c.reach = hosts.Shell(c.Rsh)
	}
	return start(ctx, hosts.Config{Hosts: c.list, Reach: c.reach, Target: t, Launcher: hosts.Launcher{Run: &spec}})
}

func (c *workCmd) workInSlurm(ctx context.Context, spec work.Spec) error {
	t, err := c.target()
	if err != nil {
		return err
	}
	a, err := hosts.InSlurm(ctx)
	switch {
	case err != nil:
		return usageError{fmt.Errorf("--slurm: %w", err)}
	case t.OrPrivate(ctx).Private:
		return usageError{errors.New("give --state-dir, the folder to which the tasks were submitted, or a cluster")}
	}
	nodes := a.Hosts(false)
	for i := range nodes {
		if c.Slots != nil || c.GPUs != nil {
			nodes[i].Slots = 0 // the flags decide
		}
	}
	return start(ctx, hosts.Config{Hosts: nodes, Reach: a, Target: t, Launcher: hosts.Launcher{Work: &spec}})
}

func start(ctx context.Context, cfg hosts.Config) error {
	cfg.Version, cfg.Files = nsd.Version(), ownFiles
	return printed(hosts.Start(ctx, cfg))
}

// remoteCmd is what the starter runs on each host.
type remoteCmd struct {
	Stage string `arg:"" optional:""`
}

func (c *remoteCmd) Run(ctx context.Context) error { return hosts.Serve(ctx, nsd.Version(), c.Stage) }
