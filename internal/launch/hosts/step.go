package hosts

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/launch/hosts/slurm"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/retry"
)

const (
	// lastSteps is what a launcher keeps of Slurm's KillWait, to clean up after its children.
	lastSteps = 5 * time.Second
	// scriptPatience is how long the script's node may be silent, beyond maxSilence, if Slurm still counts on it.
	scriptPatience = 45 * time.Second
)

var errTerminated = errors.New("stopped by SIGTERM")

// A step says that a host is a node of a Slurm job.
type step struct {
	Job        string
	Restarts   int
	ScriptNode string // empty under salloc
	Nodes      int
	KillWait   time.Duration
}

// A stepWatch is what a host does about the end of its Slurm job, and about the loss of the script's node.
type stepWatch struct {
	step
	*remote
	asked  chan struct{} // closed when Slurm has been asked about a SIGTERM
	ending chan struct{} // closed when it has said that it is ending the job
	why    string        // it is; set before that
}

// watchStep also hides the step from children.
func (r *remote) watchStep(ctx context.Context) *stepWatch {
	w := &stepWatch{step: *r.Step, remote: r, asked: make(chan struct{}), ending: make(chan struct{})}
	if slurm.HideStep(); r.Work != nil {
		slurm.ConfineToNode()
	}
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		<-terms
		w.onTerm(ctx)
		close(w.asked)
		for range terms {
			w.onTerm(ctx)
		}
	}()
	if w.guardsScript() {
		go w.guardScript(ctx)
	}
	return w
}

// onTerm stops the launcher, and kills its children before Slurm kills all. That is not yet
// due while the job is running, as in a preemption's grace time. Another SIGTERM comes then.
func (w *stepWatch) onTerm(ctx context.Context) {
	w.stop(errTerminated)
	grace := w.KillWait - lastSteps
	if grace <= 0 {
		grace = w.KillWait / 2
	}
	kill := time.AfterFunc(grace, w.kill)
	ctx, cancel := context.WithTimeout(ctx, max(grace, lastSteps))
	defer cancel()
	job, err := slurm.Query(ctx, w.Job)
	if err != nil {
		return
	}
	if job.Running && job.Restarts == w.Restarts {
		kill.Stop()
	}
	if why := job.Ending(w.Restarts); why != "" && w.why == "" {
		w.why = why
		close(w.ending)
	}
}

// whyEnding returns why Slurm has stopped this launcher, if it has.
func (w *stepWatch) whyEnding() string {
	if errors.Is(context.Cause(w.running), errTerminated) {
		select {
		case <-w.asked:
		case <-time.After(lastSteps / 2):
		}
	}
	if proc.Closed(w.ending) {
		return w.why
	}
	return ""
}

func (w *stepWatch) guardsScript() bool { return w.ScriptNode != "" && w.ScriptNode != w.Host }

// guardScript requeues the job if the script's node is lost. Under --no-kill, Slurm would let it idle to its time limit.
// A starter that has hung up was only killed, and its script goes on.
func (w *stepWatch) guardScript(ctx context.Context) {
	pace := heartbeatInterval * time.Duration(1+w.Nodes/16) // spares slurmctld
	for since := time.Now(); ctx.Err() == nil; retry.Sleep(ctx, pace/2+rand.N(pace)) {
		if w.silence() < maxSilence {
			since = time.Now()
			continue
		}
		switch job, err := slurm.Query(ctx, w.Job); {
		case err != nil || job.Ending(w.Restarts) != "" || !slices.Contains(job.Nodes, w.Host): // this node may be the lost one
			since = time.Now()
		case !slices.Contains(job.Nodes, w.ScriptNode) || !w.hasHungUp() && time.Since(since) > scriptPatience:
			_ = job.Requeue(ctx) // the next round tries again
		}
	}
}

// outstay returns when the starter has taken the last report. If that never comes, the
// script's node may be lost, and somebody must be left to act.
func (w *stepWatch) outstay(last report) {
	taken := w.hungUp
	if w.joined && w.guardsScript() {
		taken = w.dismissed
	}
	go w.finish(last)
	select {
	case <-taken:
	case <-w.ending:
		select {
		case <-w.ended:
		case <-time.After(lastSteps / 2):
		}
	}
}
