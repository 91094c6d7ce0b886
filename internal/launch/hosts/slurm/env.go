package slurm

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/nsd/nsd/internal/lazy"
)

var (
	// GPUVariable matches NAME=VALUE if that says which GPUs a process may use.
	GPUVariable = regexp.MustCompile(`^((CUDA|ROCR|HIP|NVIDIA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK)=`)

	// commandDefault matches what changes the output or the filters of Slurm's commands.
	commandDefault = lazy.Regexp(`^(SCONTROL_|SINFO_|SCANCEL_|SLURM_JSON=|SLURM_YAML=)`)
	// stepDefault matches what srun takes for options. Flags alone can leave its task on one core, or fail.
	stepDefault = lazy.Regexp(`^(HOSTNAME=|SRUN_|SLURM_(NTASKS|NPROCS|NNODES|JOB_NUM_NODES|CPUS_PER_|CPU_BIND|MEM_|GPU|GRES|` +
		`STEP_GRES|TRES_|DIST|HINT|THREADS|EXACT|EXCLUSIVE|OVERCOMMIT|HOSTFILE|LABELIO|UNBUFFEREDIO|STD))`)

	// rankSource matches what makes Lightning, submitit, Open MPI and Intel MPI take their ranks from Slurm.
	rankSource = lazy.Regexp(`^(SLURM_(NTASKS|NPROCS|STEP_?ID)|SUBMITIT_EXECUTOR|I_MPI_PMI_LIBRARY)=`)
	// stepPlace matches the place of a task in its step, which is the same for every launcher that has its own.
	stepPlace = lazy.Regexp(`^SLURM_(PROCID|LOCALID|NODEID|GTIDS|NNODES|TASKS_PER_NODE|STEP_(NUM_|NODELIST|TASKS_))`)
)

func environmentWithout(variable *regexp.Regexp) []string {
	return slices.DeleteFunc(os.Environ(), variable.MatchString)
}

// HideRanks removes from this process's environment what would make its children take their ranks from Slurm.
func HideRanks() {
	if os.Getenv("SLURM_JOB_ID") != "" {
		unset(rankSource())
	}
}

// HideStep does the same for all that describes an [Allocation.Step].
func HideStep() {
	unset(rankSource())
	unset(stepPlace())
}

// ConfineToNode keeps an mpirun that a child calls from spreading over the allocation.
func ConfineToNode() {
	os.Setenv("SLURM_NODELIST", os.Getenv("SLURMD_NODENAME"))
	os.Setenv("SLURM_NNODES", "1")
	os.Setenv("SLURM_TASKS_PER_NODE", os.Getenv("SLURM_CPUS_ON_NODE"))
}

func unset(variable *regexp.Regexp) {
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); variable.MatchString(v) {
			os.Unsetenv(name)
		}
	}
}
