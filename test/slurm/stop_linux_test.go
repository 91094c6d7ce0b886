package slurm

import (
	"testing"

	"github.com/nsd/nsd/internal/testkit/testslurm"
)

// stubborn notes each signal, and never ends by itself. Waiting for a child lets the shell run its traps at once.
const stubborn = `trap 'echo $RANK TERM | tee -a signals' TERM; trap 'echo $RANK USR1 >>signals' USR1
	echo >>started; while :; do sleep 1 & wait; done 2>/dev/null`

// startStubborn returns once two such children run.
func startStubborn(f *fixture, options, command string) job {
	f.sh("rm -f started signals")
	f.write("stubborn", stubborn)
	j := f.submit("-N2 "+options, command+" -- sh stubborn")
	f.awaitLines("started", 2)
	return j
}

func TestChildrenGetEachSignalOnce(t *testing.T) {
	underBothProctracks(t, func(f *fixture) {
		j := startStubborn(f, "", "exec nsd run --slurm --grace 1h")
		f.sh("scancel --full --signal USR1 " + j.id)
		f.awaitLines("signals", 2)
		f.sh("scancel " + j.id)
		j.ends("CANCELLED")
		f.equal("the signals", sorted(f.read("signals")), "0 TERM\n0 USR1\n1 TERM\n1 USR1\n")
		f.equal("the last output", j.printed(), "0 TERM\n1 TERM\n")
		f.has("the output", j.output(), "SIGKILL") // which is nsd's: after Slurm's it could say nothing
		f.has("the output", j.output(), "was stopped: Slurm has ended the job")
		f.has("the job's record", f.sh("nsd job get 0 --json --state-dir nsd-"+j.id), "Slurm has ended the job")
		f.leavesNothing(testslurm.Nodes...)

		j = startStubborn(f, "", "nsd run --slurm")
		f.sh("scancel " + j.id)
		j.ends("CANCELLED")
		f.equal("the signals without exec", sorted(f.read("signals")), "0 TERM\n1 TERM\n")
		f.leavesNothing(testslurm.Nodes...)
	})
}

func TestAPreemptedJobIsRequeued(t *testing.T) {
	underBothProctracks(t, func(f *fixture) {
		j := f.submit("-N2 --open-mode=append", `exec nsd run --slurm --max-restarts 0 -- sh -c '
			[ -z "$SLURM_RESTART_COUNT" ] || exec echo resumed; trap "echo saved; exit" TERM; echo >>started; sleep 600 & wait'`)
		f.awaitLines("started", 2)
		f.submit("-N4 -p urgent --exclusive", "true").ends("COMPLETED")
		f.equal("the output", j.ends("COMPLETED").printed(), "resumed\nresumed\nsaved\nsaved\n")
		f.has("the output", j.output(), "was stopped: Slurm has preempted the job")
	})
}

func TestATimeLimitAndItsWarning(t *testing.T) {
	slow(t)
	underBothProctracks(t, func(f *fixture) {
		j := startStubborn(f, "--time=2 --signal=USR1@60", "exec nsd run --slurm")
		f.awaitLines("signals", 2)
		j.ends("TIMEOUT")
		f.equal("the signals", sorted(f.read("signals")), "0 TERM\n0 USR1\n1 TERM\n1 USR1\n")
		f.has("the output", j.output(), "reached its time limit")
		f.leavesNothing(testslurm.Nodes...)
	})
}

func TestASuspendedJobStopsAndLeavesNothing(t *testing.T) {
	f := newFixture(t, "linuxproc")
	j := startStubborn(f, "", "exec nsd run --slurm --ttl 1m")
	asRoot := func(node, script string) string {
		out, err := f.cluster.Run(node, "root", script)
		f.check(err)
		return out
	}
	// The shell tells, as it may be stopped between two of its sleeps.
	awaitChild := func(state string) {
		f.await("a child in the state "+state, func() bool { return asRoot("n2", "pgrep -u user -x sh -r "+state+" || true") != "" })
	}
	for _, step := range [][2]string{{"suspend", "T"}, {"resume", "S"}, {"suspend", "T"}} {
		asRoot(testslurm.Login, "scontrol "+step[0]+" "+j.id)
		awaitChild(step[1])
	}
	f.sh("scancel " + j.id)
	j.ends("CANCELLED")
	f.leavesNothing(testslurm.Nodes...)
}
