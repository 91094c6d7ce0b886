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
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
)

// hangUpTime is how long a remote shell in which nsd runs has to end by itself, once it is no longer needed.
const hangUpTime = 3 * time.Second

// A dialer starts nsd on hosts.
type dialer struct {
	Reach
	program, version string
	pacer            *pacer
}

func newDialer(reach Reach, version string, hosts int) (*dialer, error) {
	program, err := os.Executable()
	return &dialer{Reach: reach, program: program, version: version, pacer: newPacer(reach.maxLogins(), hosts)}, err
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
func (d *dialer) dial(ctx context.Context, h Host, complaints io.Writer) (c *conn, err error) {
	err = d.pacer.run(ctx, func() (refused bool, err error) {
		if c, err = d.start(ctx, h, complaints); err != nil {
			return false, err
		}
		version, greeted := c.awaitGreeting(complaints)
		if greeted && version == d.version {
			return false, nil
		}
		c.stdin.Close()
		how := c.close()
		if greeted {
			return false, fmt.Errorf("%s is nsd %.100s there, and %s here; install the same version", d.program, version, d.version)
		}
		advice, refused := d.explain(c.cmd.ProcessState.ExitCode())
		return refused, fmt.Errorf("%s; %s", how, cmp.Or(advice, "the host needs nsd "+d.version+" at "+d.program))
	})
	return c, err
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

// close ends the command, whose input the caller closes, and says how it has ended.
func (c *conn) close() string {
	c.hangUp()
	_ = c.cmd.Wait() // the state tells all
	return fmt.Sprintf("%s ended with %v", c.name, c.cmd.ProcessState)
}
