package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// TestMain lets this binary play a guardian, and the parts that a shell cannot.
func TestMain(m *testing.M) {
	Guard()
	switch os.Getenv("PLAY") {
	case "launcher":
		s := newSupervisor(os.Stdout, os.Stderr, nil)
		s.guardian, _ = startGuardian(nil)
		c, _ := s.start(command{args: os.Args[1:], env: []string{"PLAY="}})
		fmt.Println("the guardian knows of it")
		<-c.gone
	case "new group":
		_ = syscall.Setpgid(0, 0)
		sleepAs(os.Args[1])
	case "daemon":
		_, _ = syscall.Setsid()
		sleepAs(os.Args[1])
	case "faulthandler":
		aborted := make(chan os.Signal, 1)
		signal.Notify(aborted, syscall.SIGABRT)
		fmt.Println("ready")
		<-aborted
		log.Fatalf("%s: Aborted\nThread %#x: %s", stackHeader, os.Getpid(), os.Args[1])
	case "master":
		listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("MASTER_ADDR"), os.Getenv("MASTER_PORT")))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("listening on", listener.Addr())
		_, _ = listener.Accept()
	default:
		m.Run()
	}
}

func self() string {
	path, _ := os.Executable()
	return path
}

func sleepAs(pidFile string) {
	_ = os.WriteFile(pidFile, fmt.Appendln(nil, os.Getpid()), 0o600)
	time.Sleep(2 * testcluster.Patience)
}

// script returns a command that runs in dir, with this binary as $SELF.
func script(dir, text string) command {
	return command{args: []string{"sh", "-c", `cd "$0"; SELF=$1; ` + text, dir, self()}}
}

// testSupervisor takes no signals, which are the test's.
func testSupervisor(t *testing.T) *supervisor {
	t.Helper()
	s := newSupervisor(os.Stdout, os.Stderr, nil)
	var err error
	if s.guardian, err = startGuardian(nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.guardian.close)
	return s
}

func mustStart(t *testing.T, c command) *child {
	t.Helper()
	ch, err := testSupervisor(t).start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ch.signal(syscall.SIGKILL) })
	return ch
}

func awaitGone(t *testing.T, c *child) {
	t.Helper()
	select {
	case <-c.gone:
	case <-time.After(testcluster.Patience):
		t.Fatal("the child is still there")
	}
}

func awaitPid(t *testing.T, dir, name string) (pid int) {
	t.Helper()
	testcluster.Eventually(t, "the file "+name, func() (err error) {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		return err
	})
	return pid
}

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprint("process ", pid, " to die"), func() error {
		if running(pid) {
			return errors.New("it is alive")
		}
		return nil
	})
}

func TestDescendantsDieWithAKilledLauncher(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	launcher := exec.Command(self(), script(dir, `trap '' TERM HUP
		sleep 120 & echo $! >grandchild
		PLAY='new group' "$SELF" stray &
		echo $$ >child; wait`).args...)
	launcher.Env = append(os.Environ(), "PLAY=launcher")
	launcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	said, _ := launcher.StdoutPipe()
	if err := launcher.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := said.Read(make([]byte, 100)); err != nil { // until then, only the child itself would die
		t.Fatal(err)
	}
	pids := []int{awaitPid(t, dir, "child"), awaitPid(t, dir, "grandchild")}
	if stray := awaitPid(t, dir, "stray"); runtime.GOOS == "linux" {
		pids = append(pids, stray)
	} else {
		defer syscall.Kill(stray, syscall.SIGKILL) //nolint:errcheck // clean-up
	}
	_ = syscall.Kill(-launcher.Process.Pid, syscall.SIGKILL) // its whole group, as a shell does
	_ = launcher.Wait()
	for _, pid := range pids {
		awaitDeath(t, pid)
	}
}

func TestWhatAChildLeavesBehindIsKilled(t *testing.T) {
	t.Parallel()
	dir, out := t.TempDir(), new(bytes.Buffer)
	c := script(dir, `sleep 120 & echo $! >left; echo done`)
	c.stdout.copies = []io.Writer{out}
	ch := mustStart(t, c)
	awaitGone(t, ch)
	awaitDeath(t, awaitPid(t, dir, "left"))
	if ch.err != nil || out.String() != "done\n" {
		t.Errorf("got %q, %v", out, ch.err)
	}
}

func TestADaemonThatHoldsThePipesHoldsUpNothing(t *testing.T) {
	t.Parallel()
	dir, out := t.TempDir(), new(bytes.Buffer)
	c := script(dir, `exec 3<&0; PLAY=daemon "$SELF" daemon <&3 &
		echo a; until [ -s daemon ]; do sleep 0.01; done; head -c 8000 /dev/zero`)
	c.stdin, c.stdout.copies = bytes.NewReader(make([]byte, 2*maxPipeBytes)), []io.Writer{out}
	ch := mustStart(t, c)
	defer syscall.Kill(awaitPid(t, dir, "daemon"), syscall.SIGKILL) //nolint:errcheck // clean-up
	awaitGone(t, ch)
	if out.Len() != 8002 {
		t.Errorf("got %d bytes of 8002", out.Len())
	}
}

func TestTheGraceOutlastsAWrapperScript(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ch := mustStart(t, script(dir, fmt.Sprintf(
		`sh -c 'trap "sleep %.1f; echo >saved; exit" TERM; echo $$ >inner; while :; do sleep 0.05; done'; true`, 2*linger.Seconds())))
	awaitPid(t, dir, "inner")
	ch.stop(syscall.SIGTERM, time.Hour)
	awaitGone(t, ch)
	if _, err := os.Stat(filepath.Join(dir, "saved")); err != nil {
		t.Error(err)
	}
}

func TestStopKillsAfterTheShortestGrace(t *testing.T) {
	t.Parallel()
	const grace = 200 * time.Millisecond
	dir := t.TempDir()
	ch := mustStart(t, script(dir, `trap '' TERM; echo $$ >child; sleep 120`))
	awaitPid(t, dir, "child")
	began := time.Now()
	ch.stop(syscall.SIGTERM, time.Hour)
	ch.stop(syscall.SIGTERM, grace)
	ch.stop(syscall.SIGTERM, time.Hour)
	awaitGone(t, ch)
	if took := time.Since(began); took < grace || fmt.Sprint(ch.err) != "killed by signal 9 (SIGKILL)" {
		t.Errorf("after %v: %v", took, ch.err)
	}
}

func TestStartErrorsNameTheCause(t *testing.T) {
	headless := filepath.Join(t.TempDir(), "headless")
	if err := os.WriteFile(headless, []byte("echo\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	scriptOf := func(interpreter string) string {
		path := filepath.Join(t.TempDir(), "script")
		if err := os.WriteFile(path, []byte("#!"+interpreter+"\necho\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for name, want := range map[string]string{
		scriptOf(" /moved/python -u"):   `its #! interpreter "/moved/python" does not exist`,
		scriptOf(scriptOf("/moved/sh")): `its #! interpreter "/moved/sh" does not exist`,
		scriptOf("/etc/passwd"):         `its #! interpreter "/etc/passwd" is not executable`,
		scriptOf("/bin/sh\r"):           `its #! interpreter "/bin/sh\r" ends in a carriage return; save the script with LF line ends, not CRLF`,
		"no-such-program":               "executable file not found in $PATH",
		"./missing":                     "no such file or directory",
		headless:                        "exec format error; a script needs a first line such as #!/bin/sh",
	} {
		_, err := testSupervisor(t).start(command{args: []string{name}})
		if want = fmt.Sprintf("cannot start %q: %s", name, want); fmt.Sprint(err) != want {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

// running does not count a zombie, which nobody may ever reap.
func running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}
