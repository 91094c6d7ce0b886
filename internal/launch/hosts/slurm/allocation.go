package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nsd/nsd/internal/lazy"
)

// An Allocation is the Slurm job in which this process runs.
type Allocation struct {
	Job
	Name     string
	KillWait time.Duration // from the start of the job's end to SIGKILL
	// NoKill is false if the loss of any node seems to end the job. Slurm has no query for that.
	NoKill bool

	binds     bool // Slurm may bind tasks to cores
	tasks     map[string]int
	addresses map[string]string
}

// InScript reports whether this process is in an allocation, and not in one of its steps.
func InScript() bool { return os.Getenv("SLURM_JOB_ID") != "" && !inStep() }

// inStep does not count a batch script or salloc's shell, whose IDs are negative or near 2^32.
func inStep() bool {
	_, err := strconv.ParseUint(os.Getenv("SLURM_STEP_ID"), 10, 31)
	return err == nil
}

// Current describes the allocation, from the environment and from what Slurm says.
func Current(ctx context.Context) (*Allocation, error) {
	id := os.Getenv("SLURM_JOB_ID")
	switch copies, _ := strconv.Atoi(os.Getenv("SLURM_STEP_NUM_TASKS")); {
	case id == "":
		return nil, errors.New("this is not a Slurm allocation, as SLURM_JOB_ID is not set; call nsd in a script for sbatch, or under salloc")
	case inStep() && copies > 1:
		return nil, fmt.Errorf("srun has started this command %d times; leave out srun, which nsd calls itself", copies)
	case os.Getenv("SLURM_HET_SIZE") != "":
		return nil, errors.New("the job is heterogeneous; ask for all its nodes in one part")
	}
	var script, config, nodes string
	var calls sync.WaitGroup // whose failures cost only hints and defaults
	calls.Go(func() { script, _ = call(ctx, "scontrol", "write", "batch_script", id, "-") })
	calls.Go(func() { config, _ = call(ctx, "scontrol", "show", "config") })
	calls.Go(func() {
		nodes, _ = call(ctx, "sinfo", "--all", "--noheader", "--Node", "--nodes="+os.Getenv("SLURM_JOB_NODELIST"), "--format=%N %o")
	})
	job, err := Query(ctx, id)
	calls.Wait()
	switch {
	case err != nil:
		return nil, err
	case !job.Running || len(job.Nodes) == 0:
		return nil, fmt.Errorf("Slurm's job %s is not running", id) //nolint:staticcheck // a name
	}
	a := &Allocation{
		Job: job, Name: os.Getenv("SLURM_JOB_NAME"), KillWait: killWait(config), binds: !noTaskPlugin().MatchString(config),
		NoKill: job.ScriptNode == "" || hasNoKill(script, job.submitLine), tasks: headerTasks(), addresses: map[string]string{},
	}
	for line := range strings.Lines(nodes) {
		node, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		a.addresses[node] = address
	}
	return a, nil
}

// Tasks returns how many tasks the job asks for on a node, or 0 if it says nothing of tasks.
func (a *Allocation) Tasks(node string) int { return a.tasks[node] }

// GPUs returns how many the job has on a node.
func (a *Allocation) GPUs(node string) int { return a.gpus[node] }

// Address returns where a node is reached. Slurm's name for it may not resolve.
func (a *Allocation) Address(node string) string { return cmp.Or(a.addresses[node], node) }

// Step prepares an srun of one task, which has all that the job has on the node.
// One srun for all nodes would lose GPUs under some headers.
func (a *Allocation) Step(node string, command ...string) *exec.Cmd {
	args := []string{
		"--nodes=1", "--ntasks=1", "--nodelist=" + node, "--overlap", "--mpi=none",
		"--export=ALL", "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--quiet",
	}
	if a.binds { // or else srun would remark on the option
		args = append(args, "--cpu-bind=none")
	}
	if gpus := a.GPUs(node); gpus > 0 {
		args = append(args, fmt.Sprint("--gpus=", gpus))
	}
	cmd := exec.Command("srun", append(args, command...)...)
	cmd.Env = environmentWithout(stepDefault())
	if len(a.gpus) > 0 { // then Slurm has set them, for the script's node
		cmd.Env = slices.DeleteFunc(cmd.Env, GPUVariable.MatchString)
	}
	return cmd
}

var (
	killWaitLine = lazy.Regexp(`(?m)^KillWait\s*= (\d+)`)
	noTaskPlugin = lazy.Regexp(`(?m)^TaskPlugin\s*= (task/none|none|\(null\))$`)
)

func killWait(config string) time.Duration {
	seconds := 30
	if m := killWaitLine().FindStringSubmatch(config); m != nil {
		seconds, _ = strconv.Atoi(m[1])
	}
	return time.Duration(seconds) * time.Second
}

var noKillOption = lazy.Regexp(`(?m)^(#SBATCH|\s+SubmitLine=)[^#\n]*\s(--no-kill|-k)(\s|$)`)

func hasNoKill(script, submitLine string) bool {
	_, set := os.LookupEnv("SBATCH_NO_KILL")
	return set || noKillOption().MatchString(script) || noKillOption().MatchString(submitLine)
}

// headerTasks returns the tasks of each node. With none in the header, Slurm makes up a number from the CPUs.
func headerTasks() map[string]int {
	if !slices.ContainsFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLURM_NTASKS") }) {
		return nil
	}
	nodes, _ := expand(os.Getenv("SLURM_JOB_NODELIST"))
	tasks := map[string]int{}
	for run := range strings.SplitSeq(os.Getenv("SLURM_TASKS_PER_NODE"), ",") { // such as 2(x3),1
		count, times := 0, 1
		_, _ = fmt.Sscanf(run, "%d(x%d)", &count, &times) // which stops where the text does
		for ; times > 0 && len(nodes) > 0; times, nodes = times-1, nodes[1:] {
			tasks[nodes[0]] = count
		}
	}
	if len(nodes) > 0 { // the variables are those of a step on fewer nodes
		return nil
	}
	return tasks
}
