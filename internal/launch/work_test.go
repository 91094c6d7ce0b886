package launch

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

var sweepSize = flag.Int("sweep", 300, "the number of tasks in TestSweepThroughFaults")

func (r *fixture) awaitQueue(what string, holds func(api.Queue) bool) {
	r.Helper()
	testcluster.Eventually(r, what, func() error {
		job, err := r.client.JobByName(r.Context(), "j")
		q, errQueue := r.client.Queue(r.Context(), job.Job)
		if err = cmp.Or(err, errQueue); err == nil && !holds(q) {
			err = fmt.Errorf("the queue is %+v", q)
		}
		return err
	})
}

func (r *fixture) task(id uint64) api.Task {
	r.Helper()
	task, err := r.client.Task(r.Context(), r.job().Job, id)
	r.check(err)
	return task
}

func TestSweepThroughFaults(t *testing.T) {
	r, n := newFixture(t, 3), uint64(*sweepSize)
	var payloads, want strings.Builder
	for i := range n {
		fmt.Fprintln(&payloads, i)
		fmt.Fprintln(&want, i, i*i)
	}
	r.write("params", payloads.String())
	// A worker holds its tasks while a file says so, and so each fault meets some.
	const square = `while [ -e hold-$1 ]; do echo $$ >held-$1; sleep 0.05; done; echo $0 $(($0 * $0))`
	work := func(name string) *process {
		return r.start("work --job j --slots 2 --new-command --until-empty --ttl "+shortTTL+" -- sh -c", square, "{}", name)
	}
	hold := func(name string) { r.write("hold-"+name, "") }
	release := func(name string) { r.check(os.Remove(filepath.Join(r.dir, "hold-"+name))) }

	hold("killed")
	hold("paused")
	killed, paused, steady := work("killed"), work("paused"), work("steady")
	r.awaitQueue("three workers", func(q api.Queue) bool { return q.IdleWorkers == 3 })
	submit := r.start("submit --job j --from params --wait")
	child := testcluster.AwaitPid(t, r.dir, "held-killed")
	testcluster.AwaitPid(t, r.dir, "held-paused")
	killed.kill()
	testcluster.AwaitDeath(t, child)
	paused.signal(syscall.SIGSTOP)
	release("paused") // its tasks end, and their results are stale when it wakes

	r.awaitQueue("some results", func(q api.Queue) bool { return q.Done >= n/10 })
	r.cluster.Leader().Kill()
	hold("steady")
	r.awaitQueue("two timeouts", func(q api.Queue) bool { return q.IdleWorkers+q.BusyWorkers == 1 })
	paused.signal(syscall.SIGCONT)
	paused.says("fenced, so registering again .* timed out")
	release("steady")
	for third := range uint64(3) { // each wait has its own patience
		r.awaitQueue("more results", func(q api.Queue) bool { return q.Done >= (third+1)*n/3 })
	}
	r.equal("the IDs", submit.exits(0), payloads.String())
	paused.exits(0)
	steady.exits(0)
	r.equal("the results", r.start("results --job j").exits(0), want.String())
}

func TestAWorkerThatTimesOutWhileItWaitsGetsNoTask(t *testing.T) {
	r := newFixture(t, 1)
	paused := r.start("work --job j --ttl " + shortTTL + " -- echo paused")
	r.awaitQueue("a worker", func(q api.Queue) bool { return q.IdleWorkers == 1 })
	paused.signal(syscall.SIGSTOP)
	r.awaitQueue("its timeout", func(q api.Queue) bool { return q.IdleWorkers == 0 })
	r.start("submit --job j --max-attempts 1 x").exits(0)
	r.start("work --job j --until-empty -- echo other").exits(0)
	task := r.task(0)
	r.equal("attempt and result", fmt.Sprintf("%d %s", task.Attempt, task.Result), "1 other\n")
}

func TestALateResultIsNotRecorded(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --ttl " + shortTTL + " x").exits(0)
	// A worker's other threads run on until one of them has taken the signal.
	const stopWorker = `kill -STOP $PPID; until ps -o stat= -p $PPID | grep -q T; do sleep 0.01; done; `
	late := r.start("work --job j --new-command --until-empty -- sh -c", stopWorker+`echo $$ >late; echo late`)
	testcluster.AwaitPid(t, r.dir, "late")
	other := r.start("work --job j --new-command --until-empty -- sh -c", `echo $$ >other; until [ -e go ]; do sleep 0.05; done; echo other`)
	testcluster.AwaitPid(t, r.dir, "other")
	late.signal(syscall.SIGCONT)
	late.says("fenced")
	r.write("go", "")
	other.exits(0)
	late.exits(0)
	r.equal("the result", r.start("results --job j").exits(0), "other\n")
}

func TestATaskThatKillsItsWorkersDies(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 2 --ttl " + shortTTL + " poison fine").exits(0)
	for range 3 {
		r.start("work --job j --until-empty -- sh -c", `[ $0 = fine ] || kill -9 $PPID; echo $0`, "{}")
	}
	wait := r.start("submit --job j --wait")
	wait.exits(1)
	wait.says(`task 0 \("poison"\) is dead: attempt 2 failed on member \S+ \(host \S+\): the member timed out`)
	r.equal("the results", r.start("results --job j").exits(1), "fine\n")
}

func TestPayloadsStayData(t *testing.T) {
	r := newFixture(t, 1)
	payloads := []string{"$(touch pwned); `touch pwned` *", "a,b 'c\" {} \\n", "-n", "\xff\n", ""}
	r.start("submit --job j --", payloads...).exits(0)
	r.start("work --job j --until-empty -- sh -c", `printf '%s|' "$0" $NSD_TASK $NSD_ATTEMPT $NSD_SLOT; cat`, "<{}{}>").exits(0)
	for i, p := range payloads {
		r.equal("the result", string(r.task(uint64(i)).Result), fmt.Sprintf("<%s%s>|%d|1|0|%s", p, p, i, p))
	}
}

func TestAPayloadInsideAScriptIsNotRun(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 --", "0.1", "$(echo ran)").exits(0)
	w := r.start("work --job j --until-empty -- sh -c", "echo {}")
	w.exits(0)
	w.says("task 1 failed .* inside the script of sh -c")
	r.equal("the result of a plain word", string(r.task(0).Result), "0.1\n")
	r.equal("the state of the other", r.task(1).State, api.Dead)
}

func TestFailedAttemptsSayWhy(t *testing.T) {
	r := newFixture(t, 1)
	cases := [][2]string{
		{"echo first >&2; seq 5000 >&2; printf 'last\\377' >&2; exit 7", "5000\nlast?"},
		{"exit 7", "exit status 7"},
		{"kill -SEGV $$", "killed by signal 11 (SIGSEGV)"},
		{"a\x00b", "has a NUL byte"},
		{strings.Repeat("#", api.MaxValueBytes), "too long for an argument"},
	}
	var lines strings.Builder
	for _, c := range cases {
		fmt.Fprintln(&lines, c[0])
	}
	r.write("lines", lines.String())
	r.start("submit --job j --max-attempts 1 --from lines", fmt.Sprint("head -c ", api.MaxValueBytes, " /dev/zero")).exits(0)
	r.start("work --job j --until-empty --slots 3 -- sh -c {} {} {} {} {} {} {} {} {}").exits(0)
	r.equal("the size of the largest result", len(r.task(0).Result), api.MaxValueBytes)
	for i, c := range cases {
		if task := r.task(uint64(i + 1)); task.State != api.Dead || !strings.Contains(task.Message, c[1]) || len(task.Message) > 8<<10 {
			t.Errorf("%.40q is %s: %.200s", c[0], task.State, task.Message)
		}
	}
}

func TestATimeoutFailsEvenATaskThatExitsWithZero(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 x").exits(0)
	r.start("work --job j --until-empty --task-timeout 300ms -- sh -c", `trap 'exit 0' TERM; sleep 120 & wait`).exits(0)
	results := r.start("results --job j")
	results.exits(1)
	results.says("timed out after 300ms")
}

func TestACommandThatCannotStartSpendsNothing(t *testing.T) {
	r := newFixture(t, 1)
	r.write("headless", "echo\n") // only starting it shows that it is no program
	r.write("moved", "#!/moved/python\n")
	r.start("submit --job j --max-attempts 1 a b c").exits(0)
	for _, command := range []string{"./missing", "./headless", "./moved"} {
		worker := r.start("work --job j --slots 2 -- " + command + " {}")
		worker.exits(1)
		worker.says(`\Ansd: cannot start "` + command + `": .*\n\z`)
	}
	r.start("work --job j --until-empty -- cat").exits(0)
	r.equal("the results", r.start("results --job j").exits(0), "a\nb\nc\n")
}

func TestOneCtrlCFinishesAndTwoHandBack(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 a b").exits(0)
	work := func(task string) (*process, int) {
		p := r.start("work --job j -- sh -c", `echo $$ >$0; until [ -e go-$0 ]; do sleep 0.05; done; echo $0`, "{}")
		child := testcluster.AwaitPid(t, r.dir, task)
		p.signal(syscall.SIGINT)
		p.says("finishing the running tasks")
		return p, child
	}
	once, _ := work("a")
	r.write("go-a", "")
	once.exits(0)
	r.equal("the first task", r.task(0).State, api.Done)

	twice, child := work("b")
	twice.signalUntil(syscall.SIGINT, "handing them back")
	twice.exits(0)
	testcluster.AwaitDeath(t, child)
	r.equal("the second task", r.task(1).State, api.Pending)
}

func TestACancelStopsTheCommand(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j 120 0").exits(0)
	worker := r.start("work --job j --until-empty -- sh -c", `echo $$ >$0; exec sleep $0`, "{}")
	child := testcluster.AwaitPid(t, r.dir, "120")
	r.start("queue cancel j 0").exits(0)
	testcluster.AwaitDeath(t, child)
	worker.exits(0)
	worker.says(`\Ansd: task 0 was stopped: it was canceled\n\z`)
	r.equal("the next task", r.task(1).State, api.Done)
}
