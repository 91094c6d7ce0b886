package hosts

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/retry"
)

const (
	// hangUpTime is how long a remote shell in which nsd runs has to end by itself, once it is no longer needed.
	hangUpTime = 3 * time.Second
	// loginTime is the longest that a host holds up the next one's turn.
	loginTime = time.Second
	// busyTries is how often a login is tried that the starter's other logins may have crowded out.
	busyTries = 3
)

// A dialer starts nsd on hosts.
type dialer struct {
	Reach
	program, version string
	turns            chan struct{} // holds one for each login in progress
	crowded          bool          // there are more hosts than turns
}

func newDialer(reach Reach, version string, hosts int) (*dialer, error) {
	program, err := os.Executable()
	return &dialer{reach, program, version, make(chan struct{}, reach.maxLogins()), hosts > reach.maxLogins()}, err
}

// A conn is a command that runs nsd on a host.
type conn struct {
	name   string
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	hangUp context.CancelFunc
	spoke  chan struct{} // closed when it has greeted, or has ended its output
}

// dial returns once nsd has greeted, so that nothing is sent to a shell that might show it.
// All else that is printed goes to complaints. The command is ended when ctx is.
func (d *dialer) dial(ctx context.Context, h Host, complaints io.Writer) (*conn, error) {
	for try := 1; ; try++ {
		select {
		case d.turns <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		next := sync.OnceFunc(func() { <-d.turns })
		time.AfterFunc(loginTime, next)
		c, err := d.start(ctx, h, complaints)
		if err != nil {
			return nil, err
		}
		version, greeted := c.awaitGreeting(complaints)
		if next(); greeted && version == d.version {
			return c, nil
		}
		how := c.close()
		if greeted {
			return nil, fmt.Errorf("%s is nsd %.100s there, and %s here; install the same version", d.program, version, d.version)
		}
		advice, refused := d.explain(c.cmd.ProcessState.ExitCode())
		if !refused || !d.crowded || try == busyTries {
			return nil, fmt.Errorf("%s; %s", how, cmp.Or(advice, "the host needs nsd "+d.version+" at "+d.program))
		}
		retry.Sleep(ctx, loginTime)
	}
}

func (d *dialer) start(ctx context.Context, h Host, stderr io.Writer) (*conn, error) {
	cmd := d.command(h, d.program, Command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not cut the link while the children stop
	cmd.Stderr, cmd.WaitDelay = stderr, time.Second
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	c := &conn{d.name(), cmd, stdin, bufio.NewReader(stdout), hangUp, make(chan struct{})}
	context.AfterFunc(ctx, func() {
		if proc.Closed(c.spoke) {
			time.Sleep(hangUpTime)
		}
		if cmd.Process.Signal(syscall.Signal(0)) == nil { // once it has been waited for, its ID may be another's
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
		stdout.Close()
	})
	return c, nil
}

func (c *conn) awaitGreeting(others io.Writer) (version string, greeted bool) {
	defer close(c.spoke)
	for {
		line, err := c.stdout.ReadSlice('\n')
		if version, greeted = strings.CutPrefix(string(line), greeting); greeted {
			return strings.TrimSpace(version), true
		}
		if _, _ = others.Write(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", false
		}
	}
}

// close ends the command, and says how it has ended.
func (c *conn) close() string {
	c.hangUp()
	c.stdin.Close()
	_ = c.cmd.Wait() // the state tells all
	return fmt.Sprintf("%s ended with %v", c.name, c.cmd.ProcessState)
}
