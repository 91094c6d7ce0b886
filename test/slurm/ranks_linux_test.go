package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testslurm"
)

// headers are options for sbatch, and what each of the two nodes then has and runs.
var headers = []struct {
	options          string
	cpus, gpus       [2]int
	processes, ranks [2]int // of nsd run, and of nsd mpiexec
}{
	{"--ntasks=2", [2]int{1, 1}, [2]int{}, [2]int{1, 1}, [2]int{1, 1}},
	{"", [2]int{1, 1}, [2]int{}, [2]int{1, 1}, [2]int{1, 1}},
	{"--ntasks-per-node=2", [2]int{2, 2}, [2]int{}, [2]int{2, 2}, [2]int{2, 2}},
	{"--cpus-per-task=3", [2]int{3, 3}, [2]int{}, [2]int{1, 1}, [2]int{1, 1}},
	{"--gres=gpu:2", [2]int{1, 1}, [2]int{2, 2}, [2]int{2, 2}, [2]int{1, 1}},
	{"--ntasks-per-node=2 --cpus-per-task=2 --gpus-per-task=1", [2]int{4, 4}, [2]int{2, 2}, [2]int{2, 2}, [2]int{2, 2}},
	{"--ntasks=3", [2]int{2, 1}, [2]int{}, [2]int{2, 1}, [2]int{2, 1}},
	{"--gpus=5", [2]int{1, 1}, [2]int{4, 1}, [2]int{4, 1}, [2]int{1, 1}},
}

// eachRank returns a line for each rank, sorted.
func eachRank(perNode [2]int, line func(rank, size, node int) string) (text string) {
	size := perNode[0] + perNode[1]
	for rank := range size {
		text += line(rank, size, min(rank/perNode[0], 1)) + "\n"
	}
	return sorted(text)
}

func TestEachNodeGetsItsShareUnderAnyHeader(t *testing.T) {
	f := newFixture(t, "pgid")
	f.useMPICH("ranks")
	f.write("show", `echo $RANK/$WORLD_SIZE $(hostname) $SLURM_CPUS_ON_NODE gpus=$CUDA_VISIBLE_DEVICES $SLURM_NTASKS$SLURM_PROCID$SLURM_STEP_ID`)
	for i, h := range headers {
		if i%2 == 1 && !runsAll() {
			continue
		}
		j := f.submit("-w n[1-2] -N2 "+h.options, "nsd run --slurm -- sh show && nsd mpiexec ./ranks").ends("COMPLETED")
		want := eachRank(h.processes, func(rank, size, node int) string {
			gpus := "0,1,2,3"[:max(2*h.gpus[node]-1, 0)]
			return fmt.Sprintf("%d/%d n%d %d gpus=%s", rank, size, node+1, h.cpus[node], gpus)
		}) + eachRank(h.ranks, func(rank, size, node int) string {
			return fmt.Sprintf("rank %d of %d: sum %d, app 0, %d on this node", rank, size, size*(size-1)/2, h.ranks[node])
		})
		f.equal("the output under "+h.options, j.printed(), want)
	}
	f.leavesNothing(testslurm.Nodes...)
}

func TestLightningTakesItsRanksFromNsd(t *testing.T) {
	f := newFixture(t, "linuxproc")
	f.use("torch/bin/python")
	f.copy("testdata/fit.py")
	for _, h := range headers[:5] { // it refuses nodes of different sizes
		j := f.submit("-N2 "+h.options, "exec nsd run --slurm --max-restarts 0 --ttl 1m -- python fit.py").ends("COMPLETED")
		f.equal("the ranks under "+h.options, sorted(f.read("ranks-"+j.id)), eachRank(h.processes, func(rank, size, _ int) string {
			return fmt.Sprintf("rank %d of %d: sum %d", rank, size, size*(size-1)/2)
		}))
		if !runsAll() {
			break
		}
	}
}

func TestTheManualsMPIScript(t *testing.T) {
	f := newFixture(t, "linuxproc")
	f.useMPICH("hello")
	got := f.submit("", f.example("hello.sbatch")).ends("COMPLETED").output()
	f.equal("the ranks", fmt.Sprint(strings.Count(got, " of 8: sum 28, app 0, 2 on this node\n"), strings.Count(got, "\n")), "8 8")
	f.equal("the state folders", f.sh("find . -name 'nsd-*'"), "")

	f.equal("with -n", f.submit("-N3", "nsd mpiexec -n 4 hostname").ends("COMPLETED").printed(), "n1\nn1\nn2\nn3\n")
	f.equal("on one node", f.submit("-N3", "nsd mpiexec --standalone -n 2 hostname").ends("COMPLETED").printed(), "n1\nn1\n")
	f.equal("in a step", f.submit("-N2", "srun -N1 -n1 -w n2 nsd mpiexec -n 2 hostname").ends("COMPLETED").printed(), "n2\nn2\n")
	f.has("a rank's exit code", f.submit("-N2", "nsd mpiexec sh -c 'exit 7'; echo $?").ends("COMPLETED").printed(), "7\n")
	f.leavesNothing(testslurm.Nodes...)
}

func TestWhatReachesTheNodes(t *testing.T) {
	f := newFixture(t, "linuxproc")

	// Another job holds the first two GPUs of n1.
	holder := f.submit("-w n1 --gres=gpu:2 --mem=1", "echo >held; exec sleep 600")
	f.awaitLines("held", 1)
	j := f.submit("-w n[1-2] -N2 --gres=gpu:2 --mem=1 -J 'my job'", `mkdir "my folder"; cd "my folder"
		nsd run --slurm --procs-per-node 1 -- sh -c 'echo $NSD_JOB $CUDA_VISIBLE_DEVICES $ROCR_VISIBLE_DEVICES ${NSD_STATE_DIR#/home/user/}'`).ends("COMPLETED")
	f.equal("each node's GPUs", j.printed(), "my job-2 0,1 0,1 my folder/nsd-2\nmy job-2 2,3 2,3 my folder/nsd-2\n")
	f.has("the output", j.output(), "#SBATCH --no-kill")
	f.sh("nsd submit --state-dir gpus --job j a b")
	f.submit("-w n1 --gres=gpu:2 --mem=1", `nsd work --slurm --state-dir gpus --job j --gpus auto --until-empty -- sh -c '
		echo $CUDA_VISIBLE_DEVICES >>gpus.used; until [ $(wc -l <gpus.used) = 2 ]; do sleep 0.1; done'`).ends("COMPLETED")
	f.equal("a worker's GPUs", sorted(f.read("gpus.used")), "2\n3\n")
	f.sh("scancel " + holder.id)

	f.sh("head -c 3000000 /dev/urandom >input; salloc -Q -N2 nsd run --slurm -- cat <input >copy; cmp input copy")

	f.sh("nsd submit --state-dir alone --job j a")
	f.submit("-w n[3-4] -N2 --ntasks=4", `nsd work --slurm --state-dir alone --job j --until-empty -- sh -c '
		echo $SLURM_NTASKS $(nsd mpiexec -n 2 hostname | uniq | wc -l) $SLURM_NNODES'`).ends("COMPLETED")
	f.equal("a task that calls mpiexec", f.sh("nsd results --state-dir alone --job j"), "1 1")
}
