package launch

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// signalUntil repeats a signal until the worker says so, since one that comes soon after another counts as its echo.
func (p *process) signalUntil(sig syscall.Signal, text string) {
	p.fixture.Helper()
	testcluster.Eventually(p.fixture, text, func() error {
		if strings.Contains(read(p.stderr), text) {
			return nil
		}
		_ = p.cmd.Process.Signal(sig) // fails if it has ended
		return errors.New("the worker has not said it")
	})
}

// unspent fails unless a task that has one attempt can still use it.
func (r *fixture) unspent(id uint64) {
	r.Helper()
	task := r.task(id)
	r.equal("the task", fmt.Sprintf("%s %q", task.State, task.Result), `pending ""`)
}

func TestSIGTERMHandsTasksBackWhateverTheirExitCode(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 0 1").exits(0)
	p := r.start("work --job j --slots 2 --grace 1h -- sh -c",
		`trap 'echo TERM >&2; saving=1' TERM; echo $$ >$0; until [ "$saving" ] && [ -e go-$0 ]; do sleep 0.05; done; echo half; exit $0`, "{}")
	testcluster.AwaitPid(t, r.dir, "0")
	testcluster.AwaitPid(t, r.dir, "1")
	p.signal(syscall.SIGTERM)
	p.says("(?s)] TERM.*] TERM")
	p.signal(syscall.SIGTERM)
	r.write("go-0", "")
	r.awaitQueue("the first task to go back while the second saves", func(q api.Queue) bool { return q.Pending == 1 })
	r.write("go-1", "")
	p.exits(0)
	r.equal("the signals that reached the tasks", strings.Count(read(p.stderr), "] TERM"), 2)
	r.unspent(0)
	r.unspent(1)
}

func TestATaskThatGetsTheSchedulersSignalFirstIsHandedBack(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 x").exits(0)
	for _, code := range []string{"0", "1"} {
		// The worker is suspended, so it finds the task's end and its own signal at once, in either order.
		p := r.start("work --job j -- sh -c", `trap 'echo half; exit $0' TERM; sleep 1.1; echo $$ >$0; sleep 120 & wait`, code)
		task := testcluster.AwaitPid(t, r.dir, code)
		p.signal(syscall.SIGSTOP)
		r.check(syscall.Kill(-task, syscall.SIGTERM))
		testcluster.AwaitDeath(t, task)
		p.signal(syscall.SIGTERM)
		p.signal(syscall.SIGCONT)
		p.exits(0)
		r.unspent(0)
	}
}

func TestATaskThatIgnoresSIGTERMIsKilled(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 x").exits(0)
	for _, grace := range []string{"100ms", "1h"} {
		p := r.start("work --job j --grace "+grace+" -- sh -c", `trap '' TERM; echo $$ >$0; sleep 120`, grace)
		task := testcluster.AwaitPid(t, r.dir, grace)
		if p.signal(syscall.SIGTERM); grace == "1h" {
			p.says("handing them back")
			p.signalUntil(syscall.SIGINT, "sending SIGKILL to task 0")
		}
		p.exits(0)
		testcluster.AwaitDeath(t, task)
		r.unspent(0)
	}
}

func TestAnIdleWorkerLeaves(t *testing.T) {
	r := newFixture(t, 1)
	r.start("work --job j --idle-timeout 1ms cat").exits(0)
	r.start("submit --job j 2.5 0").exits(0)
	p := r.start("work --job j --idle-timeout 2s -- sleep {}")
	p.exits(0)
	p.says("leaving, after 2s with nothing to do")
	r.equal("the task after one that ran for longer", r.task(1).State, api.Done)
	r.start("work --job j --idle-timeout=-1s cat").exits(2)
}
