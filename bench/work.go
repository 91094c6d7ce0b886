//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// taskRunners are shell commands that run /bin/true for each line of their input, $SLOTS at once.
var taskRunners = []struct{ name, program, script string }{
	{"nsd", "sh", `"$NSD" submit --job "$JOB" --from - &&
		"$NSD" work --job "$JOB" --slots $SLOTS --until-empty -- /bin/true {} &&
		"$NSD" submit --job "$JOB" --wait`},
	{"GNU parallel", "parallel", `parallel -j $SLOTS /bin/true {}`},
	{"xargs", "xargs", `xargs -n 1 -P $SLOTS /bin/true`},
}

func workSuite(ctx context.Context, b *bench) error {
	if err := b.measureSweeps(ctx); err != nil {
		return err
	}
	return b.measureClaims(ctx)
}

// measureSweeps times short tasks, from the submit to the check that none is dead.
func (b *bench) measureSweeps(ctx context.Context) error {
	rowOf := func(slots int, runner string) key {
		return key{fmt.Sprintf("%s tasks of /bin/true, %d at once", whole(b.tasks), slots), runner}
	}
	b.addTarget(rowOf(1, "nsd"), 0.5, rowOf(1, "GNU parallel"))
	b.addTarget(rowOf(16, "nsd"), 1.4, rowOf(16, "xargs"))
	return b.withCluster(ctx, b.contenders[0], func(c *cluster) error {
		for round := range b.rounds {
			for _, slots := range []int{1, 16} {
				for i := range taskRunners {
					r := taskRunners[(round+i)%len(taskRunners)]
					if _, err := exec.LookPath(r.program); err != nil {
						log.Printf("skipping %s: %v", r.name, err)
					} else if k := rowOf(slots, r.name); b.wants(k) {
						if err := b.runTasks(ctx, c, k, r.script, slots, fmt.Sprint(round, "-", slots)); err != nil {
							return fmt.Errorf("%s: %w", k, err)
						}
					}
				}
			}
		}
		return nil
	})
}

func (b *bench) runTasks(ctx context.Context, c *cluster, k key, script string, slots int, job string) error {
	took, err := b.shell(ctx, sweepScript(b.tasks, script),
		"NSD_ADDR="+strings.Join(addrs(c.nodes...), ","), "JOB=sweep-"+job, fmt.Sprint("SLOTS=", slots))
	if err == nil {
		b.record(k, milliseconds, sample{Value: took.ms()})
	}
	return err
}

func sweepScript(tasks int, runner string) string {
	return fmt.Sprintf("seq %d | { %s; }", tasks, runner)
}

// shell times a script, in which $NSD is the program.
func (b *bench) shell(ctx context.Context, script string, env ...string) (span, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Env = append(append(os.Environ(), "NSD="+b.contenders[0].(nsd).binary, "NSD_STATE_DIR="), env...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return timed(cmd.Run)
}
