package launch

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
)

// A team is the children of one node in one generation. The first failure stops
// the rest.
type team struct {
	grace     time.Duration
	failed    chan api.Failure // holds the first
	succeeded chan struct{}    // closed when all have exited with 0, unasked
	running   sync.WaitGroup

	mu       sync.Mutex
	children []*child
	left     int // children that have yet to succeed
	stopping bool
}

// startTeam reports a child that cannot be started as one that failed.
func (cfg RunConfig) startTeam(g *guardian, job api.Job, m api.Member) *team {
	processes := cfg.processes(job, m)
	t := &team{grace: cfg.Grace, failed: make(chan api.Failure, 1), succeeded: make(chan struct{}), left: len(processes)}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range processes {
		c, flush := cfg.command(p)
		started, err := g.start(c)
		if err != nil {
			t.ended(p, m.Host, err)
			break
		}
		t.children = append(t.children, started)
		t.running.Go(func() {
			<-started.exited
			t.mu.Lock()
			t.ended(p, m.Host, started.err)
			t.mu.Unlock()
			<-started.gone
			flush()
		})
	}
	return t
}

func (cfg RunConfig) command(p process) (c command, flush func()) {
	c = command{cfg.Args, slices.Concat(cfg.Env, p.env.list()), os.Stdin, cfg.Stdout, cfg.Stderr}
	if !cfg.Prefix {
		return c, func() {}
	}
	prefix := "[" + p.label + "] "
	stdout, stderr := &prefixer{to: cfg.Stdout, prefix: prefix}, &prefixer{to: cfg.Stderr, prefix: prefix}
	c.stdout, c.stderr = stdout, stderr
	if _, set := os.LookupEnv("PYTHONUNBUFFERED"); !set {
		c.env = append(c.env, "PYTHONUNBUFFERED=1") // or the pipe would hold its lines back
	}
	return c, func() { stdout.flush(); stderr.flush() }
}

// ended needs the lock.
func (t *team) ended(p process, host string, err error) {
	switch {
	case t.stopping:
	case err != nil:
		failure := api.Failure{Rank: p.rank, Host: host, Message: err.Error()}
		if p.rank == nil {
			failure.Message = p.label + ": " + failure.Message
		}
		t.failed <- failure
		t.stopLocked(syscall.SIGTERM)
	default:
		if t.left--; t.left == 0 {
			close(t.succeeded)
		}
	}
}

// stop sends sig, and KILL after the grace. It does not wait.
func (t *team) stop(sig syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopLocked(sig)
}

func (t *team) stopLocked(sig syscall.Signal) {
	t.stopping = true
	for _, c := range t.children {
		c.stop(sig, t.grace)
	}
}

func (t *team) signal(sig syscall.Signal) {
	for _, c := range t.children {
		c.signal(sig)
	}
}

// disband stops the children that still run, and waits until all are gone. It
// sends no second signal, which could cut a checkpoint short.
func (t *team) disband() {
	t.mu.Lock()
	if !t.stopping && t.left > 0 {
		t.stopLocked(syscall.SIGTERM)
	}
	t.mu.Unlock()
	t.running.Wait()
}
