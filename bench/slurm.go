//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/testkit/testslurm"
)

const (
	startsPerRound = 5
	// timedStart prints the time, and then has each node's program do so.
	timedStart = `salloc --quiet --nodes=4 sh -c 'date +%%s%%N; %s date +%%s%%N'`
)

func slurmSuite(ctx context.Context, b *bench) error {
	if err := testslurm.Check(); err != nil {
		log.Printf("skipping Slurm: %v", err)
		return nil
	}
	dir, err := os.MkdirTemp(b.dir, "slurm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c, err := testslurm.Start(testslurm.Config{Dir: dir, Binary: b.contenders[0].(nsd).binary})
	if err != nil {
		return err
	}
	defer c.Close()

	const work = "start of a job on 4 nodes"
	own, peer, delay := key{work, "nsd run --slurm"}, key{work, "srun"}, key{work, "nsd's delay over srun"}
	b.addTarget(delay, 1500)
	b.show(own, peer)
	for turn := 0; turn < startsPerRound*b.rounds && ctx.Err() == nil; turn++ {
		took := map[key]float64{}
		for _, k := range [][]key{{own, peer}, {peer, own}}[turn%2] { // so that neither is always first
			if took[k], err = timeStart(c, k.Case+" --"); err != nil {
				return err
			}
			b.record(k, milliseconds, sample{Value: took[k]})
		}
		b.record(delay, milliseconds, sample{Value: took[own] - took[peer]})
	}
	return context.Cause(ctx)
}

// timeStart returns the milliseconds from a launcher's call until the last node runs its program.
func timeStart(c *testslurm.Cluster, launcher string) (float64, error) {
	out, err := c.Run(testslurm.Login, testslurm.User, fmt.Sprintf(timedStart, launcher))
	if err != nil {
		return 0, err
	}
	var times []int64
	for word := range strings.FieldsSeq(out) {
		if ns, err := strconv.ParseInt(word, 10, 64); err == nil {
			times = append(times, ns)
		}
	}
	if len(times) != 1+len(testslurm.Nodes) {
		return 0, fmt.Errorf("%s printed %q", launcher, out)
	}
	return float64(slices.Max(times)-times[0]) / 1e6, nil
}
