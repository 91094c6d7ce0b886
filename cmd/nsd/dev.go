package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/lines"
)

var devIDs = []string{"a", "b", "c"}

const defaultPort = 7400

type devCmd struct {
	DataDir string `default:"nsd-data/dev" placeholder:"DIR" help:"Keep the servers' data folders in here. Default: ./${default}."`
	Port    uint16 `default:"7400" help:"The first of six ports on 127.0.0.1: HTTP and raft for each server."`
}

func (devCmd) Help() string {
	return `The servers share one process, but are as durable as any: stop it, start it again, and the state is there.

Examples:

	nsd dev
	nsd dev --port 8400 --data-dir /tmp/scratch`
}

func (c *devCmd) Validate() error {
	if last := math.MaxUint16 - 2*len(devIDs) + 1; c.Port == 0 || int(c.Port) > last {
		return fmt.Errorf("--port is %d; give 1 to %d", c.Port, last)
	}
	return nil
}

func (c *devCmd) Run(ctx context.Context) error {
	return withServerLog(func(log io.Writer) error { return c.serve(ctx, log) })
}

func (c *devCmd) serve(ctx context.Context, log io.Writer) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	var level slog.LevelVar
	level.Set(slog.LevelWarn)

	if err := c.checkPort(); err != nil {
		return err
	}
	servers, err := c.start(newLogger(log, &level))
	if err == nil {
		err = os.WriteFile(c.portFile(), []byte(fmt.Sprint(c.Port)), 0o600)
	}
	if err == nil {
		err = c.watch(ctx, log, servers)
	}
	stop()                     // a second signal ends the process at once
	level.Set(slog.LevelError) // the servers would warn of each other's going
	var closing errgroup.Group
	for _, server := range servers {
		closing.Go(server.Close)
	}
	return cmp.Or(err, closing.Wait())
}

func (c *devCmd) portFile() string { return filepath.Join(c.DataDir, "port") }

// checkPort refuses other ports than last time, at which the servers would look for
// each other in vain.
func (c *devCmd) checkPort() error {
	if last, err := lines.ReadFile(c.portFile(), 1); err == nil && len(last) > 0 && string(last) != fmt.Sprint(c.Port) {
		return fmt.Errorf("the cluster in %s runs with --port %s; give that, or another --data-dir", c.DataDir, last)
	}
	return nil
}

// start returns the servers that it started, even if one fails.
func (c *devCmd) start(logger *slog.Logger) (servers []*nsd.Server, err error) {
	addr := func(offset int) string { return fmt.Sprint("127.0.0.1:", int(c.Port)+offset) }
	peers := map[string]string{}
	for i, id := range devIDs {
		peers[id] = addr(2*i + 1)
	}
	for i, id := range devIDs {
		server, err := nsd.Start(nsd.Config{
			ID:      id,
			DataDir: filepath.Join(c.DataDir, id),
			HTTP:    addr(2 * i),
			Raft:    peers[id],
			Peers:   peers,
			Logger:  logger,
		})
		if err != nil { // which speaks of serve's flags
			return servers, errors.New(strings.NewReplacer("--http", "--port", "--raft", "--port").Replace(err.Error()))
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// watch greets the user once all servers are ready. It returns when one of them
// fails or ctx ends.
func (c *devCmd) watch(ctx context.Context, log io.Writer, servers []*nsd.Server) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, server := range servers {
		group.Go(func() error {
			select {
			case <-server.Done():
				return fmt.Errorf("%w (or, to start afresh, delete %s)", server.Err(), c.DataDir)
			case <-ctx.Done():
				return nil
			}
		})
	}
	group.Go(func() error {
		for _, server := range servers {
			if err := server.Ready(ctx); err != nil {
				return err
			}
		}
		if err := upgrade(ctx, servers[0]); err != nil {
			return err
		}
		c.greet(log, servers)
		return nil
	})
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// upgrade raises the format of data that an older release left. All servers run this one.
func upgrade(ctx context.Context, server *nsd.Server) error {
	cl, err := client.New(client.Config{Addrs: []string{server.HTTPAddr()}})
	if err != nil {
		return err
	}
	defer cl.Close()
	_, err = cl.Upgrade(ctx)
	return err
}

func (c *devCmd) greet(log io.Writer, servers []*nsd.Server) {
	var nodes, addrFlag string
	for i, server := range servers {
		nodes += fmt.Sprintf("  %s  http://%s\n", devIDs[i], server.HTTPAddr())
	}
	if c.Port != defaultPort {
		addrFlag = " --addr " + servers[0].HTTPAddr()
	}
	fmt.Fprintf(log, `Three servers are ready, with their data in %s:

%s
Try, in another terminal:

  curl -d '{"name":"checkpoint"}' %s/v1/tags
  nsd status%s

Ctrl-C stops them.
`, c.DataDir, nodes, servers[1].HTTPAddr(), addrFlag)
}
