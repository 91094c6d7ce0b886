package launch

import (
	"fmt"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestACheckpointGetsItsWholeGrace(t *testing.T) {
	r := newFixture(t, 1)
	// It takes longer than the ttl, and the wrapper around it dies at once.
	r.write("train", "#!/bin/sh\ntrap 'sleep 3; echo saved >checkpoint; exit 0' TERM\n"+trainer+"\n")
	flags := "--nodes 1:2 --settle 0s --ttl " + shortTTL
	a := r.nodes(flags, trainer, "a")[0]
	formed(1, 0, a)
	b := r.nodes(flags, "./train; true", "b")[0]
	formed(2, 0, a, b)
	b.signal(syscall.SIGTERM)
	b.exits(1)
	b.says("stopped by SIGTERM")
	r.equal("the checkpoint", read(filepath.Join(r.dir, "checkpoint")), "saved\n")
	a.says(`the node "b" (left|was lost: it was stopped by SIGTERM)`) // and did not time out
	formed(3, 1, a)
	r.succeed(3, 1, a)
}

func TestSignalsReachTheChildren(t *testing.T) {
	r := newFixture(t, 1)
	const script = `for s in USR1 USR2 TERM INT HUP QUIT; do trap "echo $s" $s; done; ulimit -c 0; ` + trainer
	for name, sig := range map[string]syscall.Signal{
		"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "QUIT": syscall.SIGQUIT,
	} {
		if sig == syscall.SIGHUP && signal.Ignored(sig) {
			continue // the tests run under nohup
		}
		p := r.nodes("--nodes 1 --grace 1s", script, "a")[0]
		formed(1, 0, p)
		p.signal(syscall.SIGUSR1)
		p.prints("^USR1")
		p.signal(syscall.SIGUSR2)
		p.prints("^USR2")
		p.signal(sig)
		p.prints("^" + name)
		p.exits(1) // the child carries on, until it is killed
		testcluster.AwaitDeath(t, childOf(p))
	}
}

func TestASignalToAWorkerAndItsTaskSpendsNothing(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 x").exits(0)
	work := func(name, trap string) (*process, int) {
		p := r.start("work --job j -- sh -c", trap+`echo $$ >$0; `+untilGo, name)
		return p, testcluster.AwaitPid(t, r.dir, name)
	}
	p, task := work("first", "")
	r.check(syscall.Kill(task, syscall.SIGTERM))
	testcluster.AwaitDeath(t, task)
	p.signal(syscall.SIGTERM)
	p.exits(0)
	r.equal("a task that died before its worker heard", r.task(0).State, api.Pending)

	p, task = work("second", `trap 'exit 1' TERM; `)
	p.signal(syscall.SIGINT)
	p.says("finishing")
	r.check(syscall.Kill(task, syscall.SIGTERM))
	p.exits(0)
	r.equal("a task that caught the signal", r.task(0).State, api.Pending)

	_, task = work("third", "")
	r.check(syscall.Kill(task, syscall.SIGTERM))
	r.awaitQueue("the death of a task that alone was signaled", func(q api.Queue) bool { return q.Dead == 1 })
}

func TestASignalToALauncherAndItsChildSpendsOneRestart(t *testing.T) {
	r := newFixture(t, 1)
	a := r.nodes("--nodes 1:2 --settle 0s", trainer, "a")[0]
	formed(1, 0, a)
	b := r.nodes("--nodes 1:2", trainer, "b")[0]
	formed(2, 0, a, b)
	r.check(syscall.Kill(childOf(b), syscall.SIGTERM))
	b.says("restart 1")
	b.signal(syscall.SIGTERM)
	formed(3, 1, a)
	r.succeed(3, 1, a)
}

// stubborn prints each signal that should stop it, and runs on.
const stubborn = `trap 'echo TERM' TERM; trap 'echo INT' INT; ` + trainer

func TestASecondCtrlCKills(t *testing.T) {
	r := newFixture(t, 1)
	p := r.nodes("--nodes 1 --procs-per-node 2 --grace 1h", stubborn, "a")[0]
	p.prints("(?s)gen 1.*gen 1")
	p.signal(syscall.SIGINT)
	p.says("waiting up to 1h0m0s for rank 0 and 1 more to exit after SIGINT; press Ctrl-C again to kill")
	p.signal(syscall.SIGINT)
	p.exits(1)
	p.says(`sending SIGKILL to rank 0\nnsd: sending SIGKILL to rank 1\nnsd: stopped by SIGINT\n\z`)
}

func TestASecondSIGTERMChangesNothing(t *testing.T) {
	r := newFixture(t, 1)
	p := r.nodes("--nodes 1 --grace 1h", stubborn, "a")[0]
	formed(1, 0, p)
	for i := range 2 {
		p.signal(syscall.SIGTERM)
		p.says(fmt.Sprintf("(?s)(waiting up to 1h0m0s for rank 0 to exit after SIGTERM.*){%d}", i+1))
	}
	r.write("go", "")
	r.equal("the signals that came", strings.Count(p.exits(1), "TERM"), 1)
	r.equal("a kill", strings.Contains(read(p.stderr), "SIGKILL"), false)
}

func TestEverySIGKILLIsToldOf(t *testing.T) {
	r := newFixture(t, 1)
	// In generation 2 only the wrapper around the program dies of SIGTERM.
	r.write("train", "#!/bin/sh\n"+stubborn+"\n")
	p := r.nodes("--nodes 1 --grace 100ms", `case $NSD_GENERATION in 1) exec ./train;; 2) ./train;; esac; sleep 120 &`, "a")[0]
	for generation := range 2 {
		formed(generation+1, 0, p)
		r.start("job reform j").exits(0)
	}
	p.exits(0)
	r.equal("kills after the grace", strings.Count(read(p.stderr), "sending SIGKILL to rank 0, whose grace is over"), 2)
	p.says("sending SIGKILL to what rank 0 has left running")
}

func TestARankThatSavesAndExitsOnASchedulersSignalHasNotSucceeded(t *testing.T) {
	r := newFixture(t, 1)
	p := r.nodes("--nodes 1", `trap 'exit 0' TERM; sleep 1.1; `+trainer, "a")[0]
	child := childOf(p)
	p.signal(syscall.SIGSTOP) // it learns of both at once
	r.check(syscall.Kill(-child, syscall.SIGTERM))
	testcluster.AwaitDeath(t, child)
	p.signal(syscall.SIGTERM)
	p.signal(syscall.SIGCONT)
	p.exits(1)
	r.equal("whether the job has finished", r.job().State == api.Finished, false)
}

func TestALongRunsSuccessWaitsForASchedulersSignal(t *testing.T) {
	t.Parallel()
	const barrier = `for cmd in "init pmi_version=1 pmi_subversion=1" barrier_in; do echo "cmd=$cmd" >&$PMI_FD; read -r <&$PMI_FD; done; `
	for name, script := range map[string]string{
		"torch":                   "sleep 1.1; ",
		"mpi after MPI_Init":      barrier + "sleep 1.1; ",
		"mpi with a late barrier": "sleep 3.1; " + barrier,
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, 1)
			p := r.start("run --job j --nodes 1 --framework "+strings.Fields(name)[0]+" -- bash -c", `trap 'exit 0' TERM; `+script+trainer)
			child, job := childOf(p), r.job()
			signaled := time.Now()
			r.check(syscall.Kill(-child, syscall.SIGTERM))
			_, err := r.client.Job(r.Context(), job.Job, client.After(job.Epoch), client.Wait(testcluster.Patience))
			r.check(err)
			if held := time.Since(signaled); held < 200*time.Millisecond {
				t.Errorf("the job has ended %v after its rank was signaled", held)
			}
			p.exits(0)
		})
	}
}
