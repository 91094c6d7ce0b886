package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testslurm"
)

// trial prints the square of its number. Past the number in the file limit it waits, and if it is
// stopped there it exits with 0 and a wrong result, as a program does that saves its work.
const trial = `#!/bin/sh
trap 'echo half done; exit 0' TERM
if read -r limit <limit && [ $1 -gt $limit ]; then
	echo >>waiting
	until [ -e "go-$SLURM_ARRAY_TASK_ID" ]; do sleep 0.5 & wait; done
fi
echo $(($1 * $1))
`

func TestASweepGoesOnThroughEveryKindOfStop(t *testing.T) {
	f := newFixture(t, "linuxproc")
	f.write("trial", trial)
	f.sh("(echo lr,model; seq -f %g,vit 1000) >params.csv; nsd submit --state-dir sweep --job lr --csv params.csv")
	done := 0
	hasResults := func() {
		f.Helper()
		var want strings.Builder
		for n := 1; n <= done; n++ {
			fmt.Fprintln(&want, n*n)
		}
		f.equal("the results", f.sh("nsd results --state-dir sweep --job lr 2>/dev/null || true")+"\n", want.String())
	}
	// allowMore lets the next run finish 150 more tasks, and awaitSlots waits until it has.
	allowMore := func() {
		done += 150
		f.sh(fmt.Sprintf("rm -f waiting; echo %d >limit", done))
	}
	awaitSlots := func(slots int) {
		f.Helper()
		f.awaitLines("waiting", slots)
		f.await("the results", func() bool {
			return strings.Contains(f.sh("nsd queue status lr --json --state-dir sweep"), fmt.Sprintf(`"done":%d,`, done))
		})
	}
	script := f.example("sweep.sbatch")
	if runsAll() {
		allowMore()
		f.submit("--time=1", script).ends("TIMEOUT")
		hasResults()
	}

	allowMore()
	j := f.submit("", script)
	awaitSlots(16)
	allowMore()
	f.submit("-N4 -p urgent --exclusive", "true").ends("COMPLETED")
	awaitSlots(16)
	hasResults()

	allowMore()
	f.sh("scontrol requeue " + j.id)
	awaitSlots(16)
	f.sh("scancel " + j.id)
	j.ends("CANCELLED")
	hasResults()
	f.leavesNothing(testslurm.Nodes...)

	// One of the elements runs the server, and all but the last are canceled in turn.
	allowMore()
	j = f.submit("--array=1-4 --nodes=1", script)
	awaitSlots(16)
	for element := 1; element < 4; element++ {
		f.sh(fmt.Sprintf("scancel %s_%d", j.id, element))
		job{f, fmt.Sprint(j.id, "_", element)}.ends("CANCELLED")
	}
	f.write("go-4", "")
	job{f, j.id + "_4"}.ends("COMPLETED")
	done = 1000
	hasResults()
	f.sh("nsd results --state-dir sweep --job lr") // which fails if a task is dead
}
