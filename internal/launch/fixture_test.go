package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// shortTTL is for the tests that wait for a timeout. A loaded machine can stall a
// healthy process for a second.
const shortTTL = "2s"

// A fixture is a cluster, and a folder in which nsd's commands run against it.
type fixture struct {
	*testing.T
	cluster *testcluster.Cluster
	client  *client.Client
	dir     string
	addr    string // given to each command
}

func newFixture(t *testing.T, servers int) *fixture {
	t.Parallel()
	cluster := testcluster.Start(t, servers)
	return &fixture{t, cluster, cluster.Client(), t.TempDir(), strings.Join(cluster.Addrs(), ",")}
}

// A process is one nsd command.
type process struct {
	fixture        *fixture
	cmd            *exec.Cmd
	stdout, stderr string // paths
	exited         chan struct{}
}

// start takes nsd's arguments as words, and then those that hold spaces.
func (r *fixture) start(words string, more ...string) *process {
	r.Helper()
	return r.startWith(func(*exec.Cmd) {}, words, more...)
}

// startWith lets the test change the command first.
func (r *fixture) startWith(change func(*exec.Cmd), words string, more ...string) *process {
	r.Helper()
	logs := r.TempDir()
	p := &process{
		fixture: r, cmd: testcluster.Command(r, append(strings.Fields(words), more...)...),
		stdout: filepath.Join(logs, "stdout"), stderr: filepath.Join(logs, "stderr"), exited: make(chan struct{}),
	}
	stdout, stderr := r.create(p.stdout), r.create(p.stderr)
	defer stdout.Close()
	defer stderr.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = r.dir, stdout, stderr
	p.cmd.Env = append(p.cmd.Env, "NSD_ADDR="+r.addr, "NSD_TIMEOUT=30s", "NSD="+p.cmd.Path, "TMPDIR="+r.dir)
	change(p.cmd)
	r.check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the state tells all
		close(p.exited)
	}()
	r.Cleanup(func() {
		p.kill()
		if r.Failed() {
			r.Logf("nsd %s: %v\n%.3000s\n%.3000s", words, p.cmd.ProcessState, read(p.stdout), read(p.stderr))
		}
	})
	return p
}

func (r *fixture) create(path string) *os.File {
	f, err := os.Create(path)
	r.check(err)
	return f
}

func (r *fixture) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *fixture) write(name, text string) {
	r.Helper()
	r.check(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o700))
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// job returns the job j, which is the one that most tests use.
func (r *fixture) job() api.Job {
	r.Helper()
	job, err := r.client.JobByName(r.Context(), "j")
	r.check(err)
	return job
}

func (r *fixture) equal(what string, got, want any) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %.2000q; want %.2000q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (p *process) signal(sig syscall.Signal) { p.fixture.check(p.cmd.Process.Signal(sig)) }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}

// exits waits for the exit code, and returns standard output.
func (p *process) exits(code int) string {
	p.fixture.Helper()
	select {
	case <-p.exited:
	case <-time.After(testcluster.Patience):
		p.fixture.Fatalf("%v is still running", p.cmd.Args[1:])
	}
	p.fixture.equal(fmt.Sprint("the exit code of ", p.cmd.Args[1:]), p.cmd.ProcessState.ExitCode(), code)
	return read(p.stdout)
}

// prints waits for a pattern on standard output, and returns its last group.
func (p *process) prints(pattern string) string {
	p.fixture.Helper()
	return p.await(p.stdout, pattern)
}

// says waits for a pattern on standard error.
func (p *process) says(pattern string) {
	p.fixture.Helper()
	p.await(p.stderr, pattern)
}

func (p *process) await(path, pattern string) string {
	p.fixture.Helper()
	re := regexp.MustCompile("(?m)" + pattern)
	var match []string
	testcluster.Eventually(p.fixture, "the output "+pattern, func() error {
		ended := proc.Closed(p.exited)
		if match = re.FindStringSubmatch(read(path)); match != nil {
			return nil
		}
		if ended {
			p.fixture.Fatalf("%v exited without the output %s", p.cmd.Args[1:], pattern)
		}
		return fmt.Errorf("%v has not printed it", p.cmd.Args[1:])
	})
	return match[len(match)-1]
}
