// Package run takes one node through the generations of a job.
//
// A launcher is made of parts that each own their state: a job is what the cluster last said
// and the decisions that follow from it, a member is this node's place in the job, and a
// [Generation] is the children between two reforms. A [Framework] says what those run with.
// One goroutine makes all decisions.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/preload"
	"github.com/nsd/nsd/internal/launch/proc"
)

// A launcher is one node's part in a job.
type launcher struct {
	*proc.Supervisor
	spec      Spec
	framework Framework
	job       *job
	member    *member
	input     proc.Input
	tempDir   string        // empty if none could be made
	warm      *preload.Pool // nil without --preload

	cancel      context.CancelCauseFunc
	interrupted bool // by Ctrl-C

	mu      sync.Mutex // keeps a signal from slipping past a generation that is starting
	current *Generation
}

// Run takes part in a job until that ends, and returns nil if it has succeeded. An error
// that concerns the whole job, and not just this node, is an [*Outcome]. Run prints
// the error that it returns, since only it can do so without blocking.
func Run(ctx context.Context, spec Spec, local Local) error {
	s := proc.NewSupervisor(local.Files, local.Env)
	j := &job{spec: spec.JobSpec, client: local.Client, notef: s.Notef, quiet: spec.MPIExec != nil}
	l := &launcher{
		Supervisor: s, spec: spec, framework: frameworks[spec.Framework], input: proc.Input{File: local.Files.Stdin},
		job: j, member: &member{spec: spec.NodeSpec, job: j, program: spec.ProgramSpec, command: spec.command(local.Files.Stdin), setWill: s.SetWill},
	}
	l.member.will.Cluster = local.Cluster
	return l.Close(l.run(ctx, local))
}

func (l *launcher) run(ctx context.Context, local Local) error {
	ctx, l.cancel = context.WithCancelCause(ctx)
	defer l.cancel(nil)
	l.OnReaderGone = func(err error) { // children that are about to succeed still may
		time.AfterFunc(proc.Linger, func() { l.stop(syscall.SIGTERM, fmt.Errorf("stopped, as nobody reads the output: %w", err)) })
	}
	if err := l.Open(l.onStopSignal); err != nil {
		return err
	}
	if local.Kill != nil {
		defer context.AfterFunc(local.Kill, func() { l.stop(syscall.SIGKILL, errors.New("killed")) })()
	}
	if l.spec.TimeLimit > 0 {
		defer time.AfterFunc(l.spec.TimeLimit, func() { l.reachTimeLimit(ctx) }).Stop()
	}
	if local.Scratch != "" {
		l.RemoveOnDeath(local.Scratch)
	}
	defer func() { os.RemoveAll(l.tempDir) }()
	if err := l.setUp(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer l.warm.Close()
	err := l.end(ctx, l.runGenerations(ctx))
	if err == nil && local.OnSuccess != nil && l.isCurrent() {
		local.OnSuccess(l.current.Member, slices.ContainsFunc(l.current.Processes, func(p *Process) bool { return p.Stdin != nil }))
	}
	return err
}

// onStopSignal kills only at a second Ctrl-C. A scheduler may send SIGTERM several times for one stop.
func (l *launcher) onStopSignal(sig syscall.Signal, _ bool) {
	why := fmt.Errorf("stopped by %s", unix.SignalName(sig))
	if sig == syscall.SIGINT && l.interrupted {
		sig = syscall.SIGKILL
	}
	l.interrupted = l.interrupted || sig == syscall.SIGINT
	l.stop(sig, why)
}

// stop ends the launcher, once its children have gone. The first reason counts.
func (l *launcher) stop(sig syscall.Signal, why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.stop(sig)
	}
	l.cancel(why)
}

// setUp finds what is wrong with the node before other nodes count on it.
func (l *launcher) setUp(ctx context.Context) error {
	if err := l.spec.FindPrograms(); err != nil {
		return err
	}
	if l.spec.LogDir != "" {
		if err := os.MkdirAll(l.spec.LogDir, 0o777); err != nil {
			return fmt.Errorf("cannot create the log folder: %w", err)
		}
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	l.job.self = node{cmp.Or(l.spec.ID, defaultID(host)), host}
	if err := cmp.Or(l.makeTempDir(), l.job.refuseSweep(ctx)); err != nil {
		return err
	}
	return l.preload(ctx)
}

// makeTempDir makes the folder of the files that variables name. Only a stall timeout
// cannot do without: a container may have nowhere to write.
func (l *launcher) makeTempDir() (err error) {
	if l.tempDir, err = os.MkdirTemp("", "nsd-run-"); err == nil {
		l.tempDir, err = filepath.Abs(l.tempDir) // a child may change its folder
		l.RemoveOnDeath(l.tempDir)
	}
	if l.spec.StallTimeout == 0 {
		return nil
	}
	if err == nil {
		err = os.WriteFile(progressFile(l.tempDir), nil, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot create the progress file; set TMPDIR: %w", err)
	}
	return nil
}

// runGenerations runs one generation after another. It never returns nil.
func (l *launcher) runGenerations(ctx context.Context) error {
	err := l.job.findFirst(ctx)
	if err == nil && l.spec.HealthCheck != "" {
		markLaunched(ctx, l.job.client, l.job.Job)
	}
	for err == nil {
		if err = l.runGeneration(ctx); errors.Is(err, errDoneAlone) {
			err = l.member.finishAlone(ctx)
		}
		switch {
		case errors.Is(err, api.Fenced):
			launch.NoteFenced(l.Notef, err)
			l.member.session, err = nil, nil
		case errors.Is(err, api.Conflict): // if the job has closed, that is the real news
			err = cmp.Or(l.job.check(ctx), err)
		}
	}
	return err
}

// runGeneration returns nil when the job has reformed and the children are gone.
func (l *launcher) runGeneration(ctx context.Context) error {
	health := healthCheck{l.Supervisor, l.spec.HealthCheck, l.job}
	if err := health.await(ctx, l.member); err != nil {
		return err
	}
	port, err := l.spec.offerPort()
	if err != nil {
		return err
	}
	defer port.Close()
	m, err := l.member.join(ctx, port.number)
	if err != nil {
		return err
	}
	if err := l.job.checkSealed(ctx, m.Generation); err != nil || l.job.Generation != m.Generation {
		return err
	}
	if m.Resumed { // its peers' connections lead to children that are no more
		return l.job.restartWithout(ctx, &m)
	}
	if l.member.wasSpare && health.run(ctx) != nil { // its last check may be days old
		return l.job.reform(ctx, nil)
	}
	if err := l.framework.CheckPlacement(l.spec, m); err != nil {
		return l.job.abort(ctx, Outcome{Message: err.Error()}, nil)
	}
	port.Close()
	return l.runChildren(ctx, m)
}

func (l *launcher) runChildren(ctx context.Context, m api.Member) error {
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx)) // children that are stopping still need their services
	g := l.newGeneration(lifetime, m)
	defer g.close(end)
	l.member.will = will{Cluster: l.member.will.Cluster, Framework: l.spec.Framework, Job: m.Job, Generation: m.Generation}
	l.member.updateWill()
	early := context.AfterFunc(ctx, end)
	if err := l.framework.Prepare(lifetime, g); err != nil {
		g.Fail(nil, err)
	}
	early()
	l.startChildren(ctx, g)
	l.member.introduce(ctx)
	l.member.claimCommand(ctx, m)
	if l.spec.StallTimeout == 0 {
		return l.job.follow(ctx, g)
	}
	var watching sync.WaitGroup
	watching.Go(func() { watchForStall(lifetime, g) })
	g.Defer(watching.Wait)
	err := l.job.follow(ctx, g)
	if l.job.stalledIn(ctx, m.Generation) {
		l.job.addStacks(ctx, g, g.printStacks())
	}
	return err
}

func (l *launcher) startChildren(ctx context.Context, g *Generation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = g
	if m := g.Member; ctx.Err() != nil {
		g.stop(syscall.SIGTERM)
	} else {
		l.job.progressf("generation %d: node %d of %d, world size %d, master %s", m.Generation, *m.Rank, m.Size, m.WorldSize, master(m))
	}
	if err := l.input.Rewind(); err != nil {
		g.Fail(nil, Fatal(err))
	}
	g.startAll()
}

// isCurrent reports whether this node has started children in the generation that was last read.
func (l *launcher) isCurrent() bool {
	return l.current != nil && l.current.Member.Job == l.job.id() && l.current.Member.Generation == l.job.Generation
}

// end leaves the job, and turns what ended the generations into the launcher's outcome.
func (l *launcher) end(ctx context.Context, err error) error {
	if errors.Is(err, errSucceeded) {
		if l.member.finish(ctx); l.isCurrent() {
			return nil
		}
		return l.judgeUnused(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		if err = cause; l.isCurrent() {
			l.member.explainLeaving(cause)
		}
	}
	l.member.leave(false)
	if errors.Is(err, errFailed) {
		note := time.AfterFunc(time.Second, func() { l.job.progressf("the job has failed; waiting for the other nodes, in case one was lost first") })
		defer note.Stop()
		return l.job.whyFailed(ctx)
	}
	return err
}
