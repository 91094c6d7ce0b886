package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// ownedPrefix starts the keys that go with their launcher. All nodes of a job must agree on it, whatever their release.
const ownedPrefix = "nsd-run/"

// A progress notices that a node's children have written output or touched a file.
type progress struct {
	wrote   atomic.Bool
	file    string
	touched time.Time
}

func progressFile(tempDir string) string { return filepath.Join(tempDir, "progress") }

func (p *progress) Write(data []byte) (int, error) {
	p.wrote.Store(true)
	return len(data), nil
}

// made reports whether there has been any since the last call.
func (p *progress) made() bool {
	before := p.touched
	if info, err := os.Stat(p.file); err == nil {
		p.touched = info.ModTime()
	}
	return p.wrote.Swap(false) || !p.touched.Equal(before)
}

// A stallWatcher finds out when all nodes of a generation have been quiet for the
// timeout. A node holds a key in the job for as long as it has, and node 0 counts
// those while it has too. So a job that makes progress everywhere makes no calls,
// and a call that fails can only delay the verdict.
type stallWatcher struct {
	*Generation
	keys   client.Meta
	prefix string

	holdsKey  bool // or may
	announced bool
	sightings int // of all keys, in a row
}

// watchForStall returns when ctx ends, or once it has failed the generation.
func watchForStall(ctx context.Context, g *Generation) {
	timeout := g.Spec.StallTimeout
	w := &stallWatcher{Generation: g, keys: g.Session.OwnedMeta(), prefix: fmt.Sprintf("%squiet/%d/", ownedPrefix, g.Member.Generation)}
	defer w.announce(ctx, false)
	step := min(max(timeout/10, 10*time.Millisecond), time.Second)
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	// Ticks are counted, not time, so that a launcher that was suspended sees no stall.
	for quiet := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if quiet += step; g.progress.made() || g.supervisor.Stdout.Behind() || g.supervisor.Stderr.Behind() { // a rank may be waiting for a pager
			quiet, w.sightings = 0, 0
		}
		if *g.Member.Rank != 0 {
			w.announce(ctx, quiet >= timeout)
		} else if quiet >= timeout {
			if w.countKeys(ctx) != nil {
				quiet = 0 // during an outage, nodes that woke up could not say so
			}
			if w.sightings == 2 { // a node that has just woken up has had time to say so
				w.fail()
				return
			}
		}
	}
}

// announce tries once to bring the node's key up to date.
func (w *stallWatcher) announce(ctx context.Context, quiet bool) {
	switch key := fmt.Sprint(w.prefix, *w.Member.Rank); {
	case quiet && !w.announced:
		_, err := w.keys.Put(ctx, key, nil)
		w.holdsKey, w.announced = true, err == nil
	case !quiet && w.holdsKey:
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		_, err := w.Session.Meta().Delete(ctx, key) // an owner here would need format 3
		w.holdsKey, w.announced = err != nil, false
	}
}

func (w *stallWatcher) countKeys(ctx context.Context) error {
	sightings, quiet := w.sightings, uint32(1)
	w.sightings = 0
	for _, err := range w.keys.List(ctx, w.prefix) {
		if err != nil {
			return err
		}
		quiet++
	}
	if quiet == w.Member.Size {
		w.sightings = sightings + 1
	}
	return nil
}

// fail leaves the children running, since every node must hear of the stall before
// any stack is taken.
func (w *stallWatcher) fail() {
	generation := w.Member.Generation
	message := fmt.Sprintf("generation %d stalled: no rank has written output or touched $NSD_PROGRESS_FILE for %v", generation, w.Spec.StallTimeout)
	select {
	case w.failed <- failure{Outcome: Outcome{Kind: Stalled, Generation: generation, Message: message}}:
	default:
	}
}

// stalledIn reports whether the job, as last read, says that a generation has ended in a stall.
func (j *job) stalledIn(ctx context.Context, generation uint64) bool {
	last := j.lastFailure()
	if j.State == api.Failed {
		last = Outcome{Message: j.AbortMessage}
	}
	if last.Message == "" {
		return false
	}
	last = j.lookUp(ctx, last)
	return last.Kind == Stalled && last.Generation == generation
}
