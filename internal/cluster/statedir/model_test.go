package statedir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsd/nsd/internal/table/record"
)

func TestMain(m *testing.M) {
	segmentRecords = 6
	m.Run()
}

// A ledger is a machine that gives each entry the next ID, which is its index.
type ledger []string

func (l *ledger) Restore(r io.Reader) error {
	data, err := io.ReadAll(r)
	return cmp.Or(err, record.Unseal(data, l))
}

func (l *ledger) Replay(index, _ uint64, entry []byte) error {
	if *l = append(*l, string(entry)); index != uint64(len(*l)) {
		return fmt.Errorf("entry %d came as number %d", index, len(*l))
	}
	return nil
}

func (l ledger) save(w io.Writer) error {
	_, err := w.Write(record.Seal(l))
	return err
}

// A world is processes on one model, and all that they have acknowledged.
type world struct {
	*nfs
	processes sync.WaitGroup
	writes    atomic.Int64

	mu     sync.Mutex
	acked  map[int]string
	last   int // the highest ID of those
	owners int
	faults []error
}

func newWorld(seed uint64, bug string) *world {
	w := &world{nfs: newNFS(seed), acked: map[int]string{}}
	w.bug = bug
	return w
}

func (w *world) faultf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, fmt.Errorf(format, args...))
}

func (w *world) acknowledge(id int, value string) {
	w.mu.Lock()
	other, given := w.acked[id]
	w.acked[id], w.last = value, max(w.last, id)
	w.mu.Unlock()
	if given {
		w.faultf("the ID %d went to %s and to %s", id, other, value)
	}
}

func (w *world) lastID() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

// check wants a ledger that has at least so many IDs, each as it was acknowledged.
func (w *world) check(who string, l ledger, least int) {
	if len(l) < least {
		w.faultf("%s has %d IDs, after %d were acknowledged", who, len(l), least)
	}
	for i, value := range l {
		w.mu.Lock()
		acked, ok := w.acked[i+1]
		w.mu.Unlock()
		if ok && acked != value {
			w.faultf("%s has %s for the ID %d, which went to %s", who, value, i+1, acked)
		}
	}
}

// A plan is what a process does once it owns the folder.
type plan struct {
	writes, snapshotEvery int
	idle                  time.Duration // after each write
}

// take waits for the folder, as a command does.
func take(m FS) (*Owner, error) {
	f := &Folder{fs: m, path: "model"}
	err := f.found()
	for status := (Status{}); err == nil; time.Sleep(200 * time.Millisecond) {
		if status, err = f.Look(); err == nil && !status.Running {
			if o, err := f.Take(); !errors.Is(err, ErrTaken) {
				return o, err
			}
		}
	}
	return nil, err
}

// serve is the life of a process that writes.
func (w *world) serve(m *mount, p plan) error {
	least := w.lastID()
	o, err := take(m)
	if err != nil {
		return err
	}
	defer o.Close()
	var l ledger
	if err := o.Replay(&l); err != nil {
		return err
	}
	w.check("a new owner", l, least)
	w.mu.Lock()
	w.owners++
	w.mu.Unlock()

	var snapshot sync.WaitGroup
	defer snapshot.Wait()
	for i := 1; i <= p.writes; i++ {
		value := fmt.Sprint("write ", w.writes.Add(1))
		if err := o.Append([]Entry{{Index: uint64(len(l) + 1), Term: o.Term(), Data: []byte(value)}}); err != nil {
			return err
		}
		l = append(l, value)
		if w.acknowledge(len(l), value); i%p.snapshotEvery == 0 {
			snapshot.Wait()
			view := slices.Clone(l)
			snapshot.Go(func() { _ = o.Compact(uint64(len(view)), view.save) })
		}
		time.Sleep(p.idle)
		if least := w.lastID(); o.Confirm(context.Background()) == nil {
			w.check("a confirmed read", l, least)
		}
	}
	return nil
}

// end cuts the power once all have gone. The folder must then open, with every write.
func (w *world) end() error {
	w.processes.Wait()
	w.cutPower()
	w.stale, w.repeat, w.stall = 0, 0, 0
	if err := w.serve(w.mount(), plan{writes: 2 * int(segmentRecords), snapshotEvery: 100}); err != nil {
		w.faultf("the folder does not open: %w", err)
	}
	if files := len(w.names); files > 40 && w.bug == "" {
		w.faultf("%d files are left", files)
	}
	return errors.Join(w.faults...)
}

// chaos starts, stops, kills and pauses processes at random.
func chaos(t *testing.T, seed uint64, bug string) (w *world, err error) {
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, bug)
		w.stale, w.repeat, w.stall = 0.1, 0.05, 0.001
		for range 25 {
			m := w.mount()
			m.step = func() {
				if w.chance(0.0005) {
					m.kill()
				} else if w.chance(0.002) {
					m.pause(w.upTo(6 * DeadAfter))
				}
			}
			w.processes.Go(func() {
				if l := new(ledger); w.chance(0.2) && (&Folder{fs: m}).Read(l) == nil {
					w.check("a reader", *l, 0) // whose cache may be old
				}
				_ = w.serve(m, plan{int(w.upTo(20)), 1 + int(w.upTo(8)), w.upTo(2*time.Second) >> w.upTo(12)})
			})
			time.Sleep(w.upTo(20*time.Second) >> w.upTo(8))
		}
		err = w.end()
	})
	return w, err
}

// A fault is what happens to a process, and what a rival does meanwhile.
type fault struct {
	kill  bool // or else it is paused
	rival plan
}

var (
	killed     = fault{true, plan{writes: 2, snapshotEvery: 2}}
	overtaken  = fault{false, plan{writes: 1, snapshotEvery: 2}}
	sweptAside = fault{false, plan{writes: 8, snapshotEvery: 3}} // the numbers that it knows are freed
)

// strike has a process meet a fault at one step, and reports whether it came that far.
func strike(t *testing.T, step int64, f fault, bug string) (struck bool, err error) {
	synctest.Test(t, func(*testing.T) {
		w := newWorld(uint64(step), bug)
		victim := w.mount()
		var steps atomic.Int64
		victim.step = func() {
			if steps.Add(1) != step {
				return
			}
			if struck = true; f.kill {
				victim.kill()
			}
			victim.pause(6 * DeadAfter)
			w.processes.Go(func() {
				if err := w.serve(w.mount(), f.rival); err != nil {
					w.faultf("the rival failed: %w", err)
				}
			})
		}
		_ = w.serve(victim, plan{writes: 6, snapshotEvery: 2})
		err = w.end()
	})
	return struck, err
}

func TestRandomFaults(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.ParseUint(cmp.Or(os.Getenv("NSD_FOLDER_SEEDS"), "15"), 10, 64)
	writes, owners := 0, 0
	for seed := range seeds {
		w, err := chaos(t, seed, "")
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		writes, owners = writes+len(w.acked), owners+w.owners
	}
	if t.Logf("%d writes by %d owners", writes, owners); writes < 50*int(seeds) || owners < 8*int(seeds) {
		t.Error("that is too few to prove anything")
	}
}

func TestAFaultAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, f := range []fault{killed, overtaken, sweptAside} {
		step := int64(1)
		for struck, err := true, error(nil); struck; step++ {
			if struck, err = strike(t, step, f, ""); err != nil {
				t.Fatalf("step %d, %+v: %v", step, f, err)
			}
		}
		if step < 200 {
			t.Errorf("the process took only %d steps", step)
		}
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	t.Parallel()
	for bug, shown := range map[string]struct {
		by      fault
		symptom string
	}{
		"a commit replaces a record":    {overtaken, "went to"},
		"a sweep leaves the drafts":     {sweptAside, "went to"},
		"a draft is not synced":         {killed, "does not open"},
		"a record's name is not synced": {killed, "does not open"},
	} {
		for step, struck, err := int64(1), true, error(nil); err == nil || !strings.Contains(err.Error(), shown.symptom); step++ {
			if !struck {
				t.Fatalf("nothing shows that %s", bug)
			}
			struck, err = strike(t, step, shown.by, bug)
		}
	}
}

func TestAnOwnerKnowsItsOwnRepeatedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(1, "")
		w.repeat = 1
		if err := cmp.Or(w.serve(w.mount(), plan{writes: 20, snapshotEvery: 8}), w.end()); err != nil || w.owners != 2 {
			t.Errorf("with %d owners: %v", w.owners, err)
		}
	})
}

func TestAStallIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newNFS(1).mount()
		o, err := take(m)
		if err != nil {
			t.Fatal(err)
		}
		defer o.Close()
		m.pause(time.Hour)
		time.Sleep(lease)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if o.Confirm(ctx) == nil {
			t.Error("an owner that has shown no life confirms a read")
		}
		if err := cmp.Or(o.Append([]Entry{{Index: 1}}), o.Confirm(t.Context())); err != nil {
			t.Errorf("after the stall: %v", err)
		}
	})
}

func TestOnlyASilentOwnerIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNFS(1)
		waited := func(end func(*mount, *Owner)) time.Duration {
			m := n.mount()
			first, err := take(m)
			if err != nil {
				t.Fatal(err)
			}
			began := time.Now()
			var ending sync.WaitGroup
			defer ending.Wait()
			ending.Go(func() {
				end(m, first)
				first.Close()
			})
			next, err := take(n.mount())
			if err != nil {
				t.Fatal(err)
			}
			defer next.Close()
			return time.Since(began).Truncate(time.Second)
		}
		if d := waited(func(*mount, *Owner) { time.Sleep(time.Minute) }); d != time.Minute {
			t.Errorf("an idle owner that ends after a minute is replaced after %v", d)
		}
		if d := waited(func(m *mount, _ *Owner) { m.kill() }); d != DeadAfter {
			t.Errorf("a dead owner is replaced after %v", d)
		}
	})
}

func TestCommitsArePacedAndFilesStayFew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNFS(1)
		o, err := take(n.mount())
		if err != nil {
			t.Fatal(err)
		}
		const commits = 1000
		began := time.Now()
		for i := range uint64(commits) {
			if o.Pace(t.Context()); o.Append([]Entry{{Index: i + 1, Data: []byte("x")}}) != nil {
				t.Fatal(o.Err())
			}
		}
		if took := time.Since(began); took < (commits-commitBurst)*commitGap {
			t.Errorf("%d commits took only %v", commits, took)
		}
		var l ledger
		if err := cmp.Or(o.Close(), (&Folder{fs: n.mount()}).Read(&l)); err != nil || len(l) != commits || len(n.names) > 25 {
			t.Errorf("%d entries are in %d files; the error is %v", len(l), len(n.names), err)
		}
	})
}
