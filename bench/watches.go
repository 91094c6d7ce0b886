//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nsd/nsd/api"
)

// A keyClient writes and watches keys.
type keyClient struct {
	put func(ctx context.Context, key string, value []byte) error
	// watch calls changed for each change under prefix, until ctx ends.
	watch func(ctx context.Context, prefix string, changed func())
	close func()
}

// A watchable is a system that has watches.
type watchable interface {
	keyClient(c *cluster, leader *node) (keyClient, error)
	// watchersMetric names the count of the watchers that wait at a server.
	watchersMetric() string
}

// A watchTrial is a cluster, and a client that writes to it.
type watchTrial struct {
	*bench
	*cluster
	leader *node
	writer keyClient
}

const stalledWatchers = 100

// watchesSuite times the delivery of a change, and shows what watchers cost.
func watchesSuite(ctx context.Context, b *bench) error {
	reach := func(s system) key { return key{"a change reaches " + whole(b.members/10) + " watchers", s.String()} }
	writes := func(s system, idle int) key {
		return key{"puts, 64 callers, " + s.String(), whole(idle) + " idle watchers"}
	}
	stalled := func(mib int) key {
		return key{fmt.Sprintf("memory with %d watchers that do not read", stalledWatchers), fmt.Sprintf("after %d MiB of changes", mib)}
	}
	b.addTarget(reach(nsd{}), 1, reach(etcd{}))
	b.addTarget(writes(nsd{}, b.members), 0.9, writes(nsd{}, 0))
	b.show(writes(etcd{}, b.members), writes(etcd{}, 0))
	b.addTarget(stalled(256), 1.25, stalled(128))
	return b.alternate(func(s system) error {
		_, own := s.(nsd)
		return errors.Join(
			b.withWatches(ctx, s, b.wants(reach(s)), func(t watchTrial) error { return t.deliver(ctx, reach(s)) }),
			b.withWatches(ctx, s, b.wants(writes(s, 0)), func(t watchTrial) error { return t.besideIdle(ctx, writes) }),
			b.withWatches(ctx, s, own && b.wants(stalled(128)), func(t watchTrial) error { return t.besideStalled(ctx, stalled, 128, 256) }),
		)
	})
}

func (b *bench) withWatches(ctx context.Context, s system, wanted bool, f func(watchTrial) error) error {
	w, ok := s.(watchable)
	if !ok || !wanted {
		return nil
	}
	return b.withCluster(ctx, s, func(c *cluster) (err error) {
		t := watchTrial{bench: b, cluster: c}
		if t.leader, err = c.leader(ctx); err != nil {
			return err
		}
		if t.writer, err = w.keyClient(c, t.leader); err != nil {
			return err
		}
		defer t.writer.close()
		return f(t)
	})
}

// awaitWatchers returns once so many wait at the servers.
func (t watchTrial) awaitWatchers(ctx context.Context, want int) error {
	return eventually(ctx, 50*time.Millisecond, func() error {
		total := 0.0
		for _, n := range t.nodes {
			page, errGet := n.get(ctx, "/metrics")
			count, err := valueAfter(string(page), t.system.(watchable).watchersMetric())
			if total += count; err != nil {
				return errors.Join(errGet, err)
			}
		}
		if int(total) != want {
			return fmt.Errorf("%v watchers wait, and not %d", total, want)
		}
		return nil
	})
}

// withWatchers runs f while count watchers wait, who share so many clients.
func (t watchTrial) withWatchers(ctx context.Context, count, clients int, prefix func(int) string, changed func(), f func() error) error {
	shared := make([]keyClient, clients)
	for i := range shared {
		var err error
		if shared[i], err = t.system.(watchable).keyClient(t.cluster, t.leader); err != nil {
			return err
		}
		defer shared[i].close()
	}
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for i := range count {
		watchers.Go(func() { shared[i%clients].watch(ctx, prefix(i), changed) })
		if started := i + 1; started%1000 == 0 || started == count {
			if err := t.awaitWatchers(ctx, started); err != nil {
				return err
			}
		}
	}
	return f()
}

// deliver times a put until the last watcher has it. Each has a client of its own.
func (t watchTrial) deliver(ctx context.Context, k key) error {
	const changes = 15
	count, reached := t.members/10, make(chan struct{}, changes)
	var seen atomic.Int64
	changed := func() {
		if seen.Add(1)%int64(count) == 0 {
			reached <- struct{}{}
		}
	}
	return t.withWatchers(ctx, count, count, func(int) string { return "services/" }, changed, func() error {
		var times []float64
		for range changes {
			took, err := timed(func() error {
				if err := t.writer.put(ctx, "services/web", []byte("node7:8000")); err != nil {
					return err
				}
				select {
				case <-reached:
					return nil
				case <-time.After(patience):
					return errors.New("a watcher missed a change")
				}
			})
			if err := errors.Join(err, sleep(ctx, 100*time.Millisecond), t.awaitWatchers(ctx, count)); err != nil {
				return err
			}
			times = append(times, took.ms())
		}
		t.record(k, milliseconds, sample{Value: median(times)})
		return nil
	})
}

// besideIdle measures puts before, beside and after watchers that have a prefix each.
func (t watchTrial) besideIdle(ctx context.Context, row func(s system, idle int) key) error {
	var turn atomic.Int64
	measure := func(idle int) error {
		put := func(ctx context.Context) error {
			return t.writer.put(ctx, fmt.Sprint("services/busy/", turn.Add(1)%1000), []byte("node7:8000"))
		}
		s, err := t.throughput(ctx, t.cluster, load{call: put, callers: 64}, t.warmUp)
		if err == nil {
			t.record(row(t.system, idle), perSecond, s)
		}
		return err
	}
	if err := measure(0); err != nil {
		return err
	}
	prefix := func(i int) string { return fmt.Sprintf("services/%d/", i) }
	err := t.withWatchers(ctx, t.members, 1, prefix, func() {}, func() error { return measure(t.members) })
	if err != nil {
		return err
	}
	return errors.Join(t.awaitWatchers(ctx, 0), measure(0))
}

// besideStalled overwrites one key while nsd's watchers leave their replies unread, and
// reads the leader's memory at each total.
func (t watchTrial) besideStalled(ctx context.Context, row func(mib int) key, totalsMiB ...int) error {
	var start api.Changes
	body, err := t.leader.get(ctx, "/v1/watch")
	if err := errors.Join(err, json.Unmarshal(body, &start)); err != nil {
		return err
	}
	for range stalledWatchers {
		conn, err := net.Dial("tcp", t.leader.client)
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := fmt.Fprintf(conn, "GET /v1/watch?wait=10m&cursor=%s HTTP/1.1\r\nHost: localhost\r\n\r\n", start.Cursor); err != nil {
			return err
		}
	}
	if err := t.awaitWatchers(ctx, stalledWatchers); err != nil {
		return err
	}
	large, written := make([]byte, api.MaxValueBytes), 0
	for _, mib := range totalsMiB {
		for ; written < mib<<20; written += len(large) {
			if err := t.writer.put(ctx, "large", large); err != nil {
				return err
			}
		}
		rss, err := t.leader.rssMiB()
		if err != nil {
			return err
		}
		t.record(row(mib), mebibytes, sample{Value: rss})
	}
	return nil
}

func (nsd) watchersMetric() string { return "nsd_http_waiters" }

func (nsd) keyClient(c *cluster, _ *node) (keyClient, error) {
	cl, err := nsdClient(c)
	return keyClient{
		put: func(ctx context.Context, key string, value []byte) error {
			_, err := cl.Meta().Put(ctx, key, value)
			return err
		},
		watch: func(ctx context.Context, prefix string, changed func()) {
			for _, err := range cl.Meta().Watch(ctx, prefix) {
				if err == nil {
					changed()
				}
			}
		},
		close: cl.Close,
	}, err
}

func (etcd) watchersMetric() string { return "etcd_debugging_mvcc_watcher_total" }

func (etcd) keyClient(_ *cluster, leader *node) (keyClient, error) {
	cl, err := etcdClient(leader)
	return keyClient{
		put: func(ctx context.Context, key string, value []byte) error {
			_, err := cl.Put(ctx, key, string(value))
			return err
		},
		watch: func(ctx context.Context, prefix string, changed func()) {
			for reply := range cl.Watch(ctx, prefix, clientv3.WithPrefix()) {
				for range reply.Events {
					changed()
				}
			}
		},
		close: func() { cl.Close() },
	}, err
}
