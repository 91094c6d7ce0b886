package private

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/settings"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const isolatedVariable = "PRIVATE_TEST_ISOLATED"

// TestMain moves to a network of its own, where no test can meet a developer's cluster
// at the default address, or listen on a real network.
func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		runVictim(dir)
		return
	}
	if os.Getenv(isolatedVariable) != "" {
		m.Run()
		return
	}
	if out, err := exec.Command("unshare", isolation("true")...).CombinedOutput(); err != nil {
		fmt.Printf("skipping the tests, which need a network namespace: %v: %s\n", err, out)
		return
	}
	// Most tests wait for a server to count as dead, and so can all run at once.
	args := append([]string{os.Args[0], "-test.parallel=64"}, os.Args[1:]...)
	unshare, _ := exec.LookPath("unshare")
	env := append(os.Environ(), isolatedVariable+"="+fmt.Sprint(os.Geteuid()), "XDG_CONFIG_HOME=/nonexistent")
	panic(syscall.Exec(unshare, append([]string{unshare}, isolation(args...)...), env))
}

// isolation returns the arguments with which unshare runs a command in a new network.
func isolation(command ...string) []string {
	args := []string{"--net", "sh", "-c", `PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"`, "sh"}
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	return append(args, command...)
}

// A fixture is a working folder, and a state folder in it that does not exist yet.
type fixture struct {
	*testing.T
	work, dir string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	work := t.TempDir()
	return &fixture{t, work, filepath.Join(work, "my state")}
}

func (f *fixture) target() Target {
	return Target{Settings: settings.Settings{StateDir: f.dir, Timeout: testcluster.Patience}}
}

type process struct {
	*fixture
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// nsd starts a command on the state folder. The words of line come before the other arguments.
func (f *fixture) nsd(line string, args ...string) *process {
	return f.start(testcluster.Command(f, append(strings.Fields(line), args...)...))
}

// elsewhere is nsd on a machine that shares the folder and no network.
func (f *fixture) elsewhere(line string) *process {
	return f.start(testcluster.CommandOf("unshare", isolation(append([]string{testcluster.Binary(f)}, strings.Fields(line)...)...)...))
}

func (f *fixture) start(cmd *exec.Cmd, env ...string) *process {
	p := &process{fixture: f, cmd: cmd, done: make(chan struct{})}
	cmd.Env = append(append(cmd.Env, "NSD_STATE_DIR="+f.dir, "NSD="+testcluster.Binary(f)), env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = f.work, &p.stdout, &p.stderr, time.Second
	f.must(cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the state tells all
	}()
	f.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-p.done
	})
	return p
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (p *process) signal(sig syscall.Signal) { p.must(p.cmd.Process.Signal(sig)) }

func (p *process) wait() {
	p.Helper()
	select {
	case <-p.done:
	case <-time.After(2 * testcluster.Patience):
		p.Fatalf("%q does not end; it printed:\n%s", p.cmd.Args, &p.stderr)
	}
}

// exits returns the standard output.
func (p *process) exits(code int) string {
	p.Helper()
	if p.wait(); p.cmd.ProcessState.ExitCode() != code {
		p.Fatalf("%q ended with %v, want %d; it printed:\n%s", p.cmd.Args, p.cmd.ProcessState, code, &p.stderr)
	}
	return p.stdout.String()
}

func (p *process) prints(want string) {
	p.Helper()
	if got := p.exits(0); got != want {
		p.Errorf("%q printed %q, want %q", p.cmd.Args, got, want)
	}
}

func (p *process) fails(code int, text string) {
	p.Helper()
	if p.exits(code); !strings.Contains(p.stderr.String(), text) {
		p.Errorf("%q printed %q, want %q", p.cmd.Args, &p.stderr, text)
	}
}

func (f *fixture) awaitFile(name string) {
	f.Helper()
	testcluster.Eventually(f, name, func() error {
		_, err := os.Stat(filepath.Join(f.work, name))
		return err
	})
}

func (f *fixture) touch(name string) { f.must(os.WriteFile(filepath.Join(f.work, name), nil, 0o600)) }

// holdTask notes its start in a file named after it, and runs until the file "go" exists.
const holdTask = `echo >>started-$0; until [ -e go ]; do sleep 0.1; done; "$NSD" tag assign $0`

// worker returns once it runs the task of that name.
func (f *fixture) worker(task string) *process {
	p := f.nsd("work --job sweep --until-empty -- sh -c", holdTask, "{}")
	f.awaitFile("started-" + task)
	return p
}

// files returns the contents of each file in the state folder.
func (f *fixture) files() map[string]string {
	all := map[string]string{}
	f.must(filepath.WalkDir(f.dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		all[path] = string(data)
		return err
	}))
	return all
}

func (f *fixture) isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}
