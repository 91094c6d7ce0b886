package launch

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestColumnsGPUsAndLogs(t *testing.T) {
	r := newFixture(t, 1)
	r.write("table", "program;the text\necho;{program} {}\nno-such-program;x\n")
	r.start("submit --job j --max-attempts 1 --csv table", `{"program":"echo"}`).exits(0)
	w := r.start("work --job j --gpus 7 --log-dir logs --until-empty -- env {program}", "{the text}", "{typo}", "{typo}")
	w.exits(0)
	r.equal("a row's result", string(r.task(1).Result), "{program} {} {typo} {typo}\n")
	r.equal("its log", read(filepath.Join(r.dir, "logs/0/1.1.out")), string(r.task(1).Result))
	r.equal("other JSON stays", strings.Contains(read(filepath.Join(r.dir, "logs/0/0.1.err")), "{program}"), true)
	r.equal("warnings", strings.Count(read(w.stderr), "{typo} is no column"), 1)

	r.start("submit --job j a b").exits(0)
	const meet = `touch gpu$CUDA_VISIBLE_DEVICES; until [ -e gpu3 -a -e gpu5 ]; do sleep 0.01; done`
	r.start("work --job j --gpus 3,5 --new-command --until-empty -- sh -c", meet).exits(0)
}

func TestAWorkerSaysWhatItWaitsForAndWhatIsLost(t *testing.T) {
	r := newFixture(t, 1)
	w := r.start("work --job j --slots 3 --until-empty -- sh -c {}")
	w.says(`job "j" has no tasks yet`)
	r.start("submit --job j", "sleep 600 &", "sleep 600 >/dev/null 2>&1 &", "true").exits(0)
	w.exits(0)
	w.says("task 0 left a process behind")
	r.equal("warnings", strings.Count(read(w.stderr), "left a process"), 1)
}

func TestOneBrokenWorkerKillsNoTask(t *testing.T) {
	r := newFixture(t, 1)
	r.write("params", strings.Repeat("x\n", 100))
	well := r.start("work --job j --until-empty -- sh -c", `[ -e hurry ] || sleep 0.1`)
	broken := r.start("work --job j --until-empty -- false")
	r.awaitQueue("two workers", func(q api.Queue) bool { return q.IdleWorkers == 2 })
	submit := r.start("submit --job j --max-attempts 2 --from params --wait")
	broken.says("slowing down")
	r.write("hurry", "")
	submit.exits(0)
	well.exits(0)
	broken.exits(0)

	// With no worker that is well, the tasks die at full speed.
	r.start("submit --job j --from params").exits(0)
	workers := []*process{r.start("work --job j --new-command --until-empty -- false"), r.start("work --job j --new-command --until-empty -- false")}
	for _, w := range workers {
		w.exits(0)
		r.equal("it slowed down", strings.Contains(read(w.stderr), "slowing down"), false)
	}
	r.awaitQueue("dead tasks", func(q api.Queue) bool { return q.Dead == 100 })
	r.equal("attempts", fmt.Sprint(r.task(199).Attempt), "3")
}

func TestOneBadGPUKillsNoTask(t *testing.T) {
	r := newFixture(t, 1)
	r.write("params", strings.Repeat("x\n", 30))
	r.start("submit --job j --max-attempts 2 --from params").exits(0)
	// The good GPU is busy until the bad one has failed all other tasks, and was offered one again.
	w := r.start("work --job j --gpus 0,1,1 --until-empty -- sh -c", `[ $CUDA_VISIBLE_DEVICES = 0 ] || exit 1; `+untilGo)
	w.says(`task 29 failed in attempt 1: exit status 1 \(GPU 1\)`)
	testcluster.Eventually(t, "a second claim", func() error {
		if r.task(1).Attempt+r.task(2).Attempt == 2 {
			return errors.New("there is none")
		}
		return nil
	})
	r.write("go", "")
	w.exits(0)
	r.awaitQueue("all done", func(q api.Queue) bool { return q.Done == 30 })
	r.equal("failures", strings.Count(read(w.stderr), "failed in attempt"), 29)

	// A task that fails on every GPU still gets all its attempts, and dies.
	r.start("submit --job j --max-attempts 5 --from params").exits(0)
	w = r.start("work --job j --gpus 0,1,1 --new-command --until-empty -- false")
	w.exits(0)
	r.awaitQueue("dead tasks", func(q api.Queue) bool { return q.Dead == 30 })
	r.equal("failures", strings.Count(read(w.stderr), "failed in attempt"), 150)
}
