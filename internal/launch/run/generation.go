package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/preload"
	"github.com/nsd/nsd/internal/launch/proc"
)

// A Generation is the children of one node, from their start to the job's next reform.
// The first failure stops the rest.
type Generation struct {
	Spec      Spec
	Job       api.Job // at its start
	Member    api.Member
	Session   *client.Session
	Processes []*Process // those that it starts with

	supervisor  *proc.Supervisor
	warm        *preload.Pool
	job         *job
	logs        string // the job's log folder, if it has one
	progress    progress
	failed      chan failure    // holds the first
	succeeded   chan struct{}   // closed when all have exited with 0, unasked
	stopped     context.Context // ends when the children are told to stop
	markStopped context.CancelFunc
	running     sync.WaitGroup

	mu       sync.Mutex
	began    time.Time // the children's own work
	children []rankChild
	deferred []func()
	left     int // children that have yet to succeed
	stopping bool
	slowStop *time.Timer // says what a stop waits for
}

// A rankChild is a Process that has started.
type rankChild struct {
	*proc.Child
	process *Process
	stderr  *proc.Tail
}

// newGeneration has a process for each of m's ranks, with the variables that do not depend on the framework.
func (l *launcher) newGeneration(lifetime context.Context, m api.Member) *Generation {
	g := &Generation{
		Spec: l.spec, Job: l.job.Job, Member: m, Session: l.member.session,
		supervisor: l.Supervisor, warm: l.warm, job: l.job, logs: l.member.logs, progress: progress{file: progressFile(l.tempDir)},
		began: time.Now(), failed: make(chan failure, 1), succeeded: make(chan struct{}),
	}
	g.stopped, g.markStopped = context.WithCancel(lifetime)
	for local := range m.Slots {
		rank := uint32(m.FirstSlot) + local
		env := variables{"NSD_JOB": l.spec.Job, "NSD_JOB_ID": m.Job, "NSD_GENERATION": m.Generation}
		if l.tempDir != "" {
			env[errorFileVariable] = filepath.Join(l.tempDir, fmt.Sprintf("error-%d-%d.json", m.Generation, rank))
		}
		if l.spec.StallTimeout > 0 {
			env["NSD_PROGRESS_FILE"], env["PYTHONFAULTHANDLER"] = g.progress.file, 1
		}
		g.Processes = append(g.Processes, &Process{Label: fmt.Sprint("rank ", rank), Rank: &rank, Args: l.spec.Args, Env: env, Stdin: l.input.File})
	}
	return g
}

// Notef warns the user. It does not block.
func (g *Generation) Notef(format string, args ...any) { g.supervisor.Notef(format, args...) }

// beginWork says that the children have only been starting up so far, and have no work to save.
func (g *Generation) beginWork() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.began) < longestInit {
		g.began = time.Now()
	}
}

func (g *Generation) worked() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.began)
}

// Defer calls f once the children are gone, the last f first.
func (g *Generation) Defer(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deferred = append(g.deferred, f)
}

// Fail fails the generation, unless it is ending already. rank may be nil.
func (g *Generation) Fail(rank *uint32, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var output string
	for _, c := range g.children {
		if rank != nil && c.process.Rank != nil && *c.process.Rank == *rank {
			c.Drain()
			output = c.stderr.Text()
		}
	}
	g.failLocked(rank, err, output)
}

func (g *Generation) failLocked(rank *uint32, err error, output string) {
	if g.stopping {
		return
	}
	select {
	case g.failed <- childFailure(g.Member.Host, rank, err, output):
	default: // a stall came first
	}
	g.stopLocked(syscall.SIGTERM, g.Spec.FailureGrace)
}

// Start starts one more child, which must succeed like the others.
func (g *Generation) Start(p *Process) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.startLocked(p)
}

// startAll counts a child that cannot be started as one that failed.
func (g *Generation) startAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.Processes {
		if err := g.startLocked(p); err != nil {
			g.failLocked(p.Rank, p.labeled(err), "")
		}
	}
}

func (g *Generation) startLocked(p *Process) error {
	if g.stopping || proc.Closed(g.succeeded) {
		proc.CloseAll(p.ExtraFiles)
		return errors.New("the generation is over")
	}
	stderr := &proc.Tail{Limit: api.MaxOutputBytes}
	started, err := g.start(p, stderr)
	if err != nil {
		return err
	}
	c := rankChild{started, p, stderr}
	g.children = append(g.children, c)
	g.left++
	g.running.Go(func() {
		<-c.Exited
		g.ended(c)
		<-c.Gone
	})
	return nil
}

func (g *Generation) ended(c rankChild) {
	err := c.Err
	if c.process.OnExit != nil {
		err = c.process.OnExit(err)
	}
	if path, set := c.process.Env[errorFileVariable].(string); set && err != nil {
		err = withException(err, path)
	}
	if err != nil && lostAPeer(c.stderr.Text()) {
		g.awaitCause()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		g.failLocked(c.process.Rank, c.process.labeled(err), c.stderr.Text())
	} else if g.left--; g.left == 0 && !g.stopping {
		close(g.succeeded)
	}
}

// close ends the generation on this node. Its services end with its lifetime, once the children are gone.
func (g *Generation) close(endLifetime func()) {
	g.stopAndWait()
	endLifetime()
	g.mu.Lock()
	deferred := g.deferred
	g.mu.Unlock()
	for _, f := range slices.Backward(deferred) {
		f()
	}
}
