package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestTasksOfSeveralSizes(t *testing.T) {
	r := newFixture(t, 1)
	r.write("table", "n,nsd_gpus,nsd_cpus\n"+strings.Repeat("a,1,\nb,3.0,\nc,,\nd,0,4\n", 4)+"e,9,\n")
	r.start("submit --job j --max-attempts 1 --csv table").exits(0)
	wait := r.start("submit --job j --wait")
	// mkdir fails for a GPU that another task has.
	const hold = `gpus=$(echo $CUDA_VISIBLE_DEVICES | tr , ' '); for g in $gpus; do mkdir gpu$g || exit 1; done; sleep 0.05
		for g in $gpus; do rmdir gpu$g; done; echo $(echo $gpus | wc -w) $NSD_CPUS`
	w := r.start("work --job j --gpus 4,5,6 --slots 5 --until-empty -- sh -c", hold)
	w.exits(0)
	const named = `no live worker can run task 16 \(it needs 9 GPUs and 9 slots\)`
	w.says(named)
	wait.says("no live worker can run .*task 16")
	r.equal("the results", r.start("results --job j").exits(1), strings.Repeat("1 1\n3 3\n1 1\n0 4\n", 4))
	r.equal("the status names it", strings.Contains(r.start("queue status j").exits(0), "task 16 (it needs 9 GPUs"), true)
	r.start("work --job j --gpus 0,1,2,3,4,5,6,7,8 --until-empty -- sh -c", hold).exits(0)
	wait.exits(0)
}

func TestAnEmptySweepEndsItsWorkers(t *testing.T) {
	r := newFixture(t, 1)
	early := r.start("work --job j --until-empty cat")
	r.awaitQueue("a worker", func(q api.Queue) bool { return q.IdleWorkers == 1 })
	r.write("nothing", "")
	r.start("submit --job j --from nothing --wait").exits(0)
	early.exits(0)
	r.start("submit --job k --csv nothing").exits(0)
	r.start("work --job k --until-empty cat").exits(0)
}

func TestLargeResultsAreFiles(t *testing.T) {
	r := newFixture(t, 1)
	large := strings.Repeat("\x00", api.MaxValueBytes+1)
	zeros := fmt.Sprint("head -c ", len(large), " /dev/zero")
	r.start("submit --job j --max-attempts 1", zeros, zeros+`; echo small >"$NSD_RESULT_FILE"`, `(`+zeros+`; echo) >"$NSD_RESULT_FILE"`).exits(0)
	r.start("work --job j --until-empty -- sh -c {}").exits(0)
	r.equal("the results are whole", r.start("results --job j").exits(0) == large+"\nsmall\n"+large+"\n", true)
	file := r.task(0).ResultFile
	r.equal("its name", filepath.Base(file.Path), file.SHA256)
	r.equal("the result says where", strings.Contains(string(r.task(0).Result), file.Path), true)
	files, _ := os.ReadDir(filepath.Join(r.dir, "nsd-results"))
	r.equal("the files", len(files), 2)

	r.check(os.WriteFile(file.Path, []byte("x"+large[1:]), 0o600))
	r.check(os.Remove(r.task(2).ResultFile.Path))
	results := r.start("results --job j")
	r.equal("the other result", results.exits(1), "small\n")
	results.says(`task 0 is the file .*` + file.SHA256 + `.* it has changed since\n.*task 2 .* no such file`)

	r.check(os.RemoveAll(filepath.Join(r.dir, "nsd-results")))
	r.write("nsd-results", "")
	r.start("submit --job j --max-attempts 1", zeros, `mkdir "$NSD_RESULT_FILE"`, `mkfifo "$NSD_RESULT_FILE"`).exits(0)
	r.start("work --job j --until-empty -- sh -c {}").exits(0)
	for id, want := range map[uint64]string{3: "cannot save the result", 4: "is a folder", 5: "a pipe"} {
		r.equal(r.task(id).Message, strings.Contains(r.task(id).Message, want), true)
	}
}

func TestAKilledWorkerLeavesNoPartOfAResult(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j a").exits(0)
	w := r.start("work --job j -- sh -c", "head -c 1000000 /dev/zero; "+untilGo)
	filesAre := func(size int) func(api.Queue) bool {
		return func(api.Queue) bool {
			paths, _ := filepath.Glob(filepath.Join(r.dir, "nsd-results", "*"))
			return len(paths) == min(size, 1) && (size == 0 || len(read(paths[0])) == size)
		}
	}
	r.awaitQueue("its file", filesAre(1000000))
	w.kill()
	r.awaitQueue("no file", filesAre(0))
}

func TestFieldsOfAResultFileBecomeColumns(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j", `{"loss": 0.50, "state": "x"}`).exits(0)
	w := r.start("work --job j --until-empty -- sh -c", `echo a log ${#}; cat >"$NSD_RESULT_FILE"`, "{#}")
	w.exits(0)
	w.says(`{#} does not mean what it does in GNU parallel.*\n\[task 0\] a log 0\n`)
	header, row, _ := strings.Cut(r.start("results --job j --csv").exits(0), "\n")
	r.equal(header, strings.HasSuffix(header, ",message,loss,result_state"), true)
	r.equal(row, strings.HasSuffix(row, ",,0.50,x\n"), true)
}

func TestResultsOfTwoCommandsAreNotMixed(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 a").exits(0)
	r.start("work --job j --until-empty -- false").exits(0) // it made no result
	r.start("queue retry j").exits(0)
	late := r.start("work --job j --until-empty -- sh -c", "echo $$ >late; "+untilGo)
	r.awaitQueue("its task", func(q api.Queue) bool { return q.Running == 1 })
	r.start("submit --job j b").exits(0)
	first := r.start("work --job j --until-empty -- echo one {}")
	r.awaitQueue("a result", func(q api.Queue) bool { return q.Done == 1 })
	r.write("go", "")
	late.exits(1)
	late.says("so far: echo one {}")
	first.exits(0)

	r.start("submit --job j c").exits(0)
	refused := r.start("work --job j --until-empty -- echo", "two words")
	refused.exits(1)
	refused.says(`--new-command.*\n.*so far: echo one {}\n.*this: +echo "two words"`)
	r.start("work --job j --until-empty --new-command -- echo two").exits(0)
	r.equal("the results", r.start("results --job j").exits(0), "one a\none b\ntwo\n")
	r.start("work --job j --until-empty -- echo two").exits(0)
	r.start("queue clean j").exits(0)
	r.start("submit --job j d").exits(0)
	r.start("work --job j --until-empty -- echo three").exits(0)
}
