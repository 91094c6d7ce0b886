package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func newPythonFixture(t *testing.T) *fixture {
	r := newFixture(t, 1)
	r.write("heavy.py", read("testdata/heavy.py"))
	r.write("observe.py", read("testdata/observe.py"))
	r.write("train.py", `import os, signal, sys, time
warm = "heavy" in sys.modules
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"got USR1\n"))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print("gen {NSD_GENERATION} rank {RANK}".format(**os.environ), "warm" if warm else "cold", "pid", os.getpid())
while not os.path.exists("go"):
    time.sleep(0.02)
`)
	return r
}

// interpreter waits for the nth process, from 1, that imports heavy under a launcher of one rank.
func (p *process) interpreter(n int) int {
	host, _ := os.Hostname()
	file := filepath.Join(p.fixture.dir, fmt.Sprintf("imports-%s-%d-0", host, p.cmd.Process.Pid))
	pid, _ := strconv.Atoi(p.await(file, fmt.Sprintf(`\A(?:\d+\n){%d}(\d+)\n`, n-1)))
	return pid
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func TestAScriptSeesNoDifferenceWhenWarm(t *testing.T) {
	for name, c := range map[string]struct{ flags, command string }{
		"a file":   {"", "observe.py -I --preload"},
		"a module": {"--prefix --stall-timeout 10m --framework jax", "-Wd -um observe a"},
		"a string": {"--log-dir logs", "-c exec(open('observe.py').read())"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPythonFixture(t)
			r.write("input", "one\ntwo\n")
			r.check(os.Mkdir(filepath.Join(r.dir, "site"), 0o700))
			r.write("site/sitecustomize.py", "")
			observe := func(preload string) (output []string) {
				p := r.startWith(func(cmd *exec.Cmd) {
					input, err := os.Open(filepath.Join(r.dir, "input"))
					r.check(err)
					t.Cleanup(func() { input.Close() })
					if cmd.Stdin = input; c.flags == "" {
						cmd.Env = append(cmd.Env, "PYTHONPATH=site", "RANK=9")
					}
				}, "run --job j --nodes 1 --procs-per-node 2 --master-port 2345 "+c.flags+preload+" -- python3 "+c.command)
				p.exits(0)
				p.says("ValueError: the first generation fails")
				p.prints(`2 0 input \('one\\ntwo\\n',\)`)
				ofOneRun := regexp.MustCompile(`(?m)^.*\d+\.0;tcp.*\n`) // the job's ID, for JAX
				return sortedLines(ofOneRun.ReplaceAllString(read(p.stdout), "") + read(p.stderr))
			}
			cold, warm := observe(""), observe(" --preload heavy")
			for i := range min(len(cold), len(warm)) {
				r.equal("a line", warm[i], cold[i])
			}
			r.equal("the number of lines", len(warm), len(cold))
			r.equal("the warm starts", strings.Join(sortedLines(read(filepath.Join(r.dir, "warm"))), ""), "1 0\n1 1\n2 0\n2 1\n")
			if strings.Contains(c.flags, "logs") {
				r.equal("the log", read(filepath.Join(r.dir, "logs/1/2/1.err")), "heavy is imported\n")
				r.equal("the output's log", strings.Contains(read(filepath.Join(r.dir, "logs/1/2/1.out")), "2 1 arguments"), true)
			}
		})
	}
}

func TestASpareStepsInWarmAndSignalsReachOnlyRanks(t *testing.T) {
	r := newPythonFixture(t)
	const run = "run --job j --nodes 1 --preload heavy -- python3 train.py"
	first := r.start(run)
	first.prints("gen 1 rank 0 warm")
	spare := r.start(run)
	waiting := spare.interpreter(1)
	spare.says("spare")

	next := first.interpreter(2)
	first.kill()
	testcluster.AwaitDeath(t, next)
	spare.prints(fmt.Sprint("gen 2 rank 0 warm pid ", waiting))

	next = spare.interpreter(2)
	spare.signal(syscall.SIGUSR1)
	spare.prints("got USR1")
	r.check(syscall.Kill(waiting, syscall.SIGTERM))
	spare.says("restart 2 of 3: rank 0 on .*: exit status 7")
	spare.prints(fmt.Sprint("gen 3 rank 0 warm pid ", next))

	last := spare.interpreter(3)
	r.succeed(3, 2, spare)
	testcluster.AwaitDeath(t, last)
	r.equal("a word of SIGKILL", strings.Contains(read(spare.stderr), "SIGKILL"), false)
}

func TestADeadInterpreterIsReplacedByAColdStart(t *testing.T) {
	r := newPythonFixture(t)
	p := r.start("run --job j --nodes 1 --preload heavy -- python3 train.py")
	next := p.interpreter(2)
	r.check(syscall.Kill(next, syscall.SIGKILL))
	testcluster.AwaitDeath(t, next)
	r.check(syscall.Kill(childOf(p), syscall.SIGKILL))
	cold, _ := strconv.Atoi(p.prints(`gen 2 rank 0 cold pid (\d+)\n`))
	p.says("rank 0 starts cold, as its waiting interpreter has ended: killed by signal 9")

	next = p.interpreter(3)
	r.check(syscall.Kill(cold, syscall.SIGKILL))
	p.prints(fmt.Sprint("gen 3 rank 0 warm pid ", next))
	r.succeed(3, 2, p)
}

func TestWhatCannotBePreloadedIsRefusedBeforeTheScriptRuns(t *testing.T) {
	r := newPythonFixture(t)
	r.write("ranked.py", "import os\nfirst = 'RANK' not in os.environ")
	r.write("outer.py", "import ranked")
	r.write("port.py", "import os\nos.getenvb(b'MASTER_PORT')")
	r.write("copier.py", "import os\nsaved = dict(os.environ)")
	r.write("quitter.py", "raise SystemExit(0)")
	refusals := map[string]string{
		"heavy,outer -- python3": "outer is refused: ranked reads RANK",
		"port -- python3":        "port is refused: port reads MASTER_PORT",
		"copier -- python3":      "copier is refused: it keeps a copy of the environment",
		"troch -- python3":       "cannot import troch: ModuleNotFoundError",
		"quitter -- python3":     "cannot import quitter: SystemExit",
		"heavy -- python3 -uI":   "not with -E, -I or -S",
	}
	if runtime.GOOS == "linux" {
		r.write("cuda.c", "int cuDeviceGetCount(int *n) { return 0; }")
		r.check(exec.Command("cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", r.dir+"/libcuda.so.1", r.dir+"/cuda.c").Run())
		r.write("eager.py", "import ctypes\nctypes.CDLL('./libcuda.so.1')")
		refusals["eager -- python3"] = "eager is refused: it starts CUDA"
	}
	for words, want := range refusals {
		p := r.start("run --job j --nodes 1 --preload " + words + " train.py")
		r.equal("the output", p.exits(1), "")
		p.says(want)
	}
	for _, words := range []string{"heavy -- ./train.py", "heavy.py/ -- python3", "heavy --framework mpi -- python3"} {
		p := r.start("run --job j --nodes 1 --preload " + words)
		p.exits(2)
		p.says("--preload")
	}
}

func TestAScriptIsStoppedIfItSetsAVariableTooLate(t *testing.T) {
	r := newPythonFixture(t)
	r.write("tuned.py", "import os\nos.environ.get('LEVEL')\ndef tune(): pass")
	r.write("lister.py", "import os\nos.environ.get('LEVEL')\nos.environ.copy()")
	r.write("settings.py", "import os\nos.environ['LEVEL'] = '2'")
	r.write("model.py", "from tuned import tune")
	for i, c := range []struct{ module, script, late string }{
		{"tuned", "os.environ.update(OTHER='1', LEVEL='2'); import tuned", "LEVEL"},
		{"tuned", "os.environ.setdefault('MKL_NUM_THREADS', '3'); import tuned", "MKL_NUM_THREADS"},
		{"tuned", "del os.environ['OMP_PLACES']; import tuned", "OMP_PLACES"},
		{"tuned", "import settings, tuned", "LEVEL"},
		{"lister", "import settings, lister", "LEVEL"},
		// These come as late in a cold start, or change nothing.
		{"tuned", "import tuned, settings", ""},
		{"tuned", "import model; os.environ['MKL_NUM_THREADS'] = '3'", ""},
		{"tuned", "os.environ['OMP_PLACES'] = 'cores'; import tuned", ""},
	} {
		r.write("train.py", "import os\n"+c.script)
		p := r.startWith(func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "OMP_PLACES=cores") },
			fmt.Sprintf("run --job j%d --nodes 1 --max-restarts 0 --preload %s -- python3 train.py", i, c.module))
		if c.late == "" {
			p.exits(0)
			continue
		}
		p.exits(1)
		p.says("the script sets " + c.late + " too late")
	}
}
