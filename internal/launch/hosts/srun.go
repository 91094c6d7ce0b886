package hosts

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/nsd/nsd/internal/launch/hosts/slurm"
)

// An Allocation reaches the nodes of a Slurm job, with an srun for each.
type Allocation struct{ *slurm.Allocation }

// InSlurm returns the allocation in which this process runs.
func InSlurm(ctx context.Context) (Allocation, error) {
	a, err := slurm.Current(ctx)
	return Allocation{a}, err
}

// JobName is the default of nsd run. It stays the same when Slurm requeues the job.
func (a Allocation) JobName() string { return fmt.Sprintf("%.200s-%s", a.Name, a.ID) }

// Hosts returns the nodes. A node's slots are its tasks if the job asks for any, else its GPUs if perGPU, else 1.
func (a Allocation) Hosts(perGPU bool) (all []Host) {
	for _, node := range a.Nodes {
		slots := a.Tasks(node)
		if slots == 0 && perGPU {
			slots = a.GPUs(node)
		}
		all = append(all, Host{Name: node, Slots: max(slots, 1)})
	}
	return all
}

func (a Allocation) command(h Host, program string, args ...string) *exec.Cmd {
	return a.Step(h.Name, append(append([]string{program}, args...), asShield)...)
}

func (Allocation) name() string   { return "srun" }
func (Allocation) maxLogins() int { return 64 }

func (Allocation) explain(exitCode int) (advice string, refused bool) { //nolint:unparam // ssh can be refused
	if exitCode == 2 || exitCode == 13 { // the errno of execve
		return "", false
	}
	return "Slurm has not run nsd there", false
}

// begin gives a job of nsd run a state folder, so that it outlives any node and leaves a record.
func (a Allocation) begin(s *starter) {
	if s.Target.Private && s.Run.MPIExec == nil {
		s.Target.Private, s.Target.StateDir = false, "nsd-"+a.ID
		s.Notef("job %q keeps its state in the folder %s", s.job(), s.Target.StateDir)
	}
	if !a.NoKill && len(s.Hosts) > 1 && (s.Work != nil || s.Run.MaxRestarts > 0) {
		s.Notef("the script has no line #SBATCH --no-kill; unless sbatch was given that option, Slurm ends the job when any node is lost")
	}
}

// prepare sends no variables, as srun passes them on.
func (a Allocation) prepare(s *setup) {
	s.Target.Host = a.Address(s.Host)
	s.Step = &step{Job: a.ID, Restarts: a.Restarts, ScriptNode: a.ScriptNode, Nodes: len(a.Nodes), KillWait: a.KillWait}
}

// end says why Slurm has stopped the job, if it has. In a preemption's grace time
// it stays until stopping ends, since Slurm 22 does not requeue a script that has exited.
func (a Allocation) end(ctx, stopping context.Context, s *starter, outcome error) error {
	if outcome == nil && s.Run != nil { // workers that are stopped do not fail
		return nil
	}
	job, err := slurm.Query(ctx, a.ID)
	if err != nil || job.Ending(a.Restarts) == "" {
		return outcome
	}
	if job.Running && job.ScriptNode != "" {
		s.Notef("%s; waiting for the end of its grace time", job.Ending(a.Restarts))
		<-stopping.Done()
	}
	return fmt.Errorf("job %q was stopped: %s", s.job(), job.Ending(a.Restarts))
}
