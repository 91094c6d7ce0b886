//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A work is a kind of call, and how many make it at once.
type work struct {
	name    string
	callers int
	calls   func(*driver, context.Context, *cluster) (call, error)
}

var (
	newByMany = work{"new names, 256 callers", 256, (*driver).newNames}
	newByOne  = work{"new names, 1 caller", 1, (*driver).newNames}
	known     = work{"known names, 64 callers", 64, (*driver).knownNames}
)

// A trial is one work done in one way. Its label starts with its system.
type trial struct {
	work    work
	label   string
	connect connector
	target  float64 // the least ratio to etcd's best case; 0 for none
	best    bool    // whether it may be etcd's best case
	usual   bool    // whether it is what etcd does by default, where that is not its best
}

// Many callers go first, since they warm a cluster up the fastest.
var trials = []trial{
	{work: newByMany, label: "nsd, Go client", connect: nsdGo, target: 8},
	{work: newByMany, label: "nsd, plain HTTP", connect: nsdHTTP},
	{work: newByMany, label: "etcd, revision as ID, leader", connect: etcdLeader, best: true},
	{work: newByMany, label: "etcd, revision as ID, all nodes", connect: etcdAll, best: true},
	{work: newByMany, label: "etcd, dense IDs (nsd's job)", connect: etcdDense},
	{work: newByMany, label: "ZooKeeper, sequential node", connect: zkSequential},

	{work: newByOne, label: "nsd, Go client", connect: nsdGo, target: 1.15},
	{work: newByOne, label: "etcd, revision as ID, leader", connect: etcdLeader, best: true},
	{work: newByOne, label: "etcd, dense IDs (nsd's job)", connect: etcdDense},
	{work: newByOne, label: "ZooKeeper, sequential node", connect: zkSequential},

	{work: known, label: "nsd, Go client", connect: nsdGo, target: 5},
	{work: known, label: "nsd, plain HTTP", connect: nsdHTTP},
	{work: known, label: "etcd, default Get, leader", connect: etcdLeader, usual: true},
	{work: known, label: "etcd, default Get, all nodes", connect: etcdAll, usual: true},
	{work: known, label: "etcd, serializable Get, leader", connect: etcdSerializable, best: true},
	{work: known, label: "ZooKeeper, Get", connect: zkByName},
}

func (t trial) key() key { return key{t.work.name, t.label} }

func rateSuite(ctx context.Context, b *bench) error {
	for _, t := range trials {
		b.row(t.key(), perSecond)
		if !strings.HasPrefix(t.label, "nsd") {
			continue
		}
		best, usual := cases(t.work, func(t trial) bool { return t.best }), cases(t.work, func(t trial) bool { return t.usual })
		if t.target > 0 {
			b.addTarget(t.key(), t.target, best...)
		} else {
			b.show(t.key(), best...)
		}
		if usual != nil {
			b.show(t.key(), usual...)
		}
	}
	b.Targets[0].LowerP99 = true
	return b.alternate(func(s system) error {
		own := slices.DeleteFunc(slices.Clone(trials), func(t trial) bool {
			return !strings.HasPrefix(t.label, s.String()) || !b.wants(t.key())
		})
		if len(own) == 0 {
			return nil
		}
		return b.withCluster(ctx, s, func(c *cluster) error { return b.runTrials(ctx, c, own) })
	})
}

func cases(w work, pick func(trial) bool) (keys []key) {
	for _, t := range trials {
		if pick(t) && t.work.name == w.name {
			keys = append(keys, t.key())
		}
	}
	return keys
}

func (b *bench) runTrials(ctx context.Context, c *cluster, own []trial) error {
	for i, t := range own {
		warmUp := b.warmUp
		if _, java := c.system.(zooKeeper); java && i == 0 {
			warmUp += b.jit
		} else if java {
			warmUp += b.jit / 4 // each kind of call has code of its own to compile
		}
		s, err := b.runTrial(ctx, c, t, warmUp)
		if err != nil {
			return fmt.Errorf("%s: %w", t.key(), err)
		}
		b.record(t.key(), perSecond, s)
	}
	return nil
}

func (b *bench) runTrial(ctx context.Context, c *cluster, t trial, warmUp time.Duration) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, warmUp+b.duration+patience)
	defer cancel()
	leader, err := c.leader(ctx)
	if err != nil {
		return sample{}, err
	}
	d, err := t.connect(ctx, c, leader)
	if err != nil {
		return sample{}, err
	}
	defer d.close()
	call, err := t.work.calls(d, ctx, c)
	if err != nil {
		return sample{}, err
	}
	return b.throughput(ctx, c, load{call: call, callers: t.work.callers}, warmUp)
}
