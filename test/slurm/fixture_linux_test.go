package slurm

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
	"github.com/nsd/nsd/internal/testkit/testslurm"
)

// tools holds conda-forge's programs, as .ci/run installs them.
var tools = cmp.Or(os.Getenv("NSD_CI_TOOLS"), os.Getenv("HOME")+"/.cache/nsd-ci")

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // as these tests mostly wait for Slurm
	m.Run()
}

// A fixture is a cluster of its own, and a user on its login machine.
type fixture struct {
	*testing.T
	cluster *testslurm.Cluster
	env     string // shell commands that come before each of the user's
}

func newFixture(t *testing.T, proctrack string) *fixture {
	t.Helper()
	if testing.Short() {
		t.Skip("Slurm is not run with -short")
	}
	if err := testslurm.Check(); err != nil {
		skip(t, err)
	}
	t.Parallel()
	c, err := testslurm.Start(testslurm.Config{Dir: t.TempDir(), Binary: testcluster.Binary(t), Tools: tools, Proctrack: proctrack})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t, c, "export NSD_TIMEOUT=1m; "}
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := c.Run(testslurm.Login, testslurm.User, "squeue -t all; sinfo; tail -n 40 slurm-*.out")
			t.Logf("%s\n%s", state, c.Logs())
		}
		c.Close()
	})
	return f
}

// underBothProctracks runs a test for each way in which Slurm finds the processes to signal.
func underBothProctracks(t *testing.T, test func(*fixture)) {
	t.Parallel()
	for _, proctrack := range []string{"linuxproc", "pgid"} {
		t.Run(proctrack, func(t *testing.T) { test(newFixture(t, proctrack)) })
	}
}

func skip(t *testing.T, why error) {
	t.Helper()
	if os.Getenv("NSD_SLURM") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func runsAll() bool { return os.Getenv("NSD_SLURM") == "all" }

func slow(t *testing.T) {
	t.Helper()
	if !runsAll() {
		t.Skip("this runs with NSD_SLURM=all")
	}
}

// use puts the folder of one of the tools on the user's PATH.
func (f *fixture) use(program string) {
	f.Helper()
	path, err := exec.LookPath(filepath.Join(tools, program))
	if err != nil {
		skip(f.T, fmt.Errorf("%w; .ci/run installs it", err))
	}
	f.env += "PATH=" + filepath.Dir(path) + ":$PATH; "
}

// useMPICH builds the MPI program of the tests.
func (f *fixture) useMPICH(program string) {
	f.use("mpich/bin/mpicc")
	f.env += "export MPICH_CC=cc MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=eth0; "
	f.copy("../mpi/testdata/ranks.c")
	f.sh("mpicc -o " + program + " ranks.c -Wl,-rpath," + tools + "/mpich/lib")
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what, got, want string) {
	f.Helper()
	if got != want {
		f.Fatalf("%s: got %.2000q; want %.2000q", what, got, want)
	}
}

func (f *fixture) has(what, text, part string) {
	f.Helper()
	if !strings.Contains(text, part) {
		f.Fatalf("%s lacks %q: %.2000q", what, part, text)
	}
}

// sh runs a script that must succeed on the login machine, and returns what it prints.
func (f *fixture) sh(script string) string {
	f.Helper()
	out, err := f.cluster.Run(testslurm.Login, testslurm.User, f.env+script)
	f.check(err)
	return out
}

func (f *fixture) write(name, text string) {
	f.Helper()
	syscall.ForkLock.RLock() // a child that inherits the open file would keep it from being run
	defer syscall.ForkLock.RUnlock()
	f.check(os.WriteFile(f.cluster.Path(name), []byte(text), 0o755))
}

func (f *fixture) copy(path string) {
	f.Helper()
	text, err := os.ReadFile(path)
	f.check(err)
	f.write(filepath.Base(path), string(text))
}

func (f *fixture) read(name string) string {
	text, _ := os.ReadFile(f.cluster.Path(name))
	return string(text)
}

// await is patient, as Slurm takes its time, and polls slowly, as a check may start processes.
func (f *fixture) await(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(3 * testcluster.Patience); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("waited in vain for %s", what)
		}
	}
}

func (f *fixture) awaitLines(name string, n int) {
	f.Helper()
	f.await(fmt.Sprint(n, " lines in ", name), func() bool { return strings.Count(f.read(name), "\n") >= n })
}

// leavesNothing waits until the nodes have no process and no file of the user's, but for PyTorch's own.
func (f *fixture) leavesNothing(nodes ...string) {
	f.Helper()
	const find = "find /proc /tmp /dev/shm -maxdepth 1 -user user ! -name 'torchinductor*' ! -name '__KMP_*' 2>/dev/null || true"
	for _, node := range nodes {
		testcluster.Eventually(f, "the user's processes and files to go from "+node, func() error {
			left, err := f.cluster.Run(node, "root", find)
			if left != "" {
				return fmt.Errorf("%q are left", left)
			}
			return err
		})
	}
}

// example returns a batch script of the manual.
func (f *fixture) example(name string) string {
	f.Helper()
	script, err := os.ReadFile("../../examples/" + name)
	f.check(err)
	return string(script)
}

// A job has been submitted.
type job struct {
	*fixture
	id string
}

// submit takes options for sbatch, and a script that may lack its first line.
func (f *fixture) submit(options, script string) job {
	f.Helper()
	if !strings.HasPrefix(script, "#!") {
		script = "#!/bin/sh\n" + script
	}
	f.write("job.sh", script+"\n")
	return job{f, f.sh("sbatch --parsable " + options + " job.sh")}
}

func (j job) output() string { return j.read("slurm-" + j.id + ".out") }

// printed returns the lines of the output that are not nsd's or Slurm's, sorted.
func (j job) printed() string {
	return sorted(regexp.MustCompile(`(?m)^(nsd|slurmstepd\S*): .*\n`).ReplaceAllString(j.output(), ""))
}

func sorted(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// ends waits for the job's end, which must be in this state.
func (j job) ends(state string) job {
	j.Helper()
	var got string
	j.await("the end of job "+j.id, func() bool {
		got = j.sh("squeue -h -t all -o %T -j " + j.id + " | sort -u")
		return !regexp.MustCompile(`PENDING|RUNNING|COMPLETING|SUSPENDED`).MatchString(got)
	})
	j.equal("the state of job "+j.id, got, state)
	return j
}
