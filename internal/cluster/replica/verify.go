package replica

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/peer"
	"github.com/nsd/nsd/internal/state"
)

const (
	verifyTimeout = 20 * time.Second
	// Each checkpoint holds on to what has changed since, so few are kept.
	maxCheckpoints = 4
)

var (
	hashMethod     = peer.Method[uint64, string]{Name: "hash"}
	checkpointCall = leaderCall[struct{}, uint64]{"checkpoint",
		func(l *leadership, ctx context.Context, _ struct{}) (uint64, error) {
			b := l.queue.addCheckpoint()
			if err := l.wait(ctx, b); err != nil {
				return 0, err
			}
			return b.index, nil
		},
	}
)

// Verify has every server keep its state at one entry, and compares their hashes.
// Writes go on meanwhile.
func (r *Replica) Verify(ctx context.Context) (api.Verification, error) {
	index, err := checkpointCall.do(ctx, r, true, struct{}{})
	if err != nil {
		return api.Verification{}, asUnavailable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	servers := r.servers()
	hashes := gather(servers, func(s server) (string, error) {
		if s.ID == r.self.ID {
			return r.hashAt(ctx, index)
		}
		if _, err := r.reportOf(ctx, s); err != nil { // do not wait long for one that is silent
			return "", err
		}
		return hashMethod.Call(ctx, r.net, s.target(), index)
	})
	result := api.Verification{Index: index, Equal: true}
	for _, s := range servers {
		a := hashes[s.ID]
		row := api.ServerHash{ID: s.name(), Hash: a.reply}
		if a.err != nil {
			row.Error = api.AsError(a.err).Message
		}
		result.Equal = result.Equal && a.err == nil && a.reply == hashes[servers[0].ID].reply
		result.Servers = append(result.Servers, row)
	}
	return result, nil
}

func (r *Replica) hashAt(ctx context.Context, index uint64) (string, error) {
	if err := r.reach(ctx, index); err != nil {
		return "", err
	}
	view := r.applier.checkpoints.at(index)
	if view == nil {
		return "", api.Unavailable.Errorf("it no longer has its state at index %d; verify again", index)
	}
	return view.Hash().Hash, nil
}

// checkpoints holds the states that may yet be asked for.
type checkpoints struct {
	// applying is held across an entry and its checkpoint, so that whoever has
	// seen the entry's index finds the checkpoint.
	applying sync.Mutex
	states   []*state.State
}

// keep is called with applying held.
func (c *checkpoints) keep(view *state.State) {
	c.states = append(c.states, view)
	if len(c.states) > maxCheckpoints {
		c.states = slices.Delete(c.states, 0, 1)
	}
	index := view.Index
	time.AfterFunc(verifyTimeout, func() {
		c.applying.Lock()
		defer c.applying.Unlock()
		c.states = slices.DeleteFunc(c.states, func(s *state.State) bool { return s.Index == index })
	})
}

func (c *checkpoints) at(index uint64) *state.State {
	c.applying.Lock()
	defer c.applying.Unlock()
	for _, view := range c.states {
		if view.Index == index {
			return view
		}
	}
	return nil
}
