package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/hold"
	"github.com/nsd/nsd/internal/launch/proc"
)

const (
	exitLockTaken = 75
	exitLockLost  = 76
)

// leasedCommand is embedded by the commands that run a program under a lease.
type leasedCommand struct {
	TTL time.Duration `name:"ttl" default:"30s" placeholder:"D" help:"How long the lease lasts when this command cannot renew it."`
	childCommand
}

// run checks the command line, of which op stands for the rest, and ends as the program did.
func (c *leasedCommand) run(ctx context.Context, op api.Op, under func(hold.Program) error) error {
	args, err := c.args()
	if err != nil {
		return err
	}
	if err := cmp.Or(op.Validate(), api.GrantLease{TTLMs: new(c.TTL.Milliseconds())}.Validate()); err != nil {
		return usageError{errors.New(api.AsError(err).Message)}
	}
	t, err := c.target()
	if err != nil {
		return err
	}
	t.Running = true // a server in this process would go with a holder that is killed
	if c.conn, err = t.Open(ctx); err != nil {
		return err
	}
	err = printed(under(hold.Program{Client: c.conn.Client, Cluster: c.conn.Others.Encode(), Args: args, Env: c.conn.Env, Files: ownFiles}))
	switch exit, ended := errors.AsType[*proc.ExitError](err); {
	case ended:
		return statusError{err, exit.Status()}
	case errors.Is(err, client.ErrTaken):
		return statusError{err, exitLockTaken}
	case errors.Is(err, hold.ErrLost):
		return statusError{err, exitLockLost}
	}
	return err
}

type lockCmd struct {
	Name  string `arg:"" help:"The lock's name."`
	Limit uint32 `default:"1" placeholder:"N" help:"How many may hold the lock at once."`
	Value string `placeholder:"V" help:"Text that others can read while this command holds the lock."`
	Try   bool   `help:"Exit with 75 if the lock is taken, and do not wait."`
	leasedCommand
}

func (lockCmd) Help() string {
	return `The program gets NSD_FENCING_TOKEN, and its exit code is this command's. If the lock is lost,
the program is killed before another can get it, and the exit code is 76.

Examples:

	nsd lock nightly --try -- ./backup.sh
	nsd lock downloads --limit 4 -- ./fetch.sh`
}

func (c *lockCmd) Run(ctx context.Context) error {
	return c.run(ctx, api.AcquireLock{Name: c.Name, Lease: 1, Value: c.Value, Limit: &c.Limit}, func(p hold.Program) error {
		return p.Lock(ctx, c.Name, client.LockConfig{Value: c.Value, Limit: c.Limit, Try: c.Try, TTL: c.TTL})
	})
}

type announceCmd struct {
	Key   string `arg:"" help:"The key, which may contain /."`
	Value string `arg:"" help:"Its value."`
	leasedCommand
}

func (announceCmd) Help() string {
	return `The key is set before the program starts, put back after an outage, and deleted when the program ends.

Examples:

	nsd announce services/web/$HOSTNAME $HOSTNAME:8000 -- python -m http.server 8000`
}

func (c *announceCmd) Run(ctx context.Context) error {
	return c.run(ctx, api.PutMeta{Key: c.Key, Value: []byte(c.Value)}, func(p hold.Program) error {
		return p.Announce(ctx, c.Key, []byte(c.Value), c.TTL)
	})
}

type locksCmd struct {
	connection
	Prefix string `placeholder:"P" help:"Only the locks whose names start with this."`
	staleFlag
}

func (locksCmd) Help() string {
	return `Each holder has a row. With --json, each lock has a line.

Examples:

	nsd locks --prefix cron/`
}

func (c *locksCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	heading := out.terminal && !out.json
	for lock, err := range cl.Locks(ctx, c.Prefix, c.options()...) {
		if err != nil {
			return err
		}
		var rows strings.Builder
		if heading {
			rows.WriteString(tabbed("LOCK", "LIMIT", "WAITING", "LEASE", "FENCING_TOKEN", "VALUE"))
			heading = false
		}
		for _, h := range lock.Holders {
			rows.WriteString(tabbed(lock.Name, lock.Limit, lock.Waiting, h.Lease, h.FencingToken, strconv.Quote(h.Value)))
		}
		out.text(lock, rows.String())
	}
	return nil
}

// lockGuard is embedded by the commands that write keys.
type lockGuard struct {
	IfLock       *string `placeholder:"NAME" help:"Only while this lock is held under the fencing token."`
	FencingToken uint64  `placeholder:"N" help:"For --if-lock. Default: $$NSD_FENCING_TOKEN, which nsd lock sets."`
}

func (g lockGuard) guard(keys client.Meta) client.Meta {
	if g.IfLock == nil && g.FencingToken == 0 {
		return keys
	}
	given, _ := strconv.ParseUint(os.Getenv("NSD_FENCING_TOKEN"), 10, 64) // a write refuses 0 as missing
	return keys.If(api.Condition{Lock: valueOf(g.IfLock), FencingToken: cmp.Or(g.FencingToken, given)})
}
