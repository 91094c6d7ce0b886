package main

import (
	"context"
	"strconv"

	"github.com/nsd/nsd/client"
)

type metaWatchCmd struct {
	Prefix string `help:"Only the keys that start with this."`
	metaScope
}

func (metaWatchCmd) Help() string {
	return `A row is "put KEY VERSION VALUE" or "delete KEY". It runs until it is stopped.

Example:

	nsd meta watch --prefix services/web/`
}

func (c *metaWatchCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	keys, err := c.keys(ctx, cl)
	if err != nil {
		return err
	}
	for change, err := range keys.Watch(ctx, c.Prefix) {
		switch {
		case err != nil:
			return err
		case change.Deleted:
			out.row(change, "delete", change.Key)
		default:
			out.row(change, "put", change.Key, change.Version, strconv.Quote(string(change.Value)))
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
	return nil
}
