package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/launch/run"
)

// childCommand is embedded by the commands that start children.
type childCommand struct {
	Command []string `arg:"" passthrough:"partial" help:"The program and its arguments, after --."`
	connection
}

func (c *childCommand) args() ([]string, error) {
	args := c.Command
	if args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return nil, usageError{errors.New("give a command after --")}
	}
	return args, nil
}

// connect returns a client of a cluster that has answered, and the environment for children.
func (c *connection) connect(ctx context.Context) (*client.Client, []string, error) {
	cl, err := c.ProvideClient()
	if err != nil {
		return nil, nil, err
	}
	env, err := c.environment(ctx, cl)
	return cl, env, err
}

// environment lets a child call the cluster as its launcher does.
func (c *connection) environment(ctx context.Context, cl *client.Client) ([]string, error) {
	status, err := cl.Status(ctx)
	if err != nil {
		return nil, err
	}
	env := []string{"NSD_ADDR=" + strings.Join(withOtherServers(c.Addr, status), ",")}
	if c.Namespace != "" {
		env = append(env, "NSD_NAMESPACE="+c.Namespace)
	}
	for name, path := range map[string]string{"NSD_TOKEN_FILE": c.TokenFile, "NSD_TLS_CA": c.TLSCA} {
		if path == "" {
			continue
		}
		if path, err = filepath.Abs(path); err != nil { // a child may change its folder
			return nil, err
		}
		env = append(env, name+"="+path)
	}
	return env, nil
}

// withOtherServers completes the given addresses, so that a child that starts
// after the loss of those servers still finds the cluster.
func withOtherServers(given []string, status api.Status) []string {
	addrs, scheme := slices.Clone(given), ""
	if strings.HasPrefix(given[0], "https://") {
		scheme = "https://"
	}
	for _, server := range status.Servers {
		isGiven := func(addr string) bool { return strings.HasSuffix("//"+addr, "//"+server.HTTP) }
		if server.ID != status.ID && server.HTTP != "" && !slices.ContainsFunc(given, isGiven) {
			addrs = append(addrs, scheme+server.HTTP)
		}
	}
	return addrs
}

// printed marks the outcome of a launcher, which prints its own errors.
func printed(err error) error {
	if err == nil {
		return nil
	}
	return printedError{err}
}

var ownFiles = proc.Files{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}

// executeWill runs in the guardian of a killed launcher, whose variables name the cluster.
func executeWill(will []byte) {
	var c connection
	if _, err := kong.Must(&c, exactValues()).Parse(nil); err != nil {
		return
	}
	if cl, err := c.ProvideClient(); err == nil {
		run.ExecuteWill(context.Background(), cl, will)
	}
}
