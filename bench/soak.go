//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
)

// soakParts is how many stretches soak reports. A key lives for five minutes, so
// in a run of ten the last two stretches should be level. Steady growth would
// make the last a third higher.
const soakParts = 4

// soakSampleGap is short enough to see the moment in which a node has two snapshots.
const soakSampleGap = 50 * time.Millisecond

func soakSuite(ctx context.Context, b *bench) error {
	return b.withCluster(ctx, b.contenders[0], func(c *cluster) error {
		cl, err := nsdClient(c)
		if err != nil {
			return err
		}
		defer cl.Close()
		job, err := cl.CreateJob(ctx, api.CreateJob{})
		if err != nil {
			return err
		}
		reserve := func(ctx context.Context) error {
			vpids, err := cl.ReserveVpids(ctx, job.Job, 1)
			if err != nil {
				return err
			}
			return c.ids.add(uint64(vpids.Start))
		}
		calls, err := load{reserve, steadyCallers, b.steadyRate}.during(ctx, func(ctx context.Context) error {
			return b.watchSizes(ctx, c)
		})
		b.record(key{"keyed writes", "answered"}, events, sample{Value: float64(len(calls))})
		return err
	})
}

// watchSizes records the peak of memory and of disk in each part of the soak.
func (b *bench) watchSizes(ctx context.Context, c *cluster) error {
	const memory, disk = "peak memory of a server", "peak disk of a server"
	length := b.soak / soakParts
	part := func(work string, i int) key {
		return key{work, fmt.Sprintf("%v to %v", time.Duration(i)*length, time.Duration(i+1)*length)}
	}
	for _, work := range []string{memory, disk} {
		for i := range soakParts {
			b.row(part(work, i), mebibytes)
		}
		b.addTarget(part(work, soakParts-1), 1.1, part(work, soakParts-2))
	}
	for i := range soakParts {
		var peakMemory, peakDisk float64
		for until := now() + length; now() < until; {
			err := sleep(ctx, min(soakSampleGap, length))
			rss, errMemory := c.largest((*node).rssMiB)
			used, errDisk := c.largest((*node).diskMiB)
			if err := errors.Join(err, errMemory, errDisk); err != nil {
				return err
			}
			peakMemory, peakDisk = max(peakMemory, rss), max(peakDisk, used)
		}
		b.record(part(memory, i), mebibytes, sample{Value: peakMemory})
		b.record(part(disk, i), mebibytes, sample{Value: peakDisk})
	}
	return nil
}

// diskMiB returns the space that the node's files take.
func (n *node) diskMiB() (float64, error) {
	var blocks int64
	err := filepath.Walk(n.dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			blocks += info.Sys().(*syscall.Stat_t).Blocks
		} else if !errors.Is(err, fs.ErrNotExist) { // old snapshots go at any time
			return err
		}
		return nil
	})
	return float64(blocks) * 512 / (1 << 20), err
}
