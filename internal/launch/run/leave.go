package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// leaveTimeout bounds the time to unregister from a cluster that may be down.
const leaveTimeout = 5 * time.Second

// finish waits until the others have left too, which takes a moment. Otherwise the
// next run under the same name could enter this job as a spare, and exit 0 unrun.
func (m *member) finish(ctx context.Context) {
	if !m.leave(true) || m.job.State != api.Ready {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, m.job.ttl()+leaveTimeout)
	defer cancel()
	for job := m.job.Job; job.State == api.Ready; {
		job, _ = m.job.client.Job(ctx, job.Job, client.After(job.Epoch), client.Wait(api.MaxWait)) // an error ends the wait too
	}
}

// finishAlone ends a job of one node by leaving it, however long an outage delays that.
// It returns nil if the job has reformed first.
func (m *member) finishAlone(ctx context.Context) error {
	if err := m.session.Leave(ctx, true); err != nil {
		return err
	}
	m.session = nil
	if err := m.job.check(ctx); !errors.Is(err, api.NotFound) {
		return err
	}
	return errSucceeded // and whoever has waited for that has deleted the job
}

// explainLeaving unregisters a node whose children were stopped in mid-generation, with a
// reason. The other nodes may have reported their broken connections by now.
func (m *member) explainLeaving(why error) {
	if m.session == nil || m.job.State.Closed() { // it has outlived the failure, so it must not be taken for the cause
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout/2)
	defer cancel()
	_, _ = m.job.client.Unregister(ctx, m.unregistration(fmt.Sprintf("it was %.100s", why))) // leave tries again, with no reason
}

func (m *member) unregistration(reason string) api.Unregister {
	return api.Unregister{Job: m.job.id(), ID: m.job.self.id, Incarnation: m.session.Member().Incarnation, Reason: reason}
}

// leave reports whether the launcher has unregistered. If not, it times out.
func (m *member) leave(done bool) bool {
	if m.session == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	s := m.session
	m.session = nil
	return s.Leave(ctx, done) == nil
}
