package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
)

// A Framework is what a kind of program needs of its launcher. Most embed torch, and add to Prepare.
type Framework interface {
	// FindPrograms returns an error if this host cannot start the ranks.
	FindPrograms(Spec) error
	// CheckPlacement returns an error, which fails the job, if the ranks could not reach each other.
	CheckPlacement(Spec, api.Member) error
	// Prepare changes g.Processes, which have yet to start, and starts what serves them.
	// ctx ends when they are gone.
	Prepare(ctx context.Context, g *Generation) error
	// CleanUp removes what a killed launcher has left in the cluster, up to its last generation.
	CleanUp(ctx context.Context, cl *client.Client, job uint32, last uint64) error
}

var frameworks = map[string]Framework{"torch": torch{}, "jax": jax{}, "mindspore": mindspore{}, "mpi": mpiFramework{}}

// Frameworks returns the names that [ProgramSpec.Framework] may have.
func Frameworks() []string { return slices.Sorted(maps.Keys(frameworks)) }

// torch gives torchrun's variables.
type torch struct{}

func (torch) FindPrograms(s Spec) error                                     { return proc.FindProgram(s.Args[0]) }
func (torch) CheckPlacement(s Spec, m api.Member) error                     { return checkRoot(m, s.IP != "") }
func (torch) CleanUp(context.Context, *client.Client, uint32, uint64) error { return nil }

func (torch) Prepare(_ context.Context, g *Generation) error {
	m := g.Member
	for local, p := range g.Processes {
		maps.Copy(p.Env, variables{
			"RANK": *p.Rank, "WORLD_SIZE": m.WorldSize,
			"LOCAL_RANK": local, "LOCAL_WORLD_SIZE": m.Slots,
			"GROUP_RANK": *m.Rank, "GROUP_WORLD_SIZE": m.Size,
			"ROLE_NAME": "default", "ROLE_RANK": *p.Rank, "ROLE_WORLD_SIZE": m.WorldSize,
			"MASTER_ADDR": m.Root.IP, "MASTER_PORT": m.Root.Data,

			"TORCHELASTIC_RUN_ID":          g.Spec.Job,
			"TORCHELASTIC_RESTART_COUNT":   g.Job.Restarts,
			"TORCHELASTIC_MAX_RESTARTS":    g.Spec.MaxRestarts,
			"TORCHELASTIC_USE_AGENT_STORE": "False", // rank 0 must host the store, as no launcher does
		})
		p.Env.setDefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", 1) // a broken collective ends its process
		if m.Slots > 1 {
			p.Env.setDefault("OMP_NUM_THREADS", 1)
		}
	}
	return nil
}

type jax struct{ torch }

// maxGPUs is more than any machine has.
const maxGPUs = 64

func (f jax) Prepare(ctx context.Context, g *Generation) error {
	m := g.Member
	for local, p := range g.Processes {
		// JAX reads its rank from Open MPI's variables, if it finds the URI.
		maps.Copy(p.Env, variables{
			"JAX_COORDINATOR_ADDRESS":    master(m),
			"OMPI_MCA_orte_hnp_uri":      fmt.Sprintf("%d.0;tcp://%s", m.Job, master(m)),
			"OMPI_COMM_WORLD_SIZE":       m.WorldSize,
			"OMPI_COMM_WORLD_RANK":       *p.Rank,
			"OMPI_COMM_WORLD_LOCAL_RANK": local,
		})
		p.Env.setDefault("JAX_ENABLE_PREEMPTION_SERVICE", false) // it catches SIGTERM, so each reform would take the whole grace
	}
	if m.Slots == 1 {
		// JAX demands the local rank, and takes only that GPU unless it gets a list.
		// It has no word for all, but skips those that do not exist.
		ids := make([]string, maxGPUs)
		for i := range ids {
			ids[i] = strconv.Itoa(i)
		}
		g.Processes[0].Env.setDefault("JAX_LOCAL_DEVICE_IDS", strings.Join(ids, ","))
	}
	return f.torch.Prepare(ctx, g)
}

// mindspore starts one more copy on rank 0's node, as the scheduler.
type mindspore struct{ torch }

func (f mindspore) Prepare(ctx context.Context, g *Generation) error {
	m, err := g.Member, f.torch.Prepare(ctx, g)
	for _, p := range g.Processes {
		maps.Copy(p.Env, variables{
			"MS_WORKER_NUM": m.WorldSize, "MS_SCHED_HOST": m.Root.IP, "MS_SCHED_PORT": m.Root.Data,
			"MS_ROLE": "MS_WORKER", "MS_NODE_ID": *p.Rank,
		})
	}
	if first := g.Processes[0]; *m.Rank == 0 {
		scheduler := &Process{Label: "scheduler", Args: first.Args, Env: maps.Clone(first.Env), Stdin: first.Stdin}
		scheduler.Env["MS_ROLE"] = "MS_SCHED"
		g.Processes = append(g.Processes, scheduler)
	}
	return err
}
