package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/run"
)

// An outcome is what the starter has learned of the job's end.
type outcome struct {
	succeeded bool  // a launcher has exited with 0, which it does only if the whole job has succeeded
	failure   error // of the job, as the first launcher put it
	stopped   error // why the starter has ended the job
}

func (o outcome) isKnown() bool { return o.succeeded || o.failure != nil || o.stopped != nil }

// follow returns when every launcher has ended or is out of reach.
func (s *starter) follow(ctx context.Context) error {
	var o outcome
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for len(s.links) > 0 {
		select {
		case l := <-s.ended:
			s.links = without(s.links, l)
			s.noteEnd(ctx, l, &o)
		case <-heartbeat.C:
			for _, l := range s.links {
				// The shell to a host that has lost power may never end.
				if l.send(order{}); l.silence.Add(1) > maxMissedHeartbeats && o.isKnown() {
					l.hangUp()
				}
			}
		case <-s.readerGone:
			if !o.isKnown() {
				o.stopped = s.cancel(ctx)
			}
		case sig := <-s.signals:
			switch {
			case !asksToStop(sig):
				s.sendAll(order{Signal: sig.(syscall.Signal)})
			case o.stopped != nil:
				return fmt.Errorf("%w; not waiting for %s to stop", o.stopped, names(s.links))
			default:
				o.stopped = s.cancel(ctx)
			}
		}
	}
	if o.succeeded {
		return nil
	}
	return cmp.Or(o.failure, o.stopped, fmt.Errorf("no launcher of job %q is in touch; nsd ps shows whether it goes on", s.Launcher.Job))
}

func isAboutJob(err error) bool { return errors.As(err, new(*run.Outcome)) }

func (s *starter) noteEnd(ctx context.Context, l *link, o *outcome) {
	switch needed := int(s.Launcher.MinNodes); {
	case l.err == nil:
		o.succeeded = true
	case isAboutJob(l.err):
		o.failure = cmp.Or(o.failure, l.err)
	case !o.isKnown() && len(s.links) < needed && needed <= len(s.Hosts):
		// If the job has yet to form, the others would wait for this one in vain.
		if job, err := s.client.Job(ctx, s.job); err == nil && job.State == api.Forming && job.Generation == 1 {
			why := fmt.Sprintf("on %s: %.1000s", l.host.Name, l.err)
			if _, err := s.client.Abort(ctx, s.job, why); err == nil { // or else their join times out
				o.failure = fmt.Errorf("job %q failed: %s", s.Launcher.Job, why)
			}
		}
	}
}

// cancel ends the job or, if the cluster is out of reach, its launchers. It returns the outcome to report.
func (s *starter) cancel(ctx context.Context) error {
	_, err := s.client.CancelJob(ctx, s.job)
	if err != nil && !errors.Is(err, api.Unavailable) && !errors.Is(err, api.OutcomeUnknown) {
		_, err = s.client.Abort(ctx, s.job, "it was canceled") // all that a cluster at format 1 can do
	}
	if err != nil {
		s.sendAll(order{Signal: syscall.SIGTERM})
		return fmt.Errorf("the launchers were told to stop, as job %q cannot be canceled: %w", s.Launcher.Job, err)
	}
	return fmt.Errorf("job %q was canceled", s.Launcher.Job)
}

func (s *starter) sendAll(o order) {
	for _, l := range s.links {
		l.send(o)
	}
}
