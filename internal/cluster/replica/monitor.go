package replica

import (
	"cmp"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/liveness"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
)

const (
	sweepGap = 40 * time.Millisecond
	// maxStep is the most that counts of the time between two sweeps. The rest was
	// spent paused, or without a quorum, when no member could be heard.
	maxStep = 150 * time.Millisecond
	// maxSilent bounds the members in one report.
	maxSilent = 1000
)

// A monitor tracks, on the leader, when each member and each lease was last heard.
type monitor struct {
	begun chan struct{} // closed once it has taken over from the last leader

	mu sync.Mutex
	// trackers has one for each namespace with any, so that no heartbeat counts in another.
	trackers map[string]*liveness.Tracker
	served   time.Duration // the trackers' clock, as of stepped
	stepped  time.Time
}

func (m *monitor) init() {
	m.begun, m.trackers, m.stepped = make(chan struct{}), map[string]*liveness.Tracker{}, time.Now()
}

// now is called with mu held.
func (m *monitor) now() time.Duration { return m.served + min(time.Since(m.stepped), maxStep) }

// step lets the clock run on, and returns its time and whether anyone is watched.
func (m *monitor) step() (nowMs int64, watching bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.served, m.stepped = m.now(), time.Now()
	return m.served.Milliseconds(), len(m.trackers) > 0
}

// heardMs rounds up, so that a timeout is never early.
func (m *monitor) heardMs() int64 { return m.now().Milliseconds() + 1 }

func (m *monitor) hear(namespace string, who state.Timed) (mark uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if tracker := m.trackers[cmp.Or(namespace, api.DefaultNamespace)]; tracker != nil {
		return tracker.Heartbeat(who, m.heardMs())
	}
	return 0
}

func (m *monitor) clear(namespace string, who state.Timed, mark uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if tracker := m.trackers[cmp.Or(namespace, api.DefaultNamespace)]; tracker != nil {
		tracker.Clear(who, mark)
	}
}

// track is called with mu held.
func (m *monitor) track(n *state.Namespace, who state.Timed, timing state.Timing) {
	if m.trackers[n.Name] == nil {
		m.trackers[n.Name] = new(liveness.Tracker)
	}
	m.trackers[n.Name].Watch(who, timing, m.heardMs())
}

// watchRegistered starts to watch the members and leases that an entry has begun.
func (l *leadership) watchRegistered(outcomes []fsm.Outcome) {
	for _, outcome := range outcomes {
		for _, who := range registered(outcome) {
			l.watch(outcome.Namespace, who)
		}
	}
}

func registered(outcome fsm.Outcome) (begun []state.Timed) {
	for _, result := range outcome.Results {
		switch r := result.Reply.(type) {
		case api.Member:
			begun = append(begun, state.Timed{Member: membership.Ref{Job: r.Job, ID: r.ID, Incarnation: r.Incarnation}})
		case api.Lease:
			begun = append(begun, state.Timed{Lease: r.Lease})
		}
	}
	return begun
}

func (l *leadership) watch(namespace string, who state.Timed) {
	m := &l.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = l.r.state.ReadIn(namespace, func(n *state.Namespace) { // one that has gone has no members
		if timing, live := n.Timing(who); live {
			m.track(n, who, timing)
			m.trackers[n.Name].Heartbeat(who, m.heardMs())
		}
	})
}

// monitorMembers reports silent members and leases for as long as the leadership lasts.
func (l *leadership) monitorMembers() {
	m, view := &l.monitor, l.r.state.View()
	m.mu.Lock()
	for n := range view.Namespaces("") {
		for who, timing := range n.AllTimed() {
			m.track(n, who, timing)
		}
	}
	m.mu.Unlock()
	close(m.begun)

	for more := false; more || pause(l.ctx, sweepGap); {
		// Silence counts only up to a moment at which this server is known to have led.
		nowMs, watching := m.step()
		more = watching && l.confirm(l.ctx) == nil && l.sweep(nowMs)
	}
}

// sweep logs a report for each namespace that has silent members, and says whether
// it had to leave some out.
func (l *leadership) sweep(nowMs int64) (more bool) {
	m := &l.monitor
	var last *batch
	m.mu.Lock()
	for namespace, tracker := range m.trackers {
		var report state.Silence
		missing := l.r.state.ReadIn(namespace, func(n *state.Namespace) { report = silenceIn(n, tracker, nowMs) })
		if missing != nil || tracker.Len() == 0 {
			delete(m.trackers, namespace)
		}
		if report.Len() == 0 {
			continue
		}
		// It is queued before any heartbeat that the tracker hears next.
		if b, _, err := l.queue.add(fsm.Command{Namespace: namespace, Ops: []api.Op{report}}.Encode()); err == nil {
			last, more = b, more || report.Len() == maxSilent
		}
	}
	m.mu.Unlock()
	return last != nil && l.wait(l.ctx, last) == nil && more
}

func silenceIn(n *state.Namespace, tracker *liveness.Tracker, nowMs int64) (report state.Silence) {
	live := func(who state.Timed) bool {
		_, live := n.Timing(who)
		return live
	}
	tracker.Sweep(nowMs, maxSilent, live, report.Add)
	return report
}
