//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"
)

// A resolver returns the ID of a name.
type resolver func(ctx context.Context, name string) (uint64, error)

// A driver is one way of using a cluster. All callers share it.
type driver struct {
	assign resolver
	lookup resolver // of a name that assign has seen
	ids    *ledger  // of the space that assign draws from
	close  func()
}

type connector func(ctx context.Context, c *cluster, leader *node) (*driver, error)

// newNames returns a call that assigns a new name, and fails if its ID is not new.
func (d *driver) newNames(_ context.Context, c *cluster) (call, error) {
	return func(ctx context.Context) error {
		_, err := d.assignNew(ctx, c.newName())
		return err
	}, nil
}

func (d *driver) assignNew(ctx context.Context, name string) (uint64, error) {
	id, err := d.assign(ctx, name)
	if err != nil {
		return 0, err
	}
	return id, d.ids.add(id)
}

// knownNames assigns some names. It returns a call that asks for one of them,
// and fails if its ID has changed.
func (d *driver) knownNames(ctx context.Context, c *cluster) (call, error) {
	const count = 1000
	names, ids := make([]string, count), make([]uint64, count)
	err := inParallel(ctx, count, 64, func(i int) (err error) {
		names[i] = c.newName()
		ids[i], err = d.assignNew(ctx, names[i])
		return err
	})
	return func(ctx context.Context) error {
		i := rand.IntN(count)
		id, err := d.lookup(ctx, names[i])
		if err == nil && id != ids[i] {
			err = fmt.Errorf("%w: %s had %d and now has %d", errWrongID, names[i], ids[i], id)
		}
		return err
	}, err
}

// inParallel calls f with 0 to count-1, width at a time, until one fails.
func inParallel(ctx context.Context, count, width int, f func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return f(i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// inBulk hands count new names to send, in batches.
func inBulk(ctx context.Context, c *cluster, count, batch, width int, send func(names []string) error) error {
	return inParallel(ctx, (count+batch-1)/batch, width, func(i int) error {
		names := make([]string, min(batch, count-i*batch))
		for j := range names {
			names[j] = c.newName()
		}
		return send(names)
	})
}
