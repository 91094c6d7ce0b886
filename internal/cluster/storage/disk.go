package storage

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsd/nsd/internal/table/record"
)

const (
	defaultHangLimit = 20 * time.Second
	// The watchdog counts its ticks and reads no clock, so that a process that
	// was paused in mid-write does not take that for a hung disk.
	hangTicks  = 100
	stallTicks = 10
)

// disk watches the folder's I/O. Raft cannot be trusted with a fault: after a
// failed write it panics or goes on with wrong indexes, and behind a hung one it
// leads for ever.
type disk struct {
	dir  string
	opts Options
	stop context.CancelFunc

	begun, ended atomic.Uint64 // writes
	stalled      atomic.Bool
	overlap      atomic.Pointer[overlap] // the latest
}

func (d *disk) watch(opts Options) {
	ctx, stop := context.WithCancel(context.Background())
	d.opts, d.stop = opts, stop
	go d.watchdog(ctx, cmp.Or(opts.HangLimit, defaultHangLimit))
}

func (d *disk) stopWatching() {
	if d.stop != nil {
		d.stop()
	}
}

func (d *disk) watchdog(ctx context.Context, limit time.Duration) {
	ticker := time.NewTicker(limit / hangTicks)
	defer ticker.Stop()
	var seen uint64
	for stuck := 0; stuck < hangTicks; stuck++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if ended := d.ended.Load(); ended != seen || ended == d.begun.Load() {
			seen, stuck = ended, 0
		}
		d.stalled.Store(stuck >= stallTicks)
	}
	_ = d.fail("write to it", fmt.Errorf("the disk has not answered for %v", limit))
}

// write runs a write whose label completes "cannot …".
func (d *disk) write(label string, write func() error) error {
	if err := d.settle(); err != nil {
		return err
	}
	return d.writeNow(label, write)
}

func (d *disk) writeNow(label string, write func() error) error {
	return d.fail(label, d.watched(label, write))
}

// watched runs a write under the watchdog, and leaves its error to the caller.
func (d *disk) watched(label string, write func() error) error {
	d.begun.Add(1)
	defer d.ended.Add(1)
	return safely(func() error {
		if d.opts.BeforeWrite != nil {
			if err := d.opts.BeforeWrite(label); err != nil {
				return err
			}
		}
		return write()
	})
}

// failUnlessPassing is fail for work that Raft can safely try again, which a
// write to the log is not.
func (d *disk) failUnlessPassing(action string, err error) error {
	if err != nil && causeOf(err).passing {
		return d.explain(action, err)
	}
	return d.fail(action, err)
}

// fail reports err, unless it is nil.
func (d *disk) fail(action string, err error) error {
	if err == nil {
		return nil
	}
	err = d.explain(action, err)
	if d.opts.OnFailure != nil {
		d.opts.OnFailure(err)
	}
	return err
}

// safely turns into an error the panic, or the fault in mapped memory, with
// which bbolt meets a damaged file.
func safely(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s is %w: %v", dbFile, record.ErrDamaged, p)
		}
	}()
	return f()
}

// Space returns the free and the total bytes of the folder's file system.
func (s *Store) Space() (free, total int64, err error) { return s.disk.space() }

func (d *disk) space() (free, total int64, err error) {
	if fake := d.opts.Space; fake != nil {
		free, total = fake()
		return free, total, nil
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(d.dir, &fs); err != nil {
		return 0, 0, err
	}
	return int64(fs.Bavail * uint64(fs.Bsize)), int64(fs.Blocks * uint64(fs.Bsize)), nil
}
