package hosts

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/proc"
)

// hangUpTime is how long a remote shell has to end by itself, once it is no longer needed.
const hangUpTime = time.Second

// A link is the starter's end of the remote shell to one host.
type link struct {
	*starter
	host      Host
	orders    chan order
	tookInput chan struct{}
	hangUp    context.CancelFunc
	closed    chan struct{}
	// silence counts the heartbeats for which the link has waited for a report.
	silence atomic.Int32

	// These may be read once the link is closed.
	wasReady bool
	err      error
}

// run returns the launcher's outcome, once the remote shell has ended.
func (l *link) run(ctx context.Context, s setup) error {
	complaints := proc.NewLines(l.relayNotes)
	defer complaints.Close()
	cmd := l.Reach.command(l.host, l.program, Command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not cut the link while the children stop
	cmd.Stderr, cmd.WaitDelay = complaints, hangUpTime
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go l.write(ctx, stdin, s)
	exited := make(chan struct{})
	defer close(exited)
	go func() {
		<-ctx.Done()
		select {
		case <-exited:
		case <-time.After(hangUpTime):
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails only if it has just ended
			stdout.Close()
		}
	}()

	last, err := l.read(bufio.NewReader(stdout))
	l.hangUp()
	_ = cmd.Wait() // the state tells all
	switch {
	case err != nil:
		return err
	case !last.Ended:
		return l.explainEnd(cmd.ProcessState)
	case last.Outcome != nil:
		return last.Outcome
	case last.Unreachable:
		return unreachableError(last.Error)
	case last.Error != "":
		return errors.New(last.Error)
	}
	return nil
}

// An unreachableError says that no server has answered a host.
type unreachableError string

func (e unreachableError) Error() string { return string(e) }
func (e unreachableError) Unwrap() error { return api.Unavailable }

func (l *link) explainEnd(state *os.ProcessState) error {
	end := fmt.Sprintf("%s ended with %v", l.Reach.name(), state)
	if l.wasReady {
		return fmt.Errorf("the launcher or its connection was lost: %s", end)
	}
	return fmt.Errorf("%s; %s", end, cmp.Or(l.Reach.explain(state.ExitCode()), "the host needs nsd "+l.Version+" at "+l.program))
}

// write sends the setup and then orders. Why a write failed shows in how the shell ends.
func (l *link) write(ctx context.Context, stdin io.WriteCloser, s setup) {
	defer stdin.Close()
	encode := newEncoder(stdin)
	_, _ = encode(s), encode(l.Connection)
	for ctx.Err() == nil || len(l.orders) > 0 {
		select {
		case o := <-l.orders:
			_ = encode(o)
		case <-ctx.Done():
		}
	}
}

// send drops an order for a host that has stopped reading them.
func (l *link) send(o order) {
	select {
	case l.orders <- o:
	default:
	}
}

// sendInput passes on a piece at a time, so that input that nobody reads holds up no other order.
func (l *link) sendInput(input io.Reader) {
	for buf, more := make([]byte, 64<<10), true; more; {
		n, err := input.Read(buf)
		more = err == nil
		select {
		case l.orders <- order{Input: bytes.Clone(buf[:n]), EndInput: !more}:
		case <-l.closed:
			return
		}
		select {
		case <-l.tookInput:
		case <-l.closed:
			return
		}
	}
}

// read relays reports, and returns the last, or an empty one if they break off.
func (l *link) read(stdout *bufio.Reader) (report, error) {
	version, greeted := l.awaitGreeting(stdout)
	if !greeted {
		return report{}, nil
	}
	if version != l.Version {
		return report{}, fmt.Errorf("%s is nsd %.100s there, and %s here; install the same version", l.program, version, l.Version)
	}
	for decode := newDecoder(stdout); ; {
		var r report
		if l.silence.Store(0); decode(&r) != nil {
			return report{}, nil
		}
		l.silence.Store(math.MinInt32) // to wait for the reader of the output is no silence of the host's
		l.show(l.Stdout, r.Stdout)
		l.show(l.Stderr, r.Stderr)
		l.relayNotes(r.Notes)
		switch {
		case r.Ended:
			return r, nil
		case r.Ready:
			l.wasReady = true
			l.ready <- l
		case r.TookInput:
			l.tookInput <- struct{}{}
		}
	}
}

func (l *link) show(to *proc.Sink, output []byte) {
	if len(output) > 0 {
		_, _ = to.Write(output) // the console deals with errors
		to.AwaitReader(l.closed)
	}
}

func (l *link) awaitGreeting(stdout *bufio.Reader) (version string, greeted bool) {
	for {
		line, err := stdout.ReadSlice('\n')
		if version, greeted = strings.CutPrefix(string(line), greeting); greeted {
			return strings.TrimSpace(version), true
		}
		if l.relayNotes(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", false
		}
	}
}

// relayNotes shows lines of the launcher or the remote shell under the host's name.
func (l *link) relayNotes(text []byte) {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			l.Notef("%s: %s", l.host.Name, bytes.TrimPrefix(line, []byte("nsd: ")))
		}
	}
}
