package launch

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func (r *fixture) pipe() (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	r.check(err)
	r.Cleanup(func() { reader.Close(); writer.Close() })
	return reader, writer
}

// fullPipe returns a pipe in which the next write blocks.
func (r *fixture) fullPipe() *os.File {
	_, writer := r.pipe()
	raw, err := writer.SyscallConn()
	r.check(err)
	r.check(raw.Control(func(fd uintptr) {
		for err := error(nil); err == nil; {
			_, err = syscall.Write(int(fd), make([]byte, 512))
		}
	}))
	return writer
}

func stdoutTo(f *os.File) func(*exec.Cmd) { return func(c *exec.Cmd) { c.Stdout = f } }
func stderrTo(f *os.File) func(*exec.Cmd) { return func(c *exec.Cmd) { c.Stderr = f } }

func TestABlockedLauncherRestartsAndStops(t *testing.T) {
	r := newFixture(t, 1)
	p := r.startWith(stderrTo(r.fullPipe()), "run --job j --nodes 1 -- sh -c",
		`trap 'seq 99999 >&2; echo saved; exit' TERM; `+announce+`[ $NSD_GENERATION = 2 ] || { seq 999 >&2; exit 1; }; yes >&2`)
	formed(2, 1, p)
	p.signal(syscall.SIGTERM)
	p.exits(1)
	p.prints("^saved")
}

func TestABlockedWorkerFinishesTasksAndStops(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1", "seq 999 >&2; exit 1", "yes >&2", "seq 999 >&2").exits(0)
	p := r.startWith(stderrTo(r.fullPipe()), "work --job j --task-timeout 1s -- sh -c {}")
	r.awaitQueue("all three", func(q api.Queue) bool { return q.Done+q.Dead == 3 })
	p.signal(syscall.SIGTERM)
	p.exits(1) // its output was lost
}

func TestNotesAloneHoldUpNoExit(t *testing.T) {
	r := newFixture(t, 1)
	r.startWith(stderrTo(r.fullPipe()), "run --job j --nodes 1 true").exits(0)
}

func TestALateReaderGetsEverything(t *testing.T) {
	r := newFixture(t, 1)
	reader, writer := r.pipe()
	// This is more than the pipe holds, and less than would block the child.
	p := r.startWith(stdoutTo(writer), "run --job j --nodes 1 --prefix -- seq 7000")
	writer.Close()
	p.says("generation 1")
	testcluster.Eventually(t, "the job's end", func() error {
		if state := r.job().State; state != api.Finished {
			return fmt.Errorf("it is %s", state)
		}
		return nil
	})
	text, err := io.ReadAll(reader)
	r.check(err)
	r.equal("the lines", strings.Count(string(text), "\n"), 7000)
	p.exits(0)
}

func TestALauncherStopsWhenItsReaderHasGone(t *testing.T) {
	r := newFixture(t, 1)
	reader, writer := r.pipe()
	reader.Close()
	p := r.startWith(stdoutTo(writer), "run --job j --nodes 1 --prefix -- sh -c", `trap 'echo saved >&2; exit' TERM; `+trainer)
	p.exits(1)
	p.says(`(?s)saved.*stopped, as nobody reads the output: .*broken pipe`)

	r.start("submit --job sweep x").exits(0)
	r.startWith(stderrTo(writer), "work --job sweep -- sh -c", "echo unread >&2; cat").exits(1)
	r.equal("the result", r.start("results --job sweep").exits(0), "x\n")
}

func TestAFullDiskIsReportedAndStopsNoChild(t *testing.T) {
	r := newFixture(t, 1)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	p := r.startWith(stdoutTo(full), "run --job j --nodes 1 --prefix -- sh -c", trainer)
	p.says("output is being lost: .*no space left")
	r.write("go", "")
	p.exits(1)
	r.equal("the state", r.job().State, api.Finished)

	r.start("submit --job sweep x").exits(0)
	r.startWith(stderrTo(full), "work --job sweep --until-empty -- sh -c", "echo lost >&2; cat").exits(1)
	r.equal("the result", r.start("results --job sweep").exits(0), "x\n")
}

func TestLogsHoldEachRankOfEachGeneration(t *testing.T) {
	r := newFixture(t, 1)
	p := r.start("run --job j --nodes 1 --procs-per-node 2 --prefix --log-dir logs -- sh -c",
		`echo out $NSD_GENERATION $RANK; printf "err $NSD_GENERATION $RANK" >&2; [ $NSD_GENERATION$RANK != 11 ]`)
	r.hasLines(strings.ReplaceAll(p.exits(0), " ", "_"), "", "[rank_1]_out_1_1 [rank_0]_out_2_0")
	for name, want := range map[string]string{"1/1.out": "out 1 1\n", "1/1.err": "err 1 1", "2/0.out": "out 2 0\n", "2/1.err": "err 2 1"} {
		r.equal(name, read(filepath.Join(r.dir, "logs/0", name)), want)
	}
	bad := r.start("run --job j --nodes 1 --log-dir logs/0/1/1.out/below true")
	bad.exits(1)
	bad.says("cannot create the log folder")
}

func TestAChildSeesATerminalUnlessItsOutputIsRead(t *testing.T) {
	r := newFixture(t, 1)
	for flags, want := range map[string]string{
		"": "terminal 1\r\nterminal 2\r\n33 111\r\n", "--prefix": "", "--log-dir logs": "", "--stall-timeout 1h": "",
	} {
		ours, theirs, err := pty.Open()
		r.check(err)
		r.check(pty.Setsize(ours, &pty.Winsize{Rows: 33, Cols: 111}))
		p := r.startWith(func(c *exec.Cmd) { c.Stdout, c.Stderr = theirs, theirs }, "run --job j --nodes 1 "+flags+" -- sh -c",
			`for fd in 1 2; do [ ! -t $fd ] || echo terminal $fd >&2; done; [ ! -t 2 ] || stty size <&2 >&2`)
		theirs.Close()
		shown, _ := io.ReadAll(ours) // a terminal ends in an error
		ours.Close()
		p.exits(0)
		_, afterNote, _ := strings.Cut(string(shown), "\n")
		r.equal("the screen with "+flags, afterNote, want)
	}
}

func TestEveryGenerationReadsTheSameInput(t *testing.T) {
	r := newFixture(t, 1)
	r.write("input", "skipped\ndata\n")
	file, err := os.Open(filepath.Join(r.dir, "input"))
	r.check(err)
	defer file.Close()
	_, err = file.Seek(int64(len("skipped\n")), io.SeekStart)
	r.check(err)
	run := func(stdin io.Reader) *process {
		return r.startWith(func(c *exec.Cmd) { c.Stdin = stdin }, "run --job j --nodes 1 -- sh -c", `cat; [ $NSD_GENERATION = 2 ]`)
	}
	r.equal("the output", run(file).exits(0), "data\ndata\n")
}

func TestAPipeThatWasReadFailsARestart(t *testing.T) {
	const waitToRead = `echo ready; read -r line`
	for name, c := range map[string]struct {
		early, late string // what is written before the start, and while generation 1 runs
		open        bool   // the writer stays
		first       string // what generation 1 does before it fails
		code        int
	}{
		"to its end":        {early: "a\n", first: "cat", code: 1},
		"in part":           {early: "a\nb\n", first: "read -r line", code: 1},
		"as it is written":  {late: "a\n", open: true, first: waitToRead, code: 1},
		"not at all":        {early: "a\n", first: "true"},
		"empty":             {first: "cat"},
		"idle, as from ssh": {open: true, first: "true"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, 1)
			if c.late != "" && runtime.GOOS != "linux" {
				t.Skip("only Linux tells of reads")
			}
			reader, writer := r.pipe()
			if fmt.Fprint(writer, c.early); !c.open {
				writer.Close()
			}
			p := r.startWith(func(cmd *exec.Cmd) { cmd.Stdin = reader }, "run --job j --nodes 1 -- sh -c",
				`[ $NSD_GENERATION = 2 ] || { `+c.first+`; exit 1; }`)
			if c.late != "" {
				p.prints("ready")
				fmt.Fprint(writer, c.late)
			}
			if p.exits(c.code); c.code != 0 {
				p.says("failed: .*standard input is a pipe that an earlier generation has read from")
			}
		})
	}
}

func TestAPromptAndAProgressBarShowUnderAPrefix(t *testing.T) {
	r := newFixture(t, 1)
	const script = `printf 'Name? '; printf '\r50%%' >&2; ` + untilGo
	p := r.start("run --job j --nodes 1 --prefix -- sh -c", script)
	p.prints(`^\[rank 0\] Name\? \z`)
	p.says(`\[rank 0\] 50%\z`)
	r.start("submit --job sweep x").exits(0)
	r.start("work --job sweep -- sh -c", script).says(`\[task 0\] 50%\z`)
	r.write("go", "")
	r.equal("the output", p.exits(0), "[rank 0] Name? \n")
}

func TestALogThatCannotBeWrittenIsNoSuccess(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	for name, c := range map[string]struct{ command, log string }{
		"a rank's output": {"run --job j --nodes 1", "1/0.out"},
		"a rank's errors": {"run --job j --nodes 1", "1/0.err"},
		"a folder":        {"run --job j --nodes 1", "1"},
		"mpiexec":         {"mpiexec -n 1", "1/0.out"},
		"a task":          {"work --job j --until-empty", "0.1.out"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, 1)
			log := filepath.Join(r.dir, "logs/0", c.log)
			r.check(cmp.Or(os.MkdirAll(filepath.Dir(log), 0o700), os.Symlink("/dev/full", log)))
			if strings.HasPrefix(c.command, "work") {
				r.start("submit --job j x").exits(0)
			}
			p := r.start(c.command+" --log-dir logs -- sh -c", "echo out; echo err >&2")
			p.exits(1)
			p.says("output was lost")
		})
	}
}

func TestAFilterThatOutlivesItsRankLosesNothingToASlowReader(t *testing.T) {
	r := newFixture(t, 1)
	reader, writer := r.pipe()
	p := r.startWith(stdoutTo(writer), "run --job j --nodes 1 --log-dir logs -- sh -c", `head -c 1000000 /dev/zero &`)
	writer.Close()
	p.says("generation 1")
	r.start("job wait j").exits(0)
	text, err := io.ReadAll(reader)
	r.check(err)
	r.equal("the bytes", len(text), 1000000)
	p.exits(0)
}
