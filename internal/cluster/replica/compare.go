package replica

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
)

const (
	compareGap = 15 * time.Minute
	// recompareGap follows a difference, so that its metric soon ends after a repair.
	recompareGap = time.Minute
)

// A comparer finds out whether the servers' states differ.
type comparer struct {
	replica interface {
		servers() serverList
		Status() api.Status
		Ready() error
		Verify(context.Context) (api.Verification, error)
	}
	log     *slog.Logger
	differs atomic.Bool // the hashes did, when it last compared them
}

// run compares at once if this server has come back with a folder, and from time to
// time while it leads or the hashes differ.
func (c *comparer) run(ctx context.Context, cameBack bool) {
	for due, gap := cameBack, time.Second; due; {
		due = !c.compare(ctx) && pause(ctx, gap)
		if c.replica.Ready() == nil { // each try then costs all servers a hash
			gap = min(2*gap, compareGap)
		}
	}
	for last := time.Now(); pause(ctx, recompareGap); {
		due := c.replica.Status().State == api.Leader && time.Since(last) >= compareGap
		if (due || c.differs.Load()) && c.compare(ctx) {
			last = time.Now()
		}
	}
}

// compare reports whether this server's own hash was among those compared. It has none if its log
// holds another entry in the checkpoint's place. Another server that gives none will compare when it comes back.
func (c *comparer) compare(ctx context.Context) bool {
	if len(c.replica.servers()) == 1 {
		c.differs.Store(false)
		return true
	}
	if c.replica.Ready() != nil {
		return false
	}
	v, err := c.replica.Verify(ctx)
	if err != nil {
		return false
	}
	hashes := slices.DeleteFunc(v.Servers, func(s api.ServerHash) bool { return s.Error != "" })
	differs := slices.ContainsFunc(hashes, func(s api.ServerHash) bool { return s.Hash != hashes[0].Hash })
	if differs && !c.differs.Load() {
		c.log.Error(`the servers' states differ; run nsd cluster verify, and follow "When servers differ" in docs/operating.md`, "index", v.Index)
	}
	if differs || len(hashes) > 1 {
		c.differs.Store(differs)
	}
	self := c.replica.Status().ID
	return slices.ContainsFunc(hashes, func(s api.ServerHash) bool { return s.ID == self })
}
