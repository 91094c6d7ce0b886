package hosts

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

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
	setup
	orders chan order // closed when the starter has gone, as input is
	input  chan *piece

	local run.Local
	stop  context.CancelCauseFunc // the launcher, as SIGTERM would
	kill  func()                  // its children
	nodes uint32                  // see [end]
}

// Serve runs a launcher for the starter at the other end of standard input and
// output, and tells it the outcome. It fills in conn.
func Serve(ctx context.Context, version string, conn Connection) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the starter's death must not be ours
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("the remote shell has made a terminal, which would garble what it carries; give ssh the option -T")
	}
	if _, err := fmt.Printf("\n%s%s\n", greeting, version); err != nil {
		return err
	}
	r := &remote{uplink: newUplink(os.Stdout), orders: make(chan order, 16), input: make(chan *piece, 1)}
	err := r.serve(ctx, conn)
	if err == nil && r.dropped.Load() {
		err = fmt.Errorf("%w while this command was suspended or cut off", proc.ErrOutputLost)
	}
	r.queue <- report{End: &end{newRemoteError(err), r.nodes}}
	<-r.ended
	return nil
}

func (r *remote) serve(ctx context.Context, conn Connection) (err error) {
	decode := newDecoder(bufio.NewReader(os.Stdin))
	if cmp.Or(decode(&r.setup), decode(conn)) != nil {
		return errors.New("nsd got no orders; the remote shell must pass its standard input on, which ssh -n does not")
	}
	go r.listen(decode)
	launching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	kill := make(chan struct{})
	r.stop, r.kill, r.local.Kill = stop, sync.OnceFunc(func() { close(kill) }), kill
	r.local.OnSuccess = func(m api.Member) { r.nodes = m.Size }

	if err := enter(r.Dir, r.Env); err != nil {
		return err
	}
	if err := r.Launcher.FindPrograms(); err != nil {
		return err
	}
	lostInput := make(chan error, 1)
	if r.local.Files.Stdin, err = r.openInput(r.Input, lostInput); err != nil {
		return err
	}
	finish, err := r.openOutput()
	defer finish()
	if err != nil {
		return err
	}
	if err := r.awaitJob(ctx, conn); err != nil {
		return err
	}
	go r.obey(ctx)
	go func() { r.abort(ctx, (<-lostInput).Error()) }()
	err = run.Run(launching, r.Launcher, r.local)
	if err != nil && launching.Err() == nil && r.Launcher.Rank != nil && !errors.As(err, new(*run.Outcome)) {
		r.abortUnformed(ctx, fmt.Sprintf("on %s: %.1000s", r.Host, err)) // there may be no other host to do it
	}
	return err
}

// listen returns when the starter has gone.
func (r *remote) listen(decode func(any) error) {
	defer close(r.orders)
	defer close(r.input)
	for {
		var o order
		if decode(&o) != nil {
			return
		}
		switch r.heartbeat(); {
		case o.Input != nil:
			r.input <- o.Input
		case o != order{}:
			r.orders <- o
		}
	}
}

// openOutput makes the launcher's files. finish sends what is left in them.
func (r *remote) openOutput() (finish func(), _ error) {
	finish = func() {}
	for file, wrap := range map[**os.File]func([]byte) report{
		&r.local.Files.Stdout: func(p []byte) report { return report{Stdout: p} },
		&r.local.Files.Stderr: func(p []byte) report { return report{Stderr: p} },
		&r.local.Files.Notes:  func(p []byte) report { return report{Notes: p} },
	} {
		lines := proc.NewLines(func(p []byte) { r.sendOutput(wrap(p)) })
		pipe, drain, err := proc.PipeTo(lines)
		if err != nil {
			return finish, err
		}
		others := finish
		*file, finish = pipe, func() {
			drain()
			lines.Close()
			others()
		}
	}
	return finish, nil
}

// awaitJob answers the setup, and the orders that lead up to the start.
func (r *remote) awaitJob(ctx context.Context, conn Connection) (err error) {
	r.queue <- report{Answer: &answer{}}
	for o := range r.orders {
		var a answer
		switch {
		case o.Connect:
			r.local.Client, r.local.Env, err = conn.Connect(ctx)
		case o.Create:
			a.Job, err = r.createJob(ctx)
		case o.Join != nil:
			r.Launcher.JobID = o.Join
			return nil
		}
		if err != nil {
			return err
		}
		r.queue <- report{Answer: &a}
	}
	return errors.New("the start was called off")
}

func (r *remote) createJob(ctx context.Context) (uint32, error) {
	job, err := run.CreateJob(ctx, r.local.Client, r.Launcher)
	if err == nil && r.Launcher.Rank != nil && job.Alive > 0 { // it is to have just this starter's hosts
		err = fmt.Errorf("job %q is running already; end it with nsd job cancel, or use another name", r.Launcher.Job)
	}
	return job.Job, err
}

// obey carries out the orders for a launcher that runs.
func (r *remote) obey(ctx context.Context) {
	for o := range r.orders {
		switch {
		case o.Cancel:
			go r.cancel(ctx)
		case o.Abort != "":
			r.abortUnformed(ctx, o.Abort)
		case o.Kill:
			r.stop(errors.New("stopped by a second Ctrl-C"))
			r.kill()
		case o.Signal != 0:
			_ = syscall.Kill(os.Getpid(), o.Signal) // the launcher knows what to do
		}
	}
}

// cancel ends the job or, if the cluster is out of reach, this launcher.
func (r *remote) cancel(ctx context.Context) {
	_, err := r.local.Client.CancelJob(ctx, *r.Launcher.JobID)
	if err == nil || errors.Is(err, api.Conflict) { // it is over anyway
		return
	}
	r.queue <- report{Answer: &answer{Err: newRemoteError(err)}}
	r.stop(errors.New("stopped, as the job cannot be canceled"))
}

// abort does the same with a failure.
func (r *remote) abort(ctx context.Context, why string) {
	if _, err := r.local.Client.Abort(ctx, *r.Launcher.JobID, why); err != nil && !errors.Is(err, api.Conflict) {
		r.stop(fmt.Errorf("stopped: %s", why))
	}
}

// abortUnformed spares the other nodes the join timeout.
func (r *remote) abortUnformed(ctx context.Context, why string) {
	if job, err := r.local.Client.Job(ctx, *r.Launcher.JobID); err == nil && job.State == api.Forming && job.Generation == 1 {
		r.abort(ctx, why)
	}
}
