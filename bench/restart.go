//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// restartScript runs two ranks, one of which dies $DEATHS times.
const restartScript = `GLOO_SOCKET_IFNAME=lo "$NSD" run --job restart --nodes 1 --procs-per-node 2 --max-restarts $DEATHS $FLAGS \
	-- "$PYTHON" testdata/restart.py "$TIMES.died" >"$TIMES"`

// restartSuite times a PyTorch job from the death of a rank to its next all-reduce.
func restartSuite(ctx context.Context, b *bench) error {
	const work = "from a rank's death to the next all-reduce"
	warm, cold := key{work, "--preload torch"}, key{work, "no --preload"}
	b.addTarget(warm, 0.25, cold)
	python := filepath.Join(cmp.Or(os.Getenv("NSD_CI_TOOLS"), os.Getenv("HOME")+"/.cache/nsd-ci"), "torch/bin/python")
	times := filepath.Join(b.dir, "restart-times")
	return b.withCluster(ctx, b.contenders[0], func(c *cluster) error {
		for k, flags := range map[key]string{warm: warm.Case, cold: ""} {
			if _, err := b.shell(ctx, restartScript, "NSD_ADDR="+strings.Join(addrs(c.nodes...), ","),
				fmt.Sprint("DEATHS=", b.rounds), "FLAGS="+flags, "PYTHON="+python, "TIMES="+times); err != nil {
				return fmt.Errorf("%s: %w", k, err)
			}
			printed, err := os.ReadFile(times)
			if err != nil {
				return err
			}
			for line := range strings.Lines(string(printed)) {
				ms, err := strconv.ParseFloat(strings.TrimSpace(line), 64)
				if err != nil {
					return fmt.Errorf("%s: %w", k, err)
				}
				b.record(k, milliseconds, sample{Value: ms})
			}
		}
		return nil
	})
}
