package replica

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
)

// This release takes no request of a client at format 1. It still votes, leads and logs
// what older servers forward, so that they serve until the last of them is replaced.
// Heartbeats pass too, or members would time out while that one is down.

const raiseRetryPause = 250 * time.Millisecond

// leaveFormat1 raises a cluster that is at format 1, or names the servers that it waits for.
func (r *Replica) leaveFormat1(ctx context.Context) error {
	if r.machine.Format() > 1 {
		return nil
	}
	if err := r.sync(ctx); err != nil || r.machine.Format() > 1 { // it was only behind
		return err
	}
	var awaited []string
	servers := r.servers()
	reports := r.reports(ctx, servers)
	for _, s := range servers {
		if reports[s.ID].reply.Format < r.cfg.maxFormat { // or it does not answer
			awaited = append(awaited, strconv.Quote(s.name()))
		}
	}
	if len(awaited) > 0 {
		return api.Unavailable.Errorf("the cluster is at format 1, and this release serves it only once every server runs it; "+
			"it waits for %s: restart each with this release, or take it out with `nsd cluster remove`", strings.Join(awaited, ", "))
	}
	_, err := upgradeCall.do(ctx, r, true, r.cfg.maxFormat)
	if errors.Is(err, api.Conflict) || errors.Is(err, api.OutcomeUnknown) { // the leader has missed a server, or is gone
		return api.Unavailable.Errorf("%s", api.AsError(err).Message)
	}
	if err != nil {
		return err
	}
	return r.sync(ctx)
}

// raiseFormat1 keeps trying, so that the cluster is raised even if no request comes.
func (l *leadership) raiseFormat1() {
	for said := ""; ; {
		err := l.r.leaveFormat1(l.ctx)
		if err == nil || !pause(l.ctx, raiseRetryPause) {
			return
		}
		if why := api.AsError(err).Message; why != said {
			l.r.log.Warn("waiting for the cluster: " + why)
			said = why
		}
	}
}
