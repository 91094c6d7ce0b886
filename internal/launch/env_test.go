package launch

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func (r *fixture) hasLines(output, prefix, lines string) {
	r.Helper()
	for line := range strings.FieldsSeq(lines) {
		if !strings.Contains("\n"+output, "\n"+prefix+line+"\n") {
			r.Errorf("no line is %q", prefix+line)
		}
	}
}

func TestEnvironment(t *testing.T) {
	r := newFixture(t, 1)
	flags := " --nodes 2 --prefix --max-restarts 5 --framework jax -- env"
	second := r.start("run --job j --id a --procs-per-node 2" + flags)
	first := r.start("run --job j --id b --procs-per-node 3 --rank 0 --ip 127.0.0.9" + flags)
	port := first.prints(`^\[rank 0\] MASTER_PORT=(\d+)$`)
	r.hasLines(second.exits(0), "[rank 4] ", `
		RANK=4 WORLD_SIZE=5 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 GROUP_RANK=1 GROUP_WORLD_SIZE=2
		ROLE_NAME=default ROLE_RANK=4 ROLE_WORLD_SIZE=5 MASTER_ADDR=127.0.0.9 MASTER_PORT=`+port+`
		TORCHELASTIC_RUN_ID=j TORCHELASTIC_RESTART_COUNT=0 TORCHELASTIC_MAX_RESTARTS=5 TORCHELASTIC_USE_AGENT_STORE=False
		TORCH_NCCL_ASYNC_ERROR_HANDLING=1 JAX_ENABLE_PREEMPTION_SERVICE=false PYTHONUNBUFFERED=`+cmp.Or(os.Getenv("PYTHONUNBUFFERED"), "1")+`
		NSD_JOB=j NSD_JOB_ID=0 NSD_GENERATION=1 NSD_ADDR=`+r.addr+` OMP_NUM_THREADS=`+cmp.Or(os.Getenv("OMP_NUM_THREADS"), "1")+`
		OMPI_COMM_WORLD_SIZE=5 OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_LOCAL_RANK=1
		JAX_COORDINATOR_ADDRESS=127.0.0.9:`+port+` OMPI_MCA_orte_hnp_uri=0.0;tcp://127.0.0.9:`+port)
}

func TestALoneJAXProcessGetsEveryGPUAndTheUsersValuesStay(t *testing.T) {
	r := newFixture(t, 1)
	const show = `echo "$PYTHONUNBUFFERED|$JAX_ENABLE_PREEMPTION_SERVICE|$TORCH_NCCL_ASYNC_ERROR_HANDLING|$MASTER_PORT|$JAX_LOCAL_DEVICE_IDS"`
	const run = "run --job j --nodes 1 --framework jax --master-port 2345 "
	own := func(c *exec.Cmd) {
		c.Env = append(c.Env, "PYTHONUNBUFFERED=", "JAX_ENABLE_PREEMPTION_SERVICE=true", "TORCH_NCCL_ASYNC_ERROR_HANDLING=3")
	}
	r.equal("two processes", r.startWith(own, run+"--procs-per-node 2 -- sh -c", show).exits(0), "|true|3|2345|\n|true|3|2345|\n")
	r.start(run+"-- sh -c", show).prints(`\|0,1,2,3,4,5,6,7,`)
}

func TestMindSporeGetsOneScheduler(t *testing.T) {
	r := newFixture(t, 1)
	n := r.nodes("--nodes 2 --prefix --framework mindspore", "env", "a", "b")
	master := " MS_WORKER_NUM=2 MS_SCHED_HOST=127.0.0.1 MS_SCHED_PORT=" + n[0].prints(`MASTER_PORT=(\d+)$`)
	r.hasLines(n[0].exits(0), "[scheduler] ", "MS_ROLE=MS_SCHED"+master)
	r.hasLines(n[0].exits(0), "[rank 0] ", "MS_ROLE=MS_WORKER MS_NODE_ID=0"+master)
	r.hasLines(n[1].exits(0), "[rank 1] ", "MS_ROLE=MS_WORKER MS_NODE_ID=1"+master)
	r.equal("a second scheduler", strings.Contains(n[1].exits(0), "[scheduler]"), false)
}

func TestALoopbackRootWithRemotePeersFailsTheJob(t *testing.T) {
	r := newFixture(t, 1)
	// The address is only a label here: no child connects to anything.
	for _, p := range append(r.nodes("--nodes 2", trainer, "a"), r.nodes("--nodes 2 --ip 192.0.2.1", trainer, "b")...) {
		p.exits(1)
		p.says("loopback address 127.0.0.1, .* pass --ip")
	}
}

func TestTheJoinTimeoutSaysWhatIsMissing(t *testing.T) {
	r := newFixture(t, 1)
	for _, p := range r.nodes("--nodes 4", trainer, "a", "b") {
		p.says("2 of 4 nodes")
	}
	late := r.nodes("--nodes 4 --join-timeout 2s", trainer, "c")[0]
	late.exits(1)
	late.says("join timeout of 2s; .* 3 of 4 nodes")
	r.equal("the live members", r.job().Alive, uint32(2))
}

func TestAnAbortOrADeleteStopsTheChildren(t *testing.T) {
	r := newFixture(t, 1)
	for want, end := range map[string]func(job uint32) error{
		`job "j" failed: wrong data`: func(job uint32) error {
			_, err := r.client.Abort(t.Context(), job, "wrong data")
			return err
		},
		"not_found": func(job uint32) error { return r.client.DeleteJob(t.Context(), job, true) },
	} {
		p := r.nodes("--nodes 1", trainer, "a")[0]
		child := childOf(p)
		r.check(end(r.job().Job))
		p.exits(1)
		p.says(want)
		testcluster.AwaitDeath(t, child)
	}
}
