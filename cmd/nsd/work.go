package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
)

type workCmd struct {
	poolFlags
	Slots       uint16        `default:"1" placeholder:"N" help:"How many tasks to run at once. Default: ${default}."`
	TaskTimeout time.Duration `placeholder:"D" help:"Fail an attempt that takes longer. Default: no limit."`
	UntilEmpty  bool          `help:"Exit once tasks exist and none is pending or running."`
	childCommand
}

func (workCmd) Help() string {
	return `A task's payload replaces {} in the arguments and arrives on standard input. Standard output is
its result, and an exit status other than 0 fails the attempt. No shell is involved. A task may run more
than once; one result is recorded.

A first SIGTERM or Ctrl-C finishes the running tasks, and a second hands them back.

Example:

	nsd work --job sweep --slots 4 -- python train.py --lr {}`
}

func (c *workCmd) Run(ctx context.Context, cl *client.Client) error {
	args, err := c.args()
	switch {
	case err != nil:
		return err
	case c.Slots == 0:
		return usageError{errors.New("--slots must be 1 or more")}
	case c.TaskTimeout < 0:
		return usageError{errors.New("--task-timeout must not be negative")}
	}
	job, err := c.job(ctx, cl)
	if err != nil {
		return err
	}
	env, err := c.environment(ctx, cl)
	if err != nil {
		return err
	}
	return launch.Work(ctx, cl, launch.WorkConfig{
		Job: job, Slots: int(c.Slots), TaskTimeout: c.TaskTimeout, UntilEmpty: c.UntilEmpty,
		Args: args, Env: append(env, "NSD_JOB="+c.Job, fmt.Sprint("NSD_JOB_ID=", job)), Stderr: os.Stderr,
	})
}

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

// environment lets a child call the cluster as its launcher does.
func (c *childCommand) environment(ctx context.Context, cl *client.Client) ([]string, error) {
	status, err := cl.Status(ctx)
	if err != nil {
		return nil, err
	}
	env := []string{"NSD_ADDR=" + strings.Join(withOtherServers(c.Addr, status), ",")}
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
