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

// executorScript puts nsd on the PATH by that name, and hides any cluster that the user has configured.
const executorScript = `mkdir -p "$DIR/bin" && ln -sf "$NSD" "$DIR/bin/nsd" &&
	PATH="$DIR/bin:$PATH" PYTHONPATH=$PWD/../python/src XDG_CONFIG_HOME=$DIR TMPDIR=$DIR NSD_ADDR= NSD_CONFIG= \
	"$HOME/.cache/nsd-ci/dask/bin/python" ../python/bench_executor.py $SYSTEM $CALLS 2 >"$DIR/ms"`

// executorSuite times empty Python calls, on the cluster that each system brings by itself.
func executorSuite(ctx context.Context, b *bench) error {
	dir := filepath.Join(b.dir, "executor")
	work := fmt.Sprintf("%s empty Python calls, 2 processes", whole(b.calls))
	rows := []key{{work, "nsd"}, {work, "Dask"}}
	if b.addTarget(rows[0], 0.5, rows[1]); !b.wants(rows...) {
		return nil
	}
	for turn := range 2 * b.rounds {
		k := rows[(turn+turn/2)%2] // so that neither is always first
		if _, err := b.shell(ctx, executorScript, "DIR="+dir, "SYSTEM="+strings.ToLower(k.Case), fmt.Sprint("CALLS=", b.calls)); err != nil {
			return fmt.Errorf("%s: %w", k, err)
		}
		text, errRead := os.ReadFile(filepath.Join(dir, "ms"))
		ms, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		if err := cmp.Or(errRead, err); err != nil {
			return err
		}
		b.record(k, milliseconds, sample{Value: ms})
	}
	return nil
}
