package transport

import (
	"context"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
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
type probe func(*fsm.State) (done bool)

var (
	errCutOff   = api.Unavailable.Errorf("this node has lost touch with the quorum; retry on another")
	errStopping = api.Unavailable.Errorf("this node is shutting down; retry on another")
	errGone     = api.Unavailable.Errorf("the client closed its connection")
)

// await probes the state whenever the topic changes, until the probe is done or
// the time is up. If it returns nil, the last probe's answer is the reply, and
// is linearizable unless stale was asked for. After a write, it sees that write.
func (c *call) await(p patience, topic fsm.Topic, look probe) error {
	if p.Wait > 0 {
		if done, err := c.block(p, topic, look); done || err != nil {
			return err
		}
	}
	if err := c.catchUp(p.Stale); err != nil {
		return err
	}
	c.probe(look)
	return nil
}

func (c *call) probe(look probe) (done bool) {
	c.backend.Machine().Read(func(s *fsm.State) { done = look(s) })
	return done
}

// block is the part of a wait before its time is up.
func (c *call) block(p patience, topic fsm.Topic, look probe) (done bool, err error) {
	if err := c.waiters.take(1); err != nil {
		return false, err
	}
	defer c.waiters.release(1)
	timeUp := time.NewTimer(p.Wait)
	defer timeUp.Stop()
	ctx, cancel := context.WithCancel(c.r.Context())
	defer cancel()
	defer context.AfterFunc(c.stopping, cancel)()

	// One Sync is enough: from then on the machine only moves forward.
	if !p.Stale {
		err = c.backend.Sync(ctx)
	}
	for changed := true; changed && err == nil; {
		done, changed, err = c.watchOnce(ctx, p, topic, look, timeUp.C)
	}
	if err != nil && c.stopping.Err() != nil {
		err = errStopping
	}
	return done, err
}

// watchOnce probes and, unless that is done, sleeps until something happens.
func (c *call) watchOnce(ctx context.Context, p patience, topic fsm.Topic, look probe, timeUp <-chan time.Time) (done, changed bool, err error) {
	change, stop := c.backend.Machine().Watch(topic)
	defer stop()
	if c.probe(look) {
		return true, false, nil
	}
	var cutOff <-chan struct{}
	if !p.Stale {
		cutOff = c.backend.CutOff()
	}
	select {
	case <-change:
		return false, true, nil
	case <-timeUp:
		return false, false, nil
	case <-cutOff:
		return false, false, errCutOff
	case <-ctx.Done():
		return false, false, errGone
	}
}

// lookup returns a route that resolves a name which, once known, never changes.
// A node that holds it therefore answers alone.
func lookup[Reply any](pattern string, topic func(string) fsm.Topic, get func(*fsm.State, string) (Reply, error)) route {
	type request struct {
		Name     string `json:"name" in:"path"`
		Patience patience
	}
	return answer(pattern, func(c *call, req request) (reply Reply, missing error) {
		if err := req.Patience.check(); err != nil {
			return reply, err
		}
		look := func(s *fsm.State) bool {
			reply, missing = get(s, req.Name)
			return missing == nil
		}
		if !c.probe(look) {
			if err := c.await(req.Patience, topic(req.Name), look); err != nil {
				return reply, err
			}
		}
		return reply, missing
	})
}
