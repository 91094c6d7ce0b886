//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/nsd/nsd/client"
)

// lockTTL is so long that renewals take no part.
const lockTTL = time.Hour

// A contender waits for a lock under a lease that it keeps.
type contender func(ctx context.Context) (unlock func(context.Context) error, _ error)

// A lockClient makes contenders that share one client.
type lockClient struct {
	contender func(ctx context.Context, name string) (contender, error)
	close     func()
}

// A locker is a system that has locks.
type locker interface {
	lockClient(c *cluster, leader *node) (lockClient, error)
}

// A contest is contenders that take a lock in turn, and release it at once.
type contest struct{ contenders, clients int }

func (t contest) key(s system) key {
	how := "one client"
	if t.clients > 1 {
		how = "a client each"
	}
	return key{fmt.Sprintf("one lock, %s contenders, %s", whole(t.contenders), how), s.String()}
}

// locksSuite counts how often a lock changes hands.
func locksSuite(ctx context.Context, b *bench) error {
	contests := []contest{{64, 1}, {64, 64}}
	for _, t := range contests {
		b.addTarget(t.key(nsd{}), 2, t.key(etcd{}))
	}
	few, many := contest{11, 1}, contest{b.members + 1, 1}
	b.addTarget(many.key(nsd{}), 0.8, few.key(nsd{}))
	return b.alternate(func(s system) error {
		own := contests
		switch s.(type) {
		case nsd:
			own = append(own, few, many)
		case zooKeeper:
			return nil
		}
		return b.withCluster(ctx, s, func(c *cluster) error {
			for _, t := range own {
				if k := t.key(s); b.wants(k) {
					rate, err := b.runContest(ctx, c, t)
					if err != nil {
						return fmt.Errorf("%s: %w", k, err)
					}
					b.record(k, perSecond, sample{Value: rate})
				}
			}
			return nil
		})
	})
}

func (b *bench) runContest(ctx context.Context, c *cluster, t contest) (rate float64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, b.duration+2*patience)
	defer cancel()
	leader, err := c.leader(ctx)
	if err != nil {
		return 0, err
	}
	clients := make([]lockClient, t.clients)
	for i := range clients {
		if clients[i], err = c.system.(locker).lockClient(c, leader); err != nil {
			return 0, err
		}
		defer clients[i].close()
	}
	name, idle := c.newName(), make(chan contender, t.contenders)
	err = inParallel(ctx, t.contenders, 64, func(i int) error {
		one, err := clients[i%t.clients].contender(ctx, name)
		idle <- one
		return err
	})
	if err != nil {
		return 0, err
	}
	var holders, turns atomic.Int64
	turn := func(ctx context.Context) error {
		one := <-idle
		defer func() { idle <- one }()
		unlock, err := one(ctx)
		if err != nil {
			return err
		}
		if holders.Add(1) > 1 {
			return errors.New("the lock has two holders")
		}
		turns.Add(1)
		runtime.Gosched() // so that a second holder could be seen
		holders.Add(-1)
		return unlock(ctx)
	}
	_, err = load{call: turn, callers: t.contenders}.during(ctx, func(ctx context.Context) error {
		// After one whole round, all are queued, and are woken in the order in which they came back.
		err := eventually(ctx, b.warmUp, func() error {
			if done := turns.Load(); done < int64(t.contenders) {
				return fmt.Errorf("%d have had their turn", done)
			}
			return nil
		})
		before := turns.Load()
		window, errSleep := timed(func() error { return sleep(ctx, b.duration) })
		rate = float64(turns.Load()-before) / window.ms() * 1000
		return errors.Join(err, errSleep)
	})
	return rate, err
}

func (nsd) lockClient(c *cluster, _ *node) (lockClient, error) {
	cl, err := nsdClient(c)
	return lockClient{close: cl.Close, contender: func(ctx context.Context, name string) (contender, error) {
		lease, err := cl.NewLease(ctx, lockTTL)
		return func(ctx context.Context) (func(context.Context) error, error) {
			lock, err := lease.Lock(ctx, name, client.LockConfig{})
			return lock.Unlock, err
		}, err
	}}, err
}

// lockClient uses etcd's own recipe, and talks to the leader.
func (etcd) lockClient(_ *cluster, leader *node) (lockClient, error) {
	cl, err := etcdClient(leader)
	return lockClient{close: func() { cl.Close() }, contender: func(_ context.Context, name string) (contender, error) {
		session, err := concurrency.NewSession(cl, concurrency.WithTTL(int(lockTTL.Seconds())))
		mutex := concurrency.NewMutex(session, name)
		return func(ctx context.Context) (func(context.Context) error, error) { return mutex.Unlock, mutex.Lock(ctx) }, err
	}}, err
}
