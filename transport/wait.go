package transport

import (
	"cmp"
	"context"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

// patience is the parameters of a request that may wait.
type patience struct {
	Wait  time.Duration `json:"wait"  in:"query"`
	Stale bool          `json:"stale" in:"query"`
}

// check must pass before anything is written or waited for.
func (p patience) check() error {
	if p.Wait < 0 || p.Wait > api.MaxWait {
		return api.BadRequest.Errorf(`the query parameter "wait" is %v; give 0s to %v`, p.Wait, api.MaxWait)
	}
	return nil
}

// A probe looks at the state, notes the answer so far, and reports whether that
// ends the wait. It runs under the machine's read lock.
type probe func(*state.Namespace) (done bool)

var (
	errCutOff   = api.Unavailable.Errorf("this server has lost touch with the quorum; retry on another")
	errStopping = api.Unavailable.Errorf("this server is shutting down; retry on another")
	errGone     = api.Unavailable.Errorf("the client closed its connection")
)

// await probes the state whenever a topic changes, until the probe is done or
// the time is up. If it returns nil, the last probe's answer is the reply, and
// is linearizable unless stale was asked for. After a write, it sees that write.
func (c *call) await(p patience, look probe, topics ...notify.Topic) error {
	if p.Wait > 0 {
		done, err := c.block(p, func(w *wait) (bool, error) { return c.watchOnce(w, look, topics) })
		if done || err != nil {
			return err
		}
	}
	if err := c.catchUp(p.Stale); err != nil {
		return err
	}
	_, err := c.probe(look)
	return err
}

// awaitIn is await within a job, where every wait ends when that is closed or gone.
func (c *call) awaitIn(job uint32, p patience, look probe, topics ...notify.Topic) error {
	return c.await(p, func(s *state.Namespace) bool {
		pulse, err := s.Members.Pulse(job)
		return look(s) || err != nil || pulse.State.Closed()
	}, append(topics, notify.Job(job))...)
}

func (c *call) probe(look probe) (done bool, err error) {
	err = c.read(func(s *state.Namespace) { done = look(s) })
	return done, err
}

// A wait is what, apart from a change, can wake a request.
type wait struct {
	ctx    context.Context // ends with the client, the server or the grant
	stale  bool
	timer  *time.Timer
	timeUp bool
}

// block repeats round until that is done or the time is up.
func (c *call) block(p patience, round func(*wait) (done bool, err error)) (done bool, err error) {
	return c.blockFrom(false, p, round)
}

// blockFrom is block, which does not catch up first if the machine is known to be recent enough.
func (c *call) blockFrom(recent bool, p patience, round func(*wait) (done bool, err error)) (done bool, err error) {
	if err := c.take(c.waits, 1); err != nil {
		return false, err
	}
	defer c.release(c.waits, 1)
	c.waiters.Add(1)
	defer c.waiters.Add(-1)
	ctx, cancel := context.WithCancel(c.r.Context())
	defer cancel()
	defer context.AfterFunc(c.stopping, cancel)()
	defer c.guard.onRevoke(c.grant, cancel)()
	w := &wait{ctx: ctx, stale: p.Stale, timer: time.NewTimer(p.Wait)}
	defer w.timer.Stop()

	// One Sync is enough: from then on the machine only moves forward.
	if !p.Stale && !recent {
		err = c.backend.Sync(ctx)
	}
	for !done && !w.timeUp && err == nil {
		done, err = round(w)
	}
	switch {
	case err == nil:
		return done, nil
	case c.stopping.Err() != nil:
		return done, errStopping
	}
	return done, cmp.Or(c.guard.checkGrant(c.grant), err)
}

// watchOnce probes and, unless that is done, sleeps until something happens.
func (c *call) watchOnce(w *wait, look probe, topics []notify.Topic) (done bool, err error) {
	change, stop := c.store.Watch(topics...)
	defer stop()
	if done, err := c.probe(look); done || err != nil {
		return done, err
	}
	return false, c.sleep(w, change, nil)
}

// sleep returns nil when either channel is closed or the time is up.
func (c *call) sleep(w *wait, change, woken <-chan struct{}) error {
	defer func(start time.Time) { c.slept += time.Since(start) }(time.Now())
	var cutOff <-chan struct{}
	if !w.stale {
		cutOff = c.backend.CutOff()
	}
	select {
	case <-change:
	case <-woken:
	case <-w.timer.C:
		w.timeUp = true
	case <-cutOff:
		return errCutOff
	case <-w.ctx.Done():
		return errGone
	}
	return c.guard.checkGrant(c.grant)
}

// A subject is something within a job that a read can wait for.
type subject[Reply any] interface {
	job() uint32
	topic() notify.Topic
	// get returns the answer so far, and whether that is the one waited for.
	get(*state.Namespace) (reply Reply, done bool, err error)
}

// watch returns a route that reads a subject, or waits for it.
func watch[S subject[Reply], Reply any](pattern string) route {
	type request struct {
		Subject  S
		Patience patience
	}
	return answer(pattern, func(c *call, req request) (reply Reply, refusal error) {
		if err := req.Patience.check(); err != nil {
			return reply, err
		}
		err := c.awaitIn(req.Subject.job(), req.Patience, func(s *state.Namespace) (done bool) {
			reply, done, refusal = req.Subject.get(s)
			return done
		}, req.Subject.topic())
		return reply, cmp.Or(err, refusal)
	})
}

// lookup returns a route that resolves a name which, once known, never changes.
// A node that holds it therefore answers alone.
func lookup[Reply any](pattern string, topic func(string) notify.Topic, get func(*state.Namespace, string) (Reply, error)) route {
	type request struct {
		Name     string `json:"name" in:"path"`
		Patience patience
	}
	return answer(pattern, func(c *call, req request) (reply Reply, missing error) {
		if err := req.Patience.check(); err != nil {
			return reply, err
		}
		look := func(s *state.Namespace) bool {
			reply, missing = get(s, req.Name)
			return missing == nil
		}
		if known, _ := c.probe(look); !known { // await meets any error again
			if err := c.await(req.Patience, look, topic(req.Name)); err != nil {
				return reply, err
			}
		}
		return reply, missing
	})
}
