package slurm

import (
	"strings"
	"testing"
)

// train starts the manual's script with one GPU on each node, and lets it take the first step.
func train(f *fixture) job {
	f.use("torch/bin/python")
	f.copy("testdata/train.py")
	f.write("go-1", "")
	j := f.submit("--gpus-per-node=1", f.example("train.sbatch"))
	f.awaitLines("steps", 1)
	return j
}

const resumedSteps = "step 1 of 3 ranks, from 0\nstep 2 of 3 ranks, from 1\nstep 3 of 3 ranks, from 1\n"

func TestTrainingOutlivesANode(t *testing.T) {
	f := newFixture(t, "linuxproc")
	j := train(f)
	f.check(f.cluster.Lose("n2"))
	f.write("go-2", "")
	f.write("go-3", "")
	j.ends("COMPLETED")
	f.equal("the steps", f.read("steps"), resumedSteps)
	f.has("Slurm's record", f.sh("scontrol show job "+j.id), " Restarts=0 ")
	f.has("nsd job show", f.sh("nsd job show train-1 --state-dir nsd-1"), "on n2")
	f.has("nsd logs", f.sh("nsd logs train-1 --state-dir nsd-1 --rank 0 2>&1"), "starting from step 1")
	if strings.Contains(j.output(), "--no-kill") {
		t.Fatal("nsd has warned of an option that the script has")
	}
	f.leavesNothing("n1", "n3", "n4")
}

func TestTrainingOutlivesTheScriptsNode(t *testing.T) {
	slow(t)
	f := newFixture(t, "pgid")
	j := train(f)
	f.check(f.cluster.Lose("n1"))
	f.await("a requeue", func() bool { return strings.Contains(f.sh("scontrol show job "+j.id), " Restarts=1 ") })
	f.check(f.cluster.Boot("n1"))
	f.await("the second run", func() bool { return strings.Count(j.output(), "generation 1: node 0") == 2 })
	f.write("go-2", "")
	f.write("go-3", "")
	j.ends("COMPLETED")
	f.equal("the steps", f.read("steps"), resumedSteps)
	f.has("nsd job show of the first run", f.sh("nsd job show 0 --state-dir nsd-1"), "Slurm has requeued the job")
	f.has("nsd logs", f.sh("nsd logs train-1 --state-dir nsd-1 --rank 0 2>&1"), "starting from step 1")
}

// untilRequeued is a job that spends a restart in each run, and ends only in the second.
const untilRequeued = `exec nsd run --slurm --nodes 1:2 --max-restarts 2 -- sh -c '[ $NSD_GENERATION != 1 ] || exit 1
	echo run ${SLURM_RESTART_COUNT:-0} restart $TORCHELASTIC_RESTART_COUNT >>runs; [ -n "$SLURM_RESTART_COUNT" ] || exec sleep 600'`

func TestTheSurvivorsRequeueAJobThatHasLostItsScript(t *testing.T) {
	f := newFixture(t, "linuxproc")
	j := f.submit("-N2 --no-kill", untilRequeued)
	f.awaitLines("runs", 2)
	f.check(f.cluster.Lose("n1"))
	j.ends("COMPLETED")
	f.equal("the second run", strings.SplitAfterN(f.read("runs"), "run 1 ", 2)[1], "restart 1\nrun 1 restart 1\n")
	f.leavesNothing("n2", "n3", "n4")
}

// The work is done before Slurm notices, so a launcher must stay on to act.
func TestTheSurvivorsCancelAJobThatCannotBeRequeued(t *testing.T) {
	f := newFixture(t, "pgid")
	j := f.submit("-N2 --no-kill --no-requeue", `exec nsd run --slurm --nodes 1:2 --ttl 5s -- sh -c 'echo >>started; [ $WORLD_SIZE = 1 ] || exec sleep 600'`)
	f.awaitLines("started", 2)
	f.check(f.cluster.Lose("n1"))
	j.ends("CANCELLED")
	f.leavesNothing("n2")
}

func TestAJobWithTooFewNodesLeftFails(t *testing.T) {
	f := newFixture(t, "pgid")
	j := f.submit("-N2 --no-kill", `exec nsd run --slurm -- sh -c 'echo >>started; exec sleep 600'`)
	f.awaitLines("started", 2)
	f.check(f.cluster.Lose("n2"))
	f.has("the output", j.ends("FAILED").output(), "too few nodes are left")
}

// Under salloc no node has the script, so the job also outlives the one with its server.
func TestAJobOutlivesItsServersNode(t *testing.T) {
	slow(t)
	f := newFixture(t, "pgid")
	f.sh(`(salloc -Q -N3 --no-kill nsd run --slurm --job j --spares 1 -- sh -c '
		echo $NSD_GENERATION $(hostname) >>started; [ $NSD_GENERATION != 1 ] || exec sleep 600' && echo >succeeded) >out 2>&1 &`)
	f.awaitLines("started", 2)
	f.has("the server's address", f.read("nsd-1/config.json"), "10.0.0.2:")
	f.check(f.cluster.Lose("n1"))
	f.sh("nsd job wait j --state-dir nsd-1")
	f.awaitLines("succeeded", 1)
	f.equal("what has run", sorted(f.read("started")), "1 n1\n1 n2\n2 n2\n2 n3\n")
}
