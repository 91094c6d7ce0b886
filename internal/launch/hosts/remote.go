package hosts

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/launch/run"
)

// A Connection holds the settings with which a host reaches the cluster. Its exported fields are sent.
type Connection interface {
	// Connect also returns the variables with which children do the same.
	Connect(context.Context) (*client.Client, []string, error)
}

// A remote is a host's end of the link to the starter.
type remote struct {
	*uplink
	decode func(any) error
	join   chan uint32 // closed when the starter has gone
	input  chan order
}

// Serve runs a launcher for the starter at the other end of standard input and
// output, and tells it the outcome. It fills in conn.
func Serve(ctx context.Context, version string, conn Connection) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the starter's death must not be ours
	if _, err := fmt.Printf("\n%s%s\n", greeting, version); err != nil {
		return err
	}
	r := &remote{newUplink(os.Stdout), newDecoder(bufio.NewReader(os.Stdin)), make(chan uint32, 1), make(chan order, 1)}
	last := report{Ended: true}
	if err := r.run(ctx, conn); err != nil {
		last.Error, last.Unreachable = err.Error(), errors.Is(err, api.Unavailable)
		last.Outcome, _ = errors.AsType[*run.Outcome](err)
	}
	r.queue <- last
	<-r.ended
	return nil
}

func (r *remote) run(ctx context.Context, conn Connection) error {
	var s setup
	if cmp.Or(r.decode(&s), r.decode(conn)) != nil {
		return errors.New("nsd got no orders; the remote shell must pass its standard input on, which ssh -n does not")
	}
	if err := s.enter(); err != nil {
		return err
	}
	cfg := s.Launcher
	if err := cfg.FindPrograms(); err != nil {
		return err
	}
	cl, env, err := conn.Connect(ctx)
	if err != nil {
		return err
	}
	var files proc.Files
	if files.Stdin, err = r.openInput(s.HasInput); err != nil {
		return err
	}
	for file, wrap := range map[**os.File]func([]byte) report{
		&files.Stdout: func(p []byte) report { return report{Stdout: p} },
		&files.Stderr: func(p []byte) report { return report{Stderr: p} },
		&files.Notes:  func(p []byte) report { return report{Notes: p} },
	} {
		lines := proc.NewLines(func(p []byte) { r.sendOutput(wrap(p)) })
		pipe, finish, err := proc.PipeTo(lines)
		if err != nil {
			return err
		}
		*file = pipe
		defer lines.Close()
		defer finish()
	}

	go r.obey()
	r.queue <- report{Ready: true}
	job, ordered := <-r.join
	if !ordered {
		return errors.New("the start was called off")
	}
	cfg.JobID = &job
	return run.Run(ctx, cfg, run.Local{Client: cl, Env: env, Files: files})
}

// enter gives this process the starter's folder and environment.
func (s setup) enter() error {
	if err := os.Chdir(s.Dir); err != nil {
		return fmt.Errorf("cannot work in the folder %q: %w", s.Dir, errors.Unwrap(err))
	}
	for _, variable := range append(s.Env, "PWD="+s.Dir) {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // refuses only what no program could read
	}
	return nil
}

// obey returns when the starter has gone.
func (r *remote) obey() {
	defer close(r.join)
	defer close(r.input)
	for {
		var o order
		if r.decode(&o) != nil {
			return
		}
		switch r.heartbeat(); {
		case o.Join != nil:
			r.join <- *o.Join
		case o.Signal != 0:
			_ = syscall.Kill(os.Getpid(), o.Signal) // the launcher knows what to do
		case len(o.Input) > 0 || o.EndInput:
			r.input <- o
		}
	}
}

// openInput returns the children's standard input, which ends with the starter's or with the starter.
func (r *remote) openInput(hasInput bool) (*os.File, error) {
	if !hasInput {
		return os.Open(os.DevNull)
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer ours.Close()
		for o := range r.input {
			if _, err := ours.Write(o.Input); err != nil || o.EndInput {
				return
			}
			r.queue <- report{TookInput: true}
		}
	}()
	return theirs, nil
}
