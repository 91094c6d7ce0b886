//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
)

func memorySuite(ctx context.Context, b *bench) error {
	work := "memory of a server with " + whole(b.names) + " names"
	b.addTarget(key{work, "nsd"}, 0.5, key{work, "etcd"})
	for _, s := range b.contenders {
		k := key{work, s.String()}
		if !b.wants(k) {
			continue
		}
		err := b.withNames(ctx, s, b.names, func(c *cluster) error { return b.recordMemory(ctx, c, k) })
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	return nil
}

// withNames runs f against a new cluster that holds count names.
func (b *bench) withNames(ctx context.Context, s system, count int, f func(*cluster) error) error {
	return b.withCluster(ctx, s, func(c *cluster) error {
		took, err := timed(func() error { return c.fill(ctx, c, count) })
		if err != nil {
			return err
		}
		log.Printf("%s took %s names in %s ms", s, whole(count), number(took.ms()))
		return f(c)
	})
}

// recordMemory lets the cluster rest, and takes a sample from each node.
func (b *bench) recordMemory(ctx context.Context, c *cluster, k key) error {
	if err := sleep(ctx, b.settle); err != nil {
		return err
	}
	for _, n := range c.nodes {
		rss, err := n.rssMiB()
		if err != nil {
			return err
		}
		b.record(k, mebibytes, sample{Value: rss})
	}
	return nil
}
