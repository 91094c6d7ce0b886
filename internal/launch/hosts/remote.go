package hosts

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/nsd/nsd/internal/launch/hosts/slurm"
	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/launch/work"
	"github.com/nsd/nsd/internal/retry"
)

// A remote is a host's end of the link to the starter.
type remote struct {
	*uplink
	setup
	orders    chan order // closed when the starter has gone, as input is
	input     chan *piece
	dismissed chan struct{} // closed when the starter has the last report
	// signalTo is the process that takes the starter's signals: this one, or its shield.
	signalTo int

	running context.Context
	stop    context.CancelCauseFunc // ends running, which stops the launcher as SIGTERM would
	killed  context.Context
	kill    context.CancelFunc // the children

	step      *stepWatch // nil outside Slurm
	conn      *private.Conn
	files     proc.Files
	lostInput chan error
	joined    bool
	end       end
}

// Serve runs a launcher for the starter at the other end of standard input and output,
// and tells it the outcome. stage is the argument of [Command], if that has one.
func Serve(ctx context.Context, version, stage string) (err error) {
	r := &remote{
		orders: make(chan order, 16), input: make(chan *piece, 1), signalTo: os.Getpid(),
		dismissed: make(chan struct{}), lostInput: make(chan error, 1),
	}
	switch {
	case term.IsTerminal(int(os.Stdin.Fd())):
		return errors.New("the remote shell has made a terminal, which would garble what it carries; give ssh the option -T")
	case stage == asShield:
		return shield()
	case stage == asParent:
		return startStage(asShielded, os.NewFile(shieldAliveFD, "pipe"), os.NewFile(launcherAliveFD, "pipe"))
	case stage == asShielded:
		if r.signalTo, err = tieToShield(); err != nil {
			return err
		}
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the starter's death must not be ours
	if _, err := fmt.Printf("\n%s%s\n", greeting, version); err != nil {
		return err
	}
	r.uplink = newUplink(os.Stdout)
	r.killed, r.kill = context.WithCancel(context.Background())
	r.running, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	if err = r.serve(ctx); err == nil && r.dropped.Load() {
		err = fmt.Errorf("%w while this command was suspended or cut off", proc.ErrOutputLost)
	}
	if r.end.Err = newRemoteError(err); r.step != nil {
		r.step.outstay(report{End: &r.end})
	} else {
		r.finish(report{End: &r.end})
	}
	return nil
}

func (r *remote) serve(ctx context.Context) (err error) {
	decode := newDecoder(bufio.NewReader(os.Stdin))
	if decode(&r.setup) != nil {
		return errors.New("nsd got no orders; the remote shell must pass its standard input on, which ssh -n does not")
	}
	go r.listen(decode)
	if r.Step != nil {
		r.step = r.watchStep(ctx)
	}
	finish, err := r.openOutput()
	defer finish()
	if err != nil {
		return err
	}
	if err := r.prepare(); err != nil {
		return err
	}
	defer func() {
		if r.conn != nil {
			err = cmp.Or(err, r.conn.Close())
		}
	}()
	join, err := r.awaitJoin()
	if r.joined = err == nil; !r.joined {
		return err
	}
	if r.Work != nil {
		return r.work()
	}
	return (&remoteJob{r, *join.Join}).run(ctx, join.Spare)
}

// prepare finds what keeps this host from running the programs.
func (r *remote) prepare() (err error) {
	if err := enter(r.Dir, r.Env); err != nil {
		return err
	}
	if slurm.HideRanks(); r.Run != nil {
		if err := r.Run.FindPrograms(); err != nil {
			return err
		}
	}
	r.files.Stdin, err = r.openInput(r.Input, r.lostInput)
	return err
}

// listen returns when the starter has gone.
func (r *remote) listen(decode func(any) error) {
	defer r.hangUp()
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
		case o.Signal != 0:
			_ = syscall.Kill(r.signalTo, o.Signal) // the launcher knows what to do
		case o.Dismiss:
			close(r.dismissed)
		case o.Kill:
			r.stop(errors.New("stopped by a second Ctrl-C"))
			r.kill()
		case o != order{}:
			r.orders <- o
		}
	}
}

// openOutput makes the launcher's files. finish sends what is left in them.
func (r *remote) openOutput() (finish func(), _ error) {
	finish = func() {}
	for file, wrap := range map[**os.File]func([]byte) report{
		&r.files.Stdout: func(p []byte) report { return report{Stdout: p} },
		&r.files.Stderr: func(p []byte) report { return report{Stderr: p} },
		&r.files.Notes:  func(p []byte) report { return report{Notes: p} },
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

// awaitJoin answers the setup, and the orders that lead up to the start.
func (r *remote) awaitJoin() (_ order, err error) {
	for a := new(answer); err == nil; {
		r.queue <- report{Answer: a}
		var o order
		select {
		case o = <-r.orders:
		case <-r.running.Done():
		}
		switch a = new(answer); {
		case o.Open:
			if r.conn, err = r.Target.Open(r.running); err == nil {
				a.Others = &r.conn.Others
			}
		case o.Use != nil:
			o.Use.Host = r.Target.Host // should it take a state folder over
			if r.conn, err = o.Use.Open(r.running); err == nil && o.Use.Contact != nil {
				go r.watchFirstHost()
			}
		case o.Create:
			a.Job, err = r.createJob()
		case o.Join != nil:
			return o, nil
		default:
			err = errors.New("the start was called off")
		}
	}
	return order{}, withLoopbackHint(err, r.Target)
}

// watchFirstHost stops a launcher whose cluster has kept nothing, and so will not be back.
func (r *remote) watchFirstHost() {
	for missed := int32(0); missed < maxMissed && r.running.Err() == nil; missed++ {
		retry.Sleep(r.running, heartbeatInterval)
		ctx, cancel := context.WithTimeout(r.running, heartbeatInterval)
		if _, err := r.conn.Client.Status(ctx); err == nil {
			missed = -1
		}
		cancel()
	}
	r.stop(errors.New("stopped, as the job's first host is lost, and its server with it"))
}

func (r *remote) work() error {
	err := work.Run(r.running, *r.Work, work.Local{Client: r.conn.Client, Env: r.conn.Env, Files: r.files, Kill: r.killed})
	if r.end.BySlurm = r.step != nil && r.step.whyEnding() != ""; errors.Is(err, errTerminated) {
		return nil // a worker that is told to stop has not failed
	}
	return err
}
