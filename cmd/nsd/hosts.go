package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/hosts"
	"github.com/nsd/nsd/internal/launch/run"
)

// hostFlags make nsd run start the launchers of other hosts, and be none itself.
type hostFlags struct {
	Hosts    *string `xor:"where" placeholder:"A,B,C" help:"Start a launcher on each of these hosts, and gather their output."`
	Hostfile *string `xor:"where" placeholder:"FILE" help:"The same for the hosts in a file, one on each line."`
	Rsh      string  `placeholder:"CMD" help:"Reach them with CMD HOST COMMAND. Default: ssh."`

	list []hosts.Host // nil without these flags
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
	default:
		return nil
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", flag, err)
	case c.ID != "" || c.IP != "" || c.Rank != nil:
		return fmt.Errorf("--id, --ip and --rank describe one node, and do not go with %s", flag)
	}
	c.replaceSlots()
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

func (c *runCmd) runOnHosts(ctx context.Context, _ *client.Client, cfg run.Spec) error {
	return printed(hosts.Run(ctx, hosts.Config{
		Hosts: c.list, Reach: hosts.Shell(c.Rsh), Version: nsd.Version(), Connection: &hostConnection{c.connection}, Launcher: cfg, Files: ownFiles,
	}))
}

// remoteCmd is what the remote shell runs on each host.
type remoteCmd struct{}

func (remoteCmd) Run(ctx context.Context) error {
	return hosts.Serve(ctx, nsd.Version(), new(hostConnection))
}

// A hostConnection is the starter's connection flags, on another host.
type hostConnection struct{ Flags connection }

func (h *hostConnection) Connect(ctx context.Context) (*client.Client, []string, error) {
	cl, env, err := h.Flags.connect(ctx)
	if errors.Is(err, api.Unavailable) && slices.ContainsFunc(h.Flags.Addr, isLoopback) {
		err = fmt.Errorf("%w; a loopback address means each host itself, so give --addr one that all can reach", err)
	}
	return cl, env, err
}

func isLoopback(addr string) bool {
	addr = strings.TrimPrefix(strings.TrimPrefix(addr, "http://"), "https://")
	return strings.HasPrefix(addr, "127.") || strings.HasPrefix(addr, "localhost:") || strings.HasPrefix(addr, "[::1]")
}
