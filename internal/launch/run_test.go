package launch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const (
	announce = `echo "gen $NSD_GENERATION rank $RANK/$WORLD_SIZE restarts $TORCHELASTIC_RESTART_COUNT master $MASTER_ADDR:$MASTER_PORT pid $$"; `
	untilGo  = `until [ -e go ]; do sleep 0.05; done`
	trainer  = announce + untilGo
)

// nodes starts a launcher of the job j for each ID. Ranks follow the IDs.
func (r *fixture) nodes(flags, script string, ids ...string) (all []*process) {
	r.Helper()
	for _, id := range ids {
		all = append(all, r.start("run --job j --id "+id+" "+flags+" -- sh -c", script))
	}
	return all
}

// formed waits until these launchers are all of a generation, in this order.
func formed(generation, restarts int, nodes ...*process) (master string) {
	nodes[0].fixture.Helper()
	for rank, p := range nodes {
		got := p.prints(fmt.Sprintf(`^gen %d rank %d/%d restarts %d master (\S+)`, generation, rank, len(nodes), restarts))
		if rank > 0 {
			p.fixture.equal("the master", got, master)
		}
		master = got
	}
	return master
}

func childOf(p *process) int {
	pid, _ := strconv.Atoi(p.prints(`pid (\d+)\n`))
	return pid
}

// succeed lets the children end, and checks how the job did.
func (r *fixture) succeed(generation, restarts int, nodes ...*process) {
	r.Helper()
	r.write("go", "")
	for _, p := range nodes {
		p.exits(0)
	}
	job := r.job()
	r.equal("state, generation and restarts", fmt.Sprint(job.State, " ", job.Generation, job.Restarts), fmt.Sprint("finished ", generation, restarts))
}

func TestLosingTheLeaderAndThenRankZero(t *testing.T) {
	r := newFixture(t, 3)
	r.addr = r.cluster.Leader().HTTP // children must find the others too
	script := `"$NSD" job get "$NSD_JOB" >/dev/null && ` + trainer
	var n []*process
	for i, id := range []string{"a", "b", "c"} {
		n = append(n, r.nodes(fmt.Sprintf("--nodes 2:3 --settle 0s --ttl %s --ip 127.0.0.%d", shortTTL, i+1), script, id)...)
		if i == 1 {
			formed(1, 0, n...)
		}
	}
	first := formed(2, 0, n...)
	r.cluster.Leader().Kill()
	r.equal("the generation after the election", r.job().Generation, uint64(2))

	n[0].kill()
	second := formed(3, 1, n[1:]...)
	if !strings.HasPrefix(first, "127.0.0.1:") || !strings.HasPrefix(second, "127.0.0.2:") {
		t.Errorf("the master was %s, and then %s", first, second)
	}
	n[2].says(`restart 1 of 3: rank 0 on \S+: the node "a" (left|was lost|timed out)`) // if its guardian is slow
	r.succeed(3, 1, n[1:]...)
}

func TestAPausedLauncherIsLeftOutAndComesBack(t *testing.T) {
	r := newFixture(t, 1)
	flags := "--nodes 1:2 --settle 100ms --ttl " + shortTTL
	a := r.nodes(flags, trainer, "a")[0]
	formed(1, 0, a)
	b := r.nodes(flags, trainer, "b")[0]
	formed(2, 0, a, b)
	b.signal(syscall.SIGSTOP)
	formed(3, 1, a)
	b.signal(syscall.SIGCONT)
	formed(4, 1, a, b)
	testcluster.AwaitDeath(t, childOf(b))
	r.succeed(4, 1, a, b)
}

func TestTwoJobsOnOneHost(t *testing.T) {
	r := newFixture(t, 1)
	var n []*process
	for _, job := range []string{"x", "y"} {
		n = append(n, r.start("run --job "+job+" --nodes 1 -- sh -c", `PLAY=master exec "$0"`, self()))
	}
	if x, y := n[0].prints(`listening on (.+)\n`), n[1].prints(`listening on (.+)\n`); x == y {
		t.Errorf("both have the master %s", x)
	}
}

func TestASpareDisturbsNobodyAndThenStepsIn(t *testing.T) {
	r := newFixture(t, 1)
	flags := "--nodes 2 --settle 0s --ttl " + shortTTL
	n := r.nodes(flags, trainer, "a", "b")
	formed(1, 0, n...)
	for _, id := range []string{"c", "d"} {
		n = append(n, r.nodes(flags+" --join-timeout 20s", trainer, id)...)
		n[len(n)-1].says("waiting as a spare")
	}
	r.equal("the generation", r.job().Generation, uint64(1))
	n[0].kill()
	testcluster.AwaitDeath(t, childOf(n[0]))
	formed(2, 1, n[1], n[2])
	r.succeed(2, 1, n[1:]...)
	r.equal("the last spare's output", read(n[3].stdout), "")
}

func TestASpareStepsInWhenNobodyIsLeft(t *testing.T) {
	r := newFixture(t, 1)
	a := r.nodes("--nodes 1", trainer, "a")[0]
	formed(1, 0, a)
	b := r.nodes("--nodes 1", trainer, "b")[0]
	b.says("waiting as a spare")
	a.signal(syscall.SIGINT)
	a.exits(1)
	formed(2, 1, b)
	r.succeed(2, 1, b)
}

func TestAFailureThatFollowsFromAReformSpendsNothing(t *testing.T) {
	r := newFixture(t, 1)
	// The children form a ring, as it were: when one is stopped, the others fail.
	script := `trap 'touch broken-$NSD_GENERATION; exit 1' TERM; ` + announce +
		`until [ -e go ]; do [ ! -e broken-$NSD_GENERATION ] || exit 1; sleep 0.05; done`
	flags := "--nodes 2:3 --settle 0s --max-restarts 0 --ttl 1m"
	n := r.nodes(flags, script, "a", "b")
	formed(1, 0, n...)
	n[1].signal(syscall.SIGSTOP) // it will find its child dead and the job reformed, both at once
	n = append(n, r.nodes(flags, script, "c")...)
	testcluster.AwaitDeath(t, childOf(n[1]))
	n[1].signal(syscall.SIGCONT)
	formed(2, 0, n...)
	r.succeed(2, 0, n...)
}

func TestEveryNodePrintsTheFirstFailure(t *testing.T) {
	r := newFixture(t, 1)
	script := `trap 'exit 9' TERM; ` + announce + `[ $RANK != 3 ] || { ` + untilGo + `; exit 7; }; sleep 120 & wait`
	flags := "--nodes 2 --procs-per-node 2 --max-restarts 2"
	n := r.nodes(flags, script, "a", "b")
	n[0].prints("gen 1")
	n = append(n, r.nodes(flags, script, "c")...)
	n[2].says("waiting as a spare")
	r.write("go", "")
	for _, p := range n {
		p.exits(1)
		p.says(`job "j" failed: rank 3 on \S+: exit status 7; no restart is left of 2\n\z`)
	}
	r.equal("the runs of rank 3", strings.Count(read(n[1].stdout)+read(n[2].stdout), "rank 3/4"), 3) // the spare may step in
	r.equal("the state", r.job().State, api.Failed)
}

func TestANodeThatHasSucceededRunsAgainAfterAReform(t *testing.T) {
	r := newFixture(t, 1)
	n := r.nodes("--nodes 2", announce+`[ $RANK$NSD_GENERATION != 11 ] || { `+untilGo+`; exit 1; }`, "a", "b")
	n[0].says("waiting for the others")
	r.succeed(2, 1, n...)
	formed(2, 1, n...)
}

func TestTheSameNameWorksAgainAtOnce(t *testing.T) {
	r := newFixture(t, 1)
	const loop = `for i in 1 2 3 4 5; do "$NSD" run --job j --nodes 3 -- sh -c 'echo $NSD_JOB_ID' || exit; done`
	outer := r.start("run --job outer --nodes 1 --procs-per-node 3 -- sh -c", loop)
	jobs := strings.Fields(outer.exits(0))
	slices.Sort(jobs)
	r.equal("the jobs that ran", strings.Join(jobs, ""), "111222333444555")
}

func TestALauncherFollowsTheNameOfAnAbandonedJob(t *testing.T) {
	r := newFixture(t, 1)
	a := r.nodes("--nodes 2", trainer, "a")[0]
	a.says("1 of 2 nodes")
	a.signal(syscall.SIGSTOP)
	_, err := r.client.Unregister(t.Context(), api.Unregister{Job: r.job().Job, ID: "a"})
	r.check(err)
	b := r.nodes("--nodes 2", trainer, "b")[0]
	b.says("1 of 2 nodes")
	a.signal(syscall.SIGCONT)
	r.succeed(1, 0, a, b)
	r.equal("the job", r.job().Job, uint32(1))
}

func TestAnIDIsTakenOnlyFromTheDead(t *testing.T) {
	r := newFixture(t, 1)
	n := r.nodes("--nodes 2 --ttl 10m", trainer, "a", "b")
	formed(1, 0, n...)
	twin := r.nodes("--nodes 2", trainer, "b")[0]
	twin.says(`the ID "b" is held by pid`)
	r.equal("the generation", r.job().Generation, uint64(1))
	n[1].kill()
	formed(2, 1, n[0], twin)
	n[0].says(`rank 1 on \S+: the node "b" (left|was lost|was restarted)`)
	r.succeed(2, 1, n[0], twin)
}

func TestALostClusterStopsNoChild(t *testing.T) {
	r := newFixture(t, 1)
	n := r.nodes("--nodes 2 --timeout 2s --ttl "+shortTTL, trainer, "a", "b")
	formed(1, 0, n...)
	r.cluster.KillAll()
	// This fails once it has tried for longer than their ttl and their --timeout.
	r.start("job get j --timeout 3s").exits(3)
	r.cluster.StartAll()
	r.succeed(1, 0, n...)
}
