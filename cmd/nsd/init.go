package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/nsd/nsd/internal/setup"
)

// lookupTime is how long the check of the hosts' names may take.
const lookupTime = 3 * time.Second

type initCmd struct {
	Dir     string   `arg:"" help:"The cluster's folder."`
	Servers hostList `xor:"action" required:"" placeholder:"ID=HOST[:PORT],..." help:"Make the folder, for these servers. The port is 7400 by default, and Raft has the next."`
	Add     hostList `xor:"action" required:"" placeholder:"ID=HOST[:PORT],..." help:"Add servers to the folder, which will join the others."`
	Renew   bool     `xor:"action" required:"" help:"Give each server a certificate for another year."`
	Names   []string `placeholder:"HOST" help:"More names for the new certificates, such as that of a load balancer."`
}

func (initCmd) Help() string {
	return `The folder gets a CA, a configuration for each server, and one for you. Keep it private: it has the CA's key.

Example:

	nsd init cluster --servers a=a.example,b=b.example,c=c.example
	nsd serve --config cluster/a --data-dir /var/lib/nsd    # on each server, with its folder
	nsd status --config cluster/admin`
}

// A hostList is written as a=HOST,b=HOST:PORT.
type hostList []setup.Server

// UnmarshalText adds to the list, so that a repeated flag loses no server.
func (h *hostList) UnmarshalText(text []byte) error {
	addrs, err := addPairs(nil, string(text), "ID=HOST")
	if err == nil {
		*h, err = setup.AddServers(*h, addrs)
	}
	return err
}

func (c *initCmd) Validate() (err error) {
	if c.Renew && c.Names != nil {
		return errors.New("--renew keeps each certificate's names; leave out --names")
	}
	for i := 0; err == nil && i < len(c.Names); i++ {
		c.Names[i], err = setup.ParseHost(strings.TrimSpace(c.Names[i]))
	}
	return err
}

func (c *initCmd) Run(ctx context.Context) error {
	if c.Servers != nil {
		if err := setup.Create(c.Dir, c.Servers, c.Names); err != nil {
			return err
		}
		c.noteNew(ctx, c.Servers)
		notef("Made %s, for your own commands. Keep %s private: it has the CA's key.", filepath.Join(c.Dir, "admin"), c.Dir)
		return nil
	}
	cluster, err := setup.Open(c.Dir)
	if err != nil {
		return err
	}
	if c.Renew {
		return renewCertificates(cluster)
	}
	old := cluster.Servers
	if err := cluster.Add(c.Add, c.Names); err != nil {
		return err
	}
	c.noteNew(ctx, c.Add)
	if len(old) == 1 {
		notef(`The server %s was alone. First add "join": %q to its config.json, and restart it.`,
			old[0].ID, net.JoinHostPort(c.Add[0].Host, fmt.Sprint(c.Add[0].Port)))
	}
	return nil
}

func (c *initCmd) noteNew(ctx context.Context, servers []setup.Server) {
	for _, s := range servers {
		notef("Made %s, for nsd serve --config on %s.", filepath.Join(c.Dir, s.ID), s.Host)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	if unknown := setup.UnknownHosts(ctx, servers, net.DefaultResolver.LookupHost); unknown != nil {
		notef("nsd: warning: this machine finds no host named %s; if that is a slip, delete what was just made and try again",
			strings.Join(unknown, " or "))
	}
}

func renewCertificates(cluster *setup.Cluster) error {
	for _, s := range cluster.Servers {
		file, expires, err := cluster.Renew(s)
		if err != nil {
			return err
		}
		notef("Renewed %s, until %s.", file, expires.Format(time.DateOnly))
	}
	notef("Copy each to its server, and send that SIGHUP.")
	return nil
}
