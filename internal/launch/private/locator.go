package private

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/retry"
	"github.com/nsd/nsd/internal/settings"
)

const (
	// The pause between looks at a folder doubles from one to the other.
	firstLookGap = 10 * time.Millisecond
	lastLookGap  = 500 * time.Millisecond
	dialLimit    = 2 * time.Second
	// A server is out of reach when it has shown life, and taken no call, for reachLimit.
	reachLimit = 3 * time.Second
	// idleLimit is how long after its last write a command keeps the folder.
	idleLimit = 500 * time.Millisecond
	// handOverGrace spares the launchers of a job that ends a takeover each.
	handOverGrace = time.Second
	// sharingLimit is how long a new folder may take to show on another node.
	sharingLimit = 5 * time.Second
	// A launcher leaves a folder that has failed alone for faultGap, and warns once in warningGap.
	faultGap   = 2 * time.Second
	warningGap = time.Minute
)

// A locator finds a state folder's server for a client. If none is running it starts
// one or, for a command that only reads, serves a copy of the folder.
type locator struct {
	Target
	launcher bool // it needs a server for every call, and keeps the one that it starts

	turn   chan struct{} // guards the rest
	folder *statedir.Folder
	writes bool               // the folder was opened for them
	at     *settings.Location // of own, of copy or of another process's server
	last   *settings.Location // of another process's server, which a failed call need not have left
	own    *server
	copy   *folderCopy
	silent sighting // of a server that takes no call
	served bool     // a launcher has had a server, and its children may be running
	closed bool

	fault          error // that a launcher last met
	failed, warned time.Time

	writing int // calls of a command
	idle    *time.Timer
}

// A sighting is when a server was first found out of reach.
type sighting struct {
	server string
	number uint64
	since  time.Time
	cause  error
}

func newLocator(t Target, launcher bool) *locator {
	return &locator{Target: t, launcher: launcher, turn: make(chan struct{}, 1)}
}

func (l *locator) lock() (unlock func()) {
	l.turn <- struct{}{}
	return func() { <-l.turn }
}

func (l *locator) locate(ctx context.Context, call settings.Call) (*settings.Location, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	needsServer := l.launcher || call.Writes
	switch {
	case l.closed:
		return nil, errors.New("the state folder is closed")
	case time.Since(l.failed) < faultGap:
		return nil, l.fault
	case l.own != nil:
		if err := l.own.replica.Err(); err != nil {
			if _ = l.release(); !errors.Is(err, statedir.ErrTaken) {
				return nil, l.report(err)
			}
		}
	case l.copy != nil && needsServer:
		l.dropCopy()
	case l.copy == nil && call.Failed == l.at:
		l.at = nil
	}
	for gap := firstLookGap; l.at == nil; gap = min(2*gap, lastLookGap) {
		if err := l.find(ctx, needsServer); err != nil {
			return nil, l.report(err)
		} else if l.at != nil {
			break
		}
		if retry.Sleep(ctx, gap/2+rand.N(gap)); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	if l.served = l.launcher; !l.launcher && call.Writes {
		l.holdDuring(ctx)
	}
	return l.at, nil
}

// report makes a fault an outage for a launcher that is under way: its children run on.
func (l *locator) report(err error) error {
	if !l.served {
		return err
	}
	if time.Since(l.warned) > warningGap {
		l.warned = time.Now()
		go warn(fmt.Errorf("%w; work goes on, and calls keep trying", err))
	}
	l.fault, l.failed = fmt.Errorf("%w: %w", settings.ErrNotRunning, err), time.Now()
	return l.fault
}

// find looks at the folder once, and sets l.at unless it is too early to tell.
func (l *locator) find(ctx context.Context, needsServer bool) error {
	status, err := l.look(ctx, needsServer)
	switch {
	case err != nil:
		return err
	case status.Running:
		return l.call(ctx, status, needsServer)
	case !needsServer:
		return l.read(status)
	}
	owner, err := l.folder.Take()
	if err == nil {
		l.own, err = startServer(owner, l.Host, false)
	}
	if err == nil {
		l.at = l.own.at
	} else if !errors.Is(err, statedir.ErrTaken) {
		return err
	}
	return nil
}

// call uses a server that seems to run, if it answers.
func (l *locator) call(ctx context.Context, status statedir.Status, needsServer bool) error {
	s := status.Server
	if s.Contact.Addrs == nil { // it is starting or stopping
		return nil
	}
	if l.silent.server == s.ID && status.Number > l.silent.number && !needsServer {
		return l.read(status)
	}
	at, err := reach(ctx, s.Contact, dialLimit)
	switch {
	case err == nil:
		if l.last == nil || l.last.Token != at.Token || l.last.Addrs[0] != at.Addrs[0] {
			l.last = at
		}
		l.at, l.silent = l.last, sighting{}
	case ctx.Err() != nil:
	case l.silent.server != s.ID:
		l.silent = sighting{s.ID, status.Number, time.Now(), err}
	case status.Number > l.silent.number+2 && time.Since(l.silent.since) > reachLimit:
		l.silent.number, l.silent.since = status.Number, time.Now() // should it die, that is waited out
		return api.Unavailable.Errorf("the server of the state folder %s runs on %s, as process %d, and cannot be reached from here (%v); "+
			"run this there, or once it has ended", l.StateDir, s.Host, s.PID, l.silent.cause)
	}
	return nil
}

// look opens the folder if need be. Only a call that needs a server creates it.
func (l *locator) look(ctx context.Context, needsServer bool) (status statedir.Status, err error) {
	if l.folder != nil && (l.writes || !needsServer) {
		return l.folder.Look()
	}
	for began := time.Now(); ; retry.Sleep(ctx, lastLookGap) {
		folder, err := statedir.Open(l.StateDir, needsServer && l.Cluster == "", l.WrapFS)
		if err == nil {
			status, err = folder.Look()
		}
		switch {
		case err == nil && (l.Cluster == "" || l.Cluster == folder.Cluster()):
			l.folder, l.writes = folder, needsServer
			return status, nil
		case l.Cluster == "" || err != nil && !errors.Is(err, statedir.ErrMissing):
			return status, err
		case err == nil || time.Since(began) > sharingLimit || ctx.Err() != nil:
			host, _ := os.Hostname()
			return status, fmt.Errorf("the state folder %s is not shared: %s does not see what the job's first node wrote there; "+
				"give a --state-dir on a file system that all nodes mount", l.StateDir, host)
		}
	}
}

// read serves a copy until the folder changes. A wait then fails, and comes back here.
func (l *locator) read(status statedir.Status) error {
	began := time.Now()
	c, err := readCopy(l.folder, status)
	if err != nil {
		return err
	}
	l.copy, l.at = c, c.at
	gap := max(2*lastLookGap, 5*time.Since(began)) // so that reading takes a small share of the time
	var check func()
	check = func() {
		defer l.lock()()
		if l.copy != c {
			return
		}
		if now, err := l.folder.Look(); err != nil || now.Number != status.Number || now.Running != status.Running {
			l.dropCopy()
		} else {
			time.AfterFunc(gap, check)
		}
	}
	time.AfterFunc(gap, check)
	return nil
}

func (l *locator) dropCopy() {
	go l.copy.close() // a dump may still be on its way
	l.copy, l.at = nil, nil
}

// holdDuring keeps a command's server for a write, and a little longer for the next.
// A command that goes on to wait must not hold the folder, as others may not reach it here.
func (l *locator) holdDuring(call context.Context) {
	l.writing++
	context.AfterFunc(call, func() {
		defer l.lock()()
		if l.writing--; l.idle != nil {
			l.idle.Reset(idleLimit)
			return
		}
		l.idle = time.AfterFunc(idleLimit, func() {
			defer l.lock()()
			if l.writing > 0 {
				return
			}
			if err := l.release(); err != nil {
				warn(err)
			}
		})
	})
}

func (l *locator) release() error {
	own := l.own
	if own == nil {
		return nil
	}
	l.own, l.at = nil, nil
	return own.close()
}

func (l *locator) close() error {
	defer l.lock()()
	if l.closed = true; l.copy != nil {
		l.dropCopy()
	}
	if l.own != nil && l.launcher {
		l.own.outstay(handOverGrace, false)
	}
	return l.release()
}
