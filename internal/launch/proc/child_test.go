package proc

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// TestMain lets this binary play a guardian, and the parts that a shell cannot.
func TestMain(m *testing.M) {
	Guard(nil)
	switch os.Getenv("PLAY") {
	case "launcher":
		s := NewSupervisor(Files{Stdout: os.Stdout, Stderr: os.Stderr}, nil)
		s.guardian, _ = startGuardian()
		c, _ := s.Start(Command{Args: os.Args[1:], Env: []string{"PLAY="}})
		fmt.Println("the guardian knows of it")
		<-c.Gone
	case "new group":
		_ = syscall.Setpgid(0, 0)
		sleepAs(os.Args[1])
	case "daemon":
		_, _ = syscall.Setsid()
		sleepAs(os.Args[1])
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
func script(dir, text string) Command {
	return Command{Args: []string{"sh", "-c", `cd "$0"; SELF=$1; ` + text, dir, self()}}
}

// testSupervisor takes no signals, which are the test's.
func testSupervisor(t *testing.T) *Supervisor {
	t.Helper()
	s := NewSupervisor(Files{Stdout: os.Stdout, Stderr: os.Stderr}, nil)
	var err error
	if s.guardian, err = startGuardian(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.guardian.close)
	return s
}

func mustStart(t *testing.T, c Command) *Child {
	t.Helper()
	ch, err := testSupervisor(t).Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ch.signal(syscall.SIGKILL) })
	return ch
}

func awaitGone(t *testing.T, c *Child) {
	t.Helper()
	select {
	case <-c.Gone:
	case <-time.After(testcluster.Patience):
		t.Fatal("the child is still there")
	}
}

func TestDescendantsDieWithAKilledLauncher(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	launcher := exec.Command(self(), script(dir, `trap '' TERM HUP
		sleep 120 & echo $! >grandchild
		PLAY='new group' "$SELF" stray &
		echo $$ >child; wait`).Args...)
	launcher.Env = append(os.Environ(), "PLAY=launcher")
	launcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	said, _ := launcher.StdoutPipe()
	if err := launcher.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := said.Read(make([]byte, 100)); err != nil { // until then, only the child itself would die
		t.Fatal(err)
	}
	pids := []int{testcluster.AwaitPid(t, dir, "child"), testcluster.AwaitPid(t, dir, "grandchild")}
	if stray := testcluster.AwaitPid(t, dir, "stray"); runtime.GOOS == "linux" {
		pids = append(pids, stray)
	} else {
		defer syscall.Kill(stray, syscall.SIGKILL) //nolint:errcheck // clean-up
	}
	_ = syscall.Kill(-launcher.Process.Pid, syscall.SIGKILL) // its whole group, as a shell does
	_ = launcher.Wait()
	for _, pid := range pids {
		testcluster.AwaitDeath(t, pid)
	}
}

func TestWhatAChildLeavesBehindIsKilled(t *testing.T) {
	t.Parallel()
	dir, out := t.TempDir(), new(bytes.Buffer)
	c := script(dir, `sleep 120 & echo $! >left; echo done`)
	c.Stdout.Copies = []io.Writer{out}
	ch := mustStart(t, c)
	awaitGone(t, ch)
	testcluster.AwaitDeath(t, testcluster.AwaitPid(t, dir, "left"))
	if ch.Err != nil || out.String() != "done\n" {
		t.Errorf("got %q, %v", out, ch.Err)
	}
}

func TestADaemonThatHoldsThePipesHoldsUpNothing(t *testing.T) {
	t.Parallel()
	dir, out := t.TempDir(), new(bytes.Buffer)
	c := script(dir, `exec 3<&0; PLAY=daemon "$SELF" daemon <&3 &
		echo a; until [ -s daemon ]; do sleep 0.01; done; head -c 8000 /dev/zero`)
	c.Stdin, c.Stdout.Copies = bytes.NewReader(make([]byte, 2*maxPipeBytes)), []io.Writer{out}
	ch := mustStart(t, c)
	defer syscall.Kill(testcluster.AwaitPid(t, dir, "daemon"), syscall.SIGKILL) //nolint:errcheck // clean-up
	awaitGone(t, ch)
	if out.Len() != 8002 {
		t.Errorf("got %d bytes of 8002", out.Len())
	}
}

func TestTheGraceOutlastsAWrapperScript(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ch := mustStart(t, script(dir, fmt.Sprintf(
		`sh -c 'trap "sleep %.1f; echo >saved; exit" TERM; echo $$ >inner; while :; do sleep 0.05; done'; true`, 2*Linger.Seconds())))
	testcluster.AwaitPid(t, dir, "inner")
	ch.Stop(syscall.SIGTERM, time.Hour)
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
	testcluster.AwaitPid(t, dir, "child")
	began := time.Now()
	ch.Stop(syscall.SIGTERM, time.Hour)
	ch.Stop(syscall.SIGTERM, grace)
	ch.Stop(syscall.SIGTERM, time.Hour)
	awaitGone(t, ch)
	if took := time.Since(began); took < grace || fmt.Sprint(ch.Err) != "killed by signal 9 (SIGKILL)" {
		t.Errorf("after %v: %v", took, ch.Err)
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
		_, err := testSupervisor(t).Start(Command{Args: []string{name}})
		if want = fmt.Sprintf("cannot start %q: %s", name, want); fmt.Sprint(err) != want {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}
