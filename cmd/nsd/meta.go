package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type metaCmd struct {
	connection
	Get    metaGetCmd    `cmd:"" help:"Print a key's value, byte for byte."`
	Put    metaPutCmd    `cmd:"" help:"Set a key, and print its new version."`
	Add    metaAddCmd    `cmd:"" help:"Add to a key that holds a whole number, and print the sum."`
	Delete metaDeleteCmd `cmd:"" help:"Delete a key, or all that have a prefix, and print how many."`
	List   metaListCmd   `cmd:"" help:"List keys with their values."`
	Watch  metaWatchCmd  `cmd:"" help:"Print the keys, and then each change to them."`
}

func (metaCmd) Help() string {
	return `Examples:

	nsd meta put --job train config --file config.yaml
	nsd meta get --job train config --wait 1m
	nsd meta add runs`
}

type metaScope struct {
	Job *string `placeholder:"NAME" help:"Use this job's keys, and not the namespace's."`
}

func (s metaScope) keys(ctx context.Context, cl *client.Client, options ...client.Option) (client.Meta, error) {
	if s.Job == nil {
		return cl.Meta(), nil
	}
	job, err := cl.JobByName(ctx, *s.Job, options...)
	return cl.JobMeta(job.Job), err
}

type metaKey struct {
	Key string `arg:"" help:"The key, which may contain /."`
	metaScope
}

type metaGetCmd struct {
	metaKey
	Wait  *time.Duration `placeholder:"D" help:"Wait this long for the key to exist."`
	After *uint64        `placeholder:"VERSION" help:"Wait for it to change from this version, or to go."`
	staleFlag
}

func (c *metaGetCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	keys, err := c.keys(ctx, cl, c.options()...)
	if err != nil {
		return err
	}
	m, err := keys.Get(ctx, c.Key, waitingRead(c.staleFlag, c.Wait, c.After)...)
	if err != nil {
		return err
	}
	text := string(m.Value)
	if out.terminal && !bytes.HasSuffix(m.Value, []byte("\n")) {
		text += "\n"
	}
	out.text(m, text)
	return nil
}

type metaPutCmd struct {
	metaKey
	Value       *string `arg:"" optional:"" help:"The value. With no --file either, it is read from standard input."`
	File        *string `placeholder:"FILE" help:"Take the value from this file; - is standard input."`
	IfVersion   *uint64 `xor:"if" placeholder:"VERSION" help:"Only if the key has this version."`
	IfAbsent    bool    `xor:"if" help:"Only if the key does not exist."`
	Owner       string  `and:"owner" placeholder:"ID" help:"Delete the key when this member of the job is gone."`
	Incarnation uint64  `and:"owner" placeholder:"N" help:"The owner's incarnation."`
	lockGuard
}

func (c *metaPutCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	value, err := c.value()
	if err != nil {
		return err
	}
	keys, err := c.keys(ctx, cl)
	if err != nil {
		return err
	}
	var version uint64
	switch keys = c.guard(keys).OwnedBy(c.Owner, c.Incarnation); {
	case c.IfVersion != nil:
		version, err = keys.Swap(ctx, c.Key, value, *c.IfVersion)
	case c.IfAbsent:
		version, err = keys.Create(ctx, c.Key, value)
	default:
		version, err = keys.Put(ctx, c.Key, value)
	}
	if err == nil {
		out.row(api.MetaVersion{Version: version}, version)
	}
	return err
}

func (c *metaPutCmd) value() (value []byte, err error) {
	source := os.Stdin
	switch {
	case c.Value != nil && c.File != nil:
		return nil, usageError{errors.New("give a value or --file, not both")}
	case c.Value != nil:
		return []byte(*c.Value), nil
	case c.File != nil && *c.File != "-":
		if source, err = os.Open(*c.File); err != nil {
			return nil, err
		}
		defer source.Close()
	}
	value, err = io.ReadAll(io.LimitReader(source, api.MaxValueBytes+1))
	if len(value) > api.MaxValueBytes {
		return nil, api.TooLarge.Errorf("the value is longer than the limit of %d bytes", api.MaxValueBytes)
	}
	return value, err
}

type metaAddCmd struct {
	metaKey
	N string `arg:"" optional:"" default:"1" help:"What to add. Put -- before a negative number. Default: 1."`
	lockGuard
}

func (c *metaAddCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	n, err := strconv.ParseInt(c.N, 10, 64)
	if err != nil {
		return usageError{fmt.Errorf("%q is not a whole number of 64 bits", c.N)}
	}
	keys, err := c.keys(ctx, cl)
	if err != nil {
		return err
	}
	sum, err := c.guard(keys).Add(ctx, c.Key, n)
	if err == nil {
		out.row(sum, sum.Value)
	}
	return err
}

type metaDeleteCmd struct {
	Key       *string `arg:"" optional:"" help:"The key."`
	Prefix    *string `xor:"many" help:"Delete every key that starts with this, which may be empty."`
	IfVersion *uint64 `xor:"many" placeholder:"VERSION" help:"Only if the key has this version."`
	metaScope
	lockGuard
}

func (c *metaDeleteCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	if (c.Key == nil) == (c.Prefix == nil) {
		return usageError{errors.New("give either a key or --prefix")}
	}
	keys, err := c.keys(ctx, cl)
	if err != nil {
		return err
	}
	deleted, err := c.delete(ctx, c.guard(keys))
	if err == nil {
		out.row(api.Deleted{Deleted: deleted}, deleted)
	}
	return err
}

func (c *metaDeleteCmd) delete(ctx context.Context, keys client.Meta) (deleted uint64, err error) {
	switch {
	case c.Prefix != nil:
		return keys.DeletePrefix(ctx, *c.Prefix)
	case c.IfVersion != nil:
		return 1, keys.DeleteVersion(ctx, *c.Key, *c.IfVersion)
	}
	existed, err := keys.Delete(ctx, *c.Key)
	if existed {
		deleted = 1
	}
	return deleted, err
}

var metaRows = layout[api.Meta]{
	"KEY VERSION OWNER VALUE",
	func(m api.Meta) []any {
		return []any{m.Key, m.Version, cmp.Or(m.Owner, "-"), strconv.Quote(string(m.Value))}
	},
}

type metaListCmd struct {
	Prefix string `help:"Only the keys that start with this."`
	metaScope
	staleFlag
}

func (c *metaListCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	keys, err := c.keys(ctx, cl, c.options()...)
	if err != nil {
		return err
	}
	return metaRows.printAll(out, keys.List(ctx, c.Prefix, c.options()...))
}
