//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
)

// A gauge measures one thing about a cluster of some size.
type gauge struct {
	work    string
	unit    unit
	measure func(b *bench, ctx context.Context, c *cluster, k key) error
}

var (
	writeRate   = gauge{"write rate, 256 callers", perSecond, (*bench).recordWriteRate}
	nodeMemory  = gauge{"memory of a server", mebibytes, (*bench).recordMemory}
	restartTime = gauge{"restart of a follower", milliseconds, (*bench).recordRestart}
)

func (g gauge) at(names int) key { return key{g.work, whole(names) + " names"} }

func growthSuite(ctx context.Context, b *bench) error {
	small, medium, large := b.names/10, b.names, b.names*10
	compare := func(g gauge, base int, bound float64) {
		b.row(g.at(base), g.unit)
		b.row(g.at(large), g.unit)
		b.addTarget(g.at(large), bound, g.at(base))
	}
	compare(writeRate, small, 0.7)
	compare(nodeMemory, medium, 12)
	compare(restartTime, medium, 12)

	// One measurement outgrows the small state, so each has a new cluster.
	for range b.rounds {
		if err := b.gaugeAt(ctx, small, writeRate); err != nil {
			return err
		}
	}
	restarts, rates := slices.Repeat([]gauge{restartTime}, b.rounds), slices.Repeat([]gauge{writeRate}, b.rounds)
	if err := b.gaugeAt(ctx, medium, slices.Concat([]gauge{nodeMemory}, restarts)...); err != nil {
		return err
	}
	if err := b.measureStalls(ctx); err != nil {
		return err
	}
	return b.gaugeAt(ctx, large, slices.Concat([]gauge{nodeMemory}, rates, restarts)...)
}

// gaugeAt takes the gauges, in order, of one new cluster with that many names.
func (b *bench) gaugeAt(ctx context.Context, names int, gauges ...gauge) error {
	gauges = slices.DeleteFunc(gauges, func(g gauge) bool { return !b.wants(g.at(names)) })
	if len(gauges) == 0 {
		return nil
	}
	return b.withNames(ctx, b.contenders[0], names, func(c *cluster) error {
		for _, g := range gauges {
			if err := g.measure(b, ctx, c, g.at(names)); err != nil {
				return fmt.Errorf("%s: %w", g.at(names), err)
			}
		}
		return nil
	})
}

func (b *bench) recordWriteRate(ctx context.Context, c *cluster, k key) error {
	s, err := b.runTrial(ctx, c, trial{work: newByMany, connect: nsdGo}, b.warmUp)
	if err == nil {
		b.record(k, perSecond, s)
	}
	return err
}

// recordRestart times a killed follower from its start until it is ready, and
// checks that it then holds the newest name.
func (b *bench) recordRestart(ctx context.Context, c *cluster, k key) error {
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	d, err := nsdGo(ctx, c, leader)
	if err != nil {
		return err
	}
	defer d.close()
	newest := c.newName()
	if _, err := d.assignNew(ctx, newest); err != nil {
		return err
	}
	follower := c.others(leader)[0]
	follower.kill()
	took, err := timed(func() error { return c.start(ctx, follower) })
	if err != nil {
		return err
	}
	if _, err := follower.get(ctx, "/v1/tags/"+newest+"?stale=true"); err != nil {
		return fmt.Errorf("the node is ready and has not caught up: %w", err)
	}
	b.record(k, milliseconds, sample{Value: took.ms()})
	return nil
}
