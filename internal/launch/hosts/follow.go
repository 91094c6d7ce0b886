package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/launch/run"
)

// A tally is what the starter has learned of the job's end.
type tally struct {
	succeeded bool  // a launcher has said so, which that of nsd run does only of the whole job
	failure   error // of the job, as the first launcher put it
	dropout   error // of the first launcher that has ended for a reason of its own
	stopped   error // why the starter has ended the job
	bySlurm   bool  // it has stopped a launcher
	dropped   error // output that a host could not deliver

	nodes, heard uint32  // the size of the generation that has succeeded, and how many of it have said so
	lost         []*link // those whose launchers have not told how they ended
}

func (t *tally) isKnown() bool {
	return t.succeeded || t.failure != nil || t.stopped != nil || t.bySlurm
}

// add counts a link that has ended, and reports whether its error is just that host's.
func (t *tally) add(l *link) (isOwn bool) {
	if l.end.Nodes > 0 {
		t.nodes, t.heard = l.end.Nodes, t.heard+1
	}
	switch {
	case l.end.BySlurm:
		t.bySlurm = true
	case l.err == nil:
		t.succeeded = true
	case errors.Is(l.err, proc.ErrOutputLost):
		t.succeeded, t.dropped = true, cmp.Or(t.dropped, fmt.Errorf("%s: %w", l.host.Name, l.err))
	case errors.As(l.err, new(*run.Outcome)):
		t.failure = cmp.Or(t.failure, l.err)
	case errors.As(l.err, new(lostError)):
		t.lost = append(t.lost, l)
		return true
	default:
		t.dropout = cmp.Or(t.dropout, fmt.Errorf("on %s: %w", l.host.Name, l.err))
		return true
	}
	return false
}

// outcome is nil only if the job has succeeded, with all its input, and all its output has arrived.
// A host that is lost with its launcher takes nothing along: the job has started again without it.
func (t *tally) outcome(job string, first *link) error {
	switch {
	case !t.isKnown() && len(t.lost) > 0:
		return fmt.Errorf("no launcher of job %q is in touch; nsd ps shows whether it goes on", job)
	case !t.succeeded:
		return cmp.Or(t.failure, t.stopped, t.unfinished(job))
	case len(t.lost) > 0 && t.heard < max(t.nodes, 1):
		return fmt.Errorf("job %q has succeeded, but %w with the connection to %s", job, proc.ErrOutputLost, names(t.lost))
	case first.hasInput.Load() && !first.end.GaveInput:
		return fmt.Errorf("job %q has ended without its standard input, which went to %s", job, first.host.Name)
	}
	return t.dropped
}

// workersOutcome is nil if they have ended as one would alone. A lost worker's tasks go to the others.
func (t *tally) workersOutcome(job string) error {
	if t.succeeded && !t.bySlurm && t.dropout == nil {
		return t.dropped
	}
	return t.unfinished(job)
}

func (t *tally) unfinished(job string) error {
	switch {
	case t.bySlurm:
		return fmt.Errorf("job %q was stopped by Slurm", job)
	case t.dropout != nil:
		return fmt.Errorf("job %q failed: %w", job, t.dropout)
	}
	return fmt.Errorf("every launcher of job %q was lost", job)
}

// follow returns when every launcher has ended or is out of reach.
func (s *starter) follow() error {
	var t tally
	var giveUp <-chan time.Time
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for len(s.links) > 0 {
		select {
		case e := <-s.events:
			if e.answer != nil {
				t.stopped = fmt.Errorf("the launchers were told to stop, as job %q cannot be canceled: %w", s.job(), e.answer.Err)
			} else if s.links = without(s.links, e.link); t.add(e.link) {
				s.goOnWithout(e.link, &t)
			}
		case <-heartbeat.C:
			for _, l := range s.links {
				if l.countSilence() && t.isKnown() { // the shell to a host that has lost power may never end
					l.hangUp()
				}
			}
		case <-s.unread:
			if !t.isKnown() {
				s.cancel(&t)
			}
		case sig := <-s.signals:
			if s.onSignal(sig.(syscall.Signal), &t) && giveUp == nil {
				giveUp = time.After(hangUpTime)
			}
		case <-giveUp:
			return fmt.Errorf("%w; not waiting for %s to stop", t.stopped, names(s.links))
		}
	}
	if s.Work != nil {
		return t.workersOutcome(s.job())
	}
	return t.outcome(s.job(), s.first)
}

// onSignal reports whether it has had the children killed.
func (s *starter) onSignal(sig syscall.Signal, t *tally) (killed bool) {
	switch _, inSlurm := s.Reach.(Allocation); {
	case !asksToStop(sig) || s.Work != nil:
		s.sendAll(order{Signal: sig})
	case sig == syscall.SIGTERM && inSlurm: // which the launchers may have from Slurm as well
		t.stopped = cmp.Or(t.stopped, errTerminated)
		s.sendAll(order{Signal: sig})
	case t.stopped == nil:
		s.Notef("canceling job %q; its children have %v to stop, and another Ctrl-C kills them", s.job(), s.Run.Grace)
		s.cancel(t)
	case sig != syscall.SIGTERM:
		s.sendAll(order{Kill: true})
		return true
	}
	return false
}

// goOnWithout fails the job if the others would wait for this host in vain.
func (s *starter) goOnWithout(l *link, t *tally) {
	s.Notef("%s: %v", l.host.Name, l.err)
	if !t.isKnown() && len(s.links) < s.needed() && s.needed() <= len(s.Hosts) {
		s.sendAll(order{Abort: fmt.Sprintf("on %s: %.1000s; too few nodes are left", l.host.Name, l.err)})
	}
}

// cancel ends the job, or lets workers finish their tasks.
func (s *starter) cancel(t *tally) {
	if s.Work != nil {
		s.sendAll(order{Signal: syscall.SIGINT})
		return
	}
	t.stopped = &run.Outcome{Job: s.job(), Kind: run.Canceled}
	s.sendAll(order{Cancel: true})
}
