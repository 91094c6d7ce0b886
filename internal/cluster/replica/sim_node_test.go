package replica

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/internal/cluster/storage"
)

var errKilled = errors.New("the simulation killed it")

// A simNode is a machine. Its name is also its address. Only the schedule starts
// and stops it.
type simNode struct {
	sim      *simulation
	name     string
	peers    map[string]string // if it is a founder that has not been wiped
	folder   string
	process  atomic.Pointer[simProcess] // nil while it is down
	slowDisk atomic.Int32
	removing atomic.Bool
	outvoted bool // the others have forgotten writes that it has

	released chan struct{} // closed once the last process has let go of the folder
	powerOn  func()        // set while the power is off
	applied  uint64        // when it last went down
	stored   uint64        // the last index on its disk when it last started
}

// A simProcess is one run of a server.
type simProcess struct {
	*Replica
	killed, powerless atomic.Bool
}

// A simWrite is a write that has begun and is not yet synced.
type simWrite struct {
	node  *simNode
	label string
}

// write lets time pass before a write reaches the folder, whole and synced. A
// process that is gone by then runs no further, and so tidies nothing up.
func (n *simNode) write(p *simProcess, label string) error {
	if p.killed.Load() {
		runtime.Goexit()
	}
	select {
	case n.sim.writes <- simWrite{n, label}:
	default:
	}
	if n.slowDisk.Load() > 0 {
		time.Sleep(n.sim.dice.between(20*time.Millisecond, 200*time.Millisecond))
	}
	time.Sleep(n.sim.dice.between(100*time.Microsecond, 5*time.Millisecond))
	if p.powerless.Load() {
		n.sim.counts.add("writes lost", label)
		runtime.Goexit()
	}
	return nil
}

func (n *simNode) start() {
	if n.process.Load() != nil {
		return
	}
	s, p := n.sim, new(simProcess)
	if n.released != nil {
		<-n.released
	}
	if n.powerOn != nil {
		n.powerOn()
		n.powerOn = nil
	}
	cfg := Config{
		Name: n.name, DataDir: filepath.Join(s.dir, n.folder), RaftAddr: n.name, HTTPAddr: n.name, Peers: n.peers,
		Listener: s.net.listen(n.name), dial: s.net.dialer(n.name),
		QuotaBytes: 1 << 30, SnapshotBytes: 4 << 10,
		Metrics: prometheus.NewRegistry(), Logger: s.log.With("node", n.name),
		Storage: storage.Options{
			BeforeWrite: func(label string) error { return n.write(p, label) },
			Space:       func() (free, total int64) { return 1 << 40, 1 << 40 },
		},
	}
	if n.peers == nil {
		cfg.Discover = func(context.Context) ([]string, error) { return namesOf(s.nodes()), nil }
	}
	var err error
	if p.Replica, err = Start(cfg); err != nil {
		s.t.Fatalf("%s does not start: %v", n.name, err)
	}
	if n.stored = p.raft.LastIndex(); n.stored < n.applied {
		s.t.Errorf("not durable: %s had applied entry %d, but its disk ends at %d", n.name, n.applied, n.stored)
	}
	s.log.Info("started", "node", n.name, "stored", n.stored)
	n.process.Store(p)
	go s.watchIndex(p)
}

// kill ends the process. A write that it has begun still reaches the disk.
func (n *simNode) kill() {
	p := n.process.Swap(nil)
	if p == nil {
		return
	}
	if err := p.Err(); err != nil && !n.mayStopWith(err) {
		n.sim.t.Errorf("%s stopped by itself: %v", n.name, err)
	}
	p.killed.Store(true)
	p.Fail(errKilled)
	p.net.Close()
	released := make(chan struct{})
	n.applied, n.released = p.machine.Index(), released
	n.sim.log.Info("killed", "node", n.name, "applied", n.applied)
	go func() {
		defer close(released)
		if err := p.Close(); err != nil {
			n.sim.t.Errorf("%s does not close: %v", n.name, err)
		}
	}()
}

func (n *simNode) mayStopWith(err error) bool {
	return n.removing.Load() && strings.Contains(err.Error(), "was removed") || n.outvoted && strings.Contains(err.Error(), "contradicts")
}

// cutPower also loses the writes under way, and closes no connection: the others
// hear nothing until the machine is back.
func (n *simNode) cutPower() {
	if p := n.process.Load(); p != nil {
		n.powerOn = n.sim.net.cut(false, around(n.name))
		p.powerless.Store(true)
		n.kill()
	}
}

func (n *simNode) wipe() {
	n.kill()
	n.sim.dismissed.Store(n.name, true)
	n.folder, n.peers, n.applied = n.folder+"+", nil, 0
}

func namesOf(nodes []*simNode) (names []string) {
	for _, n := range nodes {
		names = append(names, n.name)
	}
	return names
}
