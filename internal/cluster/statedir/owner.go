package statedir

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/retry"
)

const (
	// lifeGap is how long an owner goes without a commit.
	lifeGap = time.Second
	// lease is for how long after it began a commit an owner is sure to be one. A
	// takeover succeeds only if the record before it has stood for [DeadAfter].
	lease = DeadAfter / 2
	// A shared file system is everybody's. After a burst, commits keep a gap, in which
	// writes collect.
	commitGap   = 25 * time.Millisecond
	commitBurst = 100
	spaceGap    = 5 * time.Second
)

var errEnded = errors.New("its server has ended")

// An Owner is the one process that can commit to a folder. It is safe for concurrent
// use. Its calls wait for as long as the file system stalls.
type Owner struct {
	fs      FS
	cluster string
	term    uint64
	local   bool // nobody else has to share the file system
	explain func(action string, err error) error

	ctx        context.Context // ends when it fails or is closed
	stop       context.CancelCauseFunc
	background sync.WaitGroup
	server     atomic.Pointer[Server]
	shown      atomic.Pointer[time.Time] // when the last commit began
	space      atomic.Pointer[[2]int64]  // free and total
	due        time.Time                 // of the next commit, were there no bursts; only Pace uses it

	turn      turn // guards the rest
	committed *Server
	number    uint64 // of the last record
	segment   *segment
	contents
	writing string // the snapshot that is being written
	posted  []Notice
}

// A turn is a lock that is held across calls. On a sync.Mutex they would stop a simulated clock.
type turn chan struct{}

func (t turn) take() (release func()) {
	t <- struct{}{}
	return func() { <-t }
}

// Take makes this process the owner, if the folder is still as [Folder.Look] found it
// and no server was running. Otherwise it returns [ErrTaken].
func (f *Folder) Take() (*Owner, error) {
	const action = "write to it"
	o := &Owner{fs: f.fs, cluster: f.cluster.ID, explain: f.Explain, turn: make(turn, 1)}
	if dir, ok := f.fs.(dirFS); ok {
		o.local = dir.isLocal()
	}
	err := patiently(func() (err error) {
		if err = f.look(); err == nil && f.running() {
			return ErrTaken
		} else if err != nil {
			return err
		}
		// A copy may have left it out, being empty. Every commit would then seem to have lost a race.
		if _, err := f.fs.ReadDir(inSegments(f.head.segment, draftsDir)); err != nil {
			return err
		}
		o.contents, err = f.readContents()
		return err
	})
	if err != nil {
		return nil, f.Explain("open it", err)
	}
	if f.head.Number == 0 { // the founder may have died before it synced the cluster file's name
		if err := syncDir(f.fs, "."); err != nil {
			return nil, f.Explain(action, err)
		}
	}
	host, _ := os.Hostname()
	o.server.Store(&Server{ID: storage.RandomID(), Host: host, PID: os.Getpid()})
	o.number, o.term, o.segment = f.head.Number, f.head.Number+1, newSegment(f.fs, f.head.segment)
	if err := o.publish(commit{}); err != nil {
		o.segment.close()
		return nil, f.Explain(action, err)
	}
	o.ctx, o.stop = context.WithCancelCause(context.Background())
	o.background.Go(o.showLife)
	o.background.Go(o.measureSpace)
	return o, nil
}

// Cluster returns the cluster's ID.
func (o *Owner) Cluster() string { return o.cluster }

// Term is higher than that of every earlier owner.
func (o *Owner) Term() uint64 { return o.term }

// Explain is [Folder.Explain].
func (o *Owner) Explain(action string, err error) error { return o.explain(action, err) }

// Done is closed when the owner has failed, has found itself replaced, or is closed.
func (o *Owner) Done() <-chan struct{} { return o.ctx.Done() }

// Err says why Done is closed.
func (o *Owner) Err() error { return context.Cause(o.ctx) }

// Replay gives an empty machine the folder's state.
func (o *Owner) Replay(m Machine) error {
	release := o.turn.take()
	c := o.contents
	release()
	return o.explain("read it", patiently(func() error { return cmp.Or(o.Err(), c.replay(o.fs, m)) }))
}

// Append returns once the entries are in the folder. After an error they may be or not,
// and the owner has failed.
func (o *Owner) Append(entries []Entry) error {
	defer o.turn.take()()
	return o.commit(commit{Entries: entries})
}

func (o *Owner) commit(c commit) error {
	if o.Err() != nil {
		return o.Err()
	}
	var err error
	if o.number+1-numberOf(o.segment.name) >= segmentRecords {
		err = o.rotate(o.contents)
	}
	if err == nil {
		err = o.publish(c)
	}
	return o.fail(err)
}

func (o *Owner) fail(err error) error {
	if err = o.explain("write to it", err); err != nil {
		o.stop(err)
	}
	return err
}

func (o *Owner) publish(c commit) error {
	began, server := time.Now(), o.server.Load()
	c.Cluster, c.Number, c.Server = o.cluster, o.number+1, *server
	if err := o.segment.publish(c); err != nil {
		return err
	}
	o.number, o.committed, o.entries = c.Number, server, append(o.entries, c.Entries...)
	o.shown.Store(&began)
	if first := numberOf(o.segment.name); c.Number == first || c.Number == o.term {
		keep := o.files()
		o.background.Go(func() { sweep(o.fs, first, keep) })
	}
	return nil
}

// showLife commits whenever nothing else has for a while.
func (o *Owner) showLife() {
	for retry.Sleep(o.ctx, lifeGap); o.Err() == nil; retry.Sleep(o.ctx, lifeGap) {
		release := o.turn.take()
		if time.Since(*o.shown.Load()) >= lifeGap/2 {
			_ = o.commit(commit{}) // a failure ends the loop
		}
		release()
		o.repost()
	}
}

// Confirm returns nil if this process was the owner at some time during the call.
// Out of touch with the folder, it waits.
func (o *Owner) Confirm(ctx context.Context) error {
	for {
		sure := time.Since(*o.shown.Load()) < lease
		if err := cmp.Or(o.Err(), ctx.Err()); sure || err != nil {
			return err
		}
		retry.Sleep(ctx, commitGap)
	}
}

// Pace waits until it is fair to append again. One goroutine calls it at a time.
func (o *Owner) Pace(ctx context.Context) {
	if o.local {
		return
	}
	if now := time.Now(); o.due.Before(now) {
		o.due = now
	}
	if o.due = o.due.Add(commitGap); time.Until(o.due) > commitBurst*commitGap {
		retry.Sleep(ctx, time.Until(o.due)-commitBurst*commitGap)
	}
}

func (o *Owner) measureSpace() {
	for ; o.Err() == nil; retry.Sleep(o.ctx, spaceGap) {
		if free, total, err := o.fs.Space(); err == nil {
			o.space.Store(&[2]int64{free, total})
		}
	}
}

// Space returns the file system's free and total bytes as last measured, or zeros.
func (o *Owner) Space() (free, total int64) {
	space := cmp.Or(o.space.Load(), new([2]int64))
	return space[0], space[1]
}

// Close says in the folder that its server has ended, so that the next need not wait.
// Call it once.
func (o *Owner) Close() error {
	o.stop(errEnded) // first, so that it confirms no more reads
	defer o.background.Wait()
	defer o.turn.take()()
	defer o.segment.close()
	if errors.Is(o.Err(), ErrTaken) {
		return nil
	}
	o.unpost()
	o.Withdraw()
	if err := o.publish(commit{Ended: true}); err == nil {
		_ = o.replace(Notice{endFile, seal(o.number)}) // it only helps to notice damage
	} else if !errors.Is(err, ErrTaken) {
		return o.explain("write to it", err)
	}
	return nil
}
