package hosts

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// rsh plays ssh on this machine: it has a login script that prints, another folder and no
// environment. A host's name picks what is wrong with it. HOME is the host's name.
const rsh = `#!/bin/sh
echo "$*" >>rsh.log
echo $$ >>pids
host=$1 command=$2
case $host in
down) echo "connect to host down: No route to host" >&2; exit 255 ;;
hung) exec sleep 600 ;;
empty) command=/nowhere/nsd ;;
older) command="echo nsd-launcher v0.0.1" ;;
deaf) exec </dev/null ;;
chatty) printf 'Welcome!' ;;
gpu) own="ROCR_VISIBLE_DEVICES=2,3 SLURM_JOB_ID=7" ;;
busy*) mkdir "refused-$host" 2>/dev/null && exit 255 ;;
far) command="$command | sh -c 'echo \$\$ >\"\$0\"; exec cat' \"\$TMPDIR/../../cable\"" ;;
esac
mkdir -p "tmp/$host"
exec env -i $own HOME="$host" TMPDIR="$PWD/tmp/$host" /bin/sh -c "cd /; exec $command"
`

func TestMain(m *testing.M) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // or else, under nohup, commands would ignore it too
	_ = flag.Set("test.parallel", "8")                     // as these tests mostly wait
	m.Run()
}

// A fixture is a folder in which commands run.
type fixture struct {
	*testing.T
	dir string
	env []string
}

func newFixture(t *testing.T, env ...string) *fixture {
	f := &fixture{t, filepath.Join(t.TempDir(), `it's "$HOME"`), append([]string{"NSD_TIMEOUT=1m"}, env...)}
	f.check(os.MkdirAll(filepath.Join(f.dir, "tmp"), 0o700))
	f.write("rsh", rsh)
	return f
}

// withCluster returns a function that runs parallel subtests against one server.
func withCluster(t *testing.T) (run func(name string, test func(*fixture))) {
	t.Parallel()
	addr := testcluster.Start(t, 1).Addrs()[0]
	return func(name string, test func(*fixture)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, "NSD_ADDR="+addr))
		})
	}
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
		f.Fatalf("%s: got %.1000q; want %.1000q", what, got, want)
	}
}

func (f *fixture) has(what, text, part string) {
	f.Helper()
	if !strings.Contains(text, part) {
		f.Fatalf("%s lacks %q: %.1000q", what, part, text)
	}
}

func (f *fixture) write(name, text string) {
	f.Helper()
	syscall.ForkLock.RLock() // a child that inherits the open file would keep it from being run
	defer syscall.ForkLock.RUnlock()
	f.check(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o700))
}

func (f *fixture) read(name string) string { return read(filepath.Join(f.dir, name)) }

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// awaitLines waits until a file has n lines.
func (f *fixture) awaitLines(name string, n int) {
	f.Helper()
	testcluster.Eventually(f, fmt.Sprint(n, " lines in ", name), func() error {
		if text := f.read(name); strings.Count(text, "\n") < n {
			return fmt.Errorf("it holds %q", text)
		}
		return nil
	})
}

// signalPID sends one to the process whose ID is in a file.
func (f *fixture) signalPID(name string, sig syscall.Signal) {
	f.Helper()
	f.awaitLines(name, 1)
	pid, err := strconv.Atoi(strings.TrimSpace(f.read(name)))
	f.check(err)
	f.check(syscall.Kill(pid, sig))
}

// leavesNothing waits for the processes in the file pids, and all temporary files, to go.
func (f *fixture) leavesNothing() {
	f.Helper()
	testcluster.Eventually(f, "processes and files to go", func() error {
		for word := range strings.FieldsSeq(f.read("pids")) {
			pid, _ := strconv.Atoi(word)
			if syscall.Kill(pid, 0) == nil && !strings.Contains(read("/proc/"+word+"/stat"), ") Z ") {
				return fmt.Errorf("process %d runs", pid)
			}
		}
		if files, _ := filepath.Glob(filepath.Join(f.dir, "tmp/*/*")); len(files) > 0 {
			return fmt.Errorf("%q are left", files)
		}
		return nil
	})
}

// A proc is a running command.
type proc struct {
	*fixture
	cmd            *exec.Cmd
	stdout, stderr string // paths
	exited         chan struct{}
}

// command takes arguments as words, and then those that hold spaces.
func (f *fixture) command(words string, more ...string) *exec.Cmd {
	return testcluster.Command(f, append(strings.Fields(words), more...)...)
}

func (f *fixture) nsd(words string, more ...string) *proc {
	f.Helper()
	return f.start(f.command(words, more...))
}

// start gives the command a process group of its own, as a shell does.
func (f *fixture) start(cmd *exec.Cmd) *proc {
	f.Helper()
	logs := f.TempDir()
	p := &proc{f, cmd, filepath.Join(logs, "stdout"), filepath.Join(logs, "stderr"), make(chan struct{})}
	stdout, err := os.Create(p.stdout)
	f.check(err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	f.check(err)
	defer stderr.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	cmd.Dir, cmd.Stderr, cmd.Env = f.dir, stderr, append(cmd.Env, f.env...)
	cmd.SysProcAttr.Setpgid = true
	f.check(cmd.Start())
	go func() {
		_ = cmd.Wait() // the state tells all
		close(p.exited)
	}()
	f.Cleanup(func() {
		_ = cmd.Process.Kill() // fails only if it has ended
		if <-p.exited; f.Failed() {
			f.Logf("%.300q: %v\n%.3000s\n%.3000s", cmd.Args[1:], cmd.ProcessState, read(p.stdout), read(p.stderr))
			f.killLaunchers()
		}
	})
	return p
}

// killLaunchers cleans up after a test that has failed, since they outlive their starter.
func (f *fixture) killLaunchers() {
	for word := range strings.FieldsSeq(f.read("pids")) {
		if pid, _ := strconv.Atoi(word); strings.Contains(read("/proc/"+word+"/environ"), f.dir) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// signal reaches the whole process group, as a key in a terminal does.
func (p *proc) signal(sig syscall.Signal) {
	p.Helper()
	p.check(syscall.Kill(-p.cmd.Process.Pid, sig))
}

// exits waits for an exit code, and returns the lines of standard output, sorted.
func (p *proc) exits(code int) string {
	p.Helper()
	select {
	case <-p.exited:
	case <-time.After(testcluster.Patience):
		p.Fatalf("%q is still running", p.cmd.Args[1:])
	}
	p.equal("the exit code", fmt.Sprint(p.cmd.ProcessState.ExitCode()), fmt.Sprint(code))
	return sorted(read(p.stdout))
}

func sorted(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// fails waits for an exit code, which must come with a message.
func (p *proc) fails(code int, message string) {
	p.Helper()
	p.exits(code)
	p.has("standard error", read(p.stderr), message)
}

// says waits for a message.
func (p *proc) says(message string) {
	p.Helper()
	testcluster.Eventually(p, fmt.Sprintf("the message %q", message), func() error {
		if text := read(p.stderr); !strings.Contains(text, message) {
			return fmt.Errorf("standard error is %.1000q", text)
		}
		return nil
	})
}
