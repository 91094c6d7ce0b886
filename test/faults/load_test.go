package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A workload exercises one part of the API and judges what it was told. Many
// callers run its write and read at once, and each makes its calls with [call].
type workload interface {
	write(*caller)
	read(*caller)
	// thin says what it has yet to see for its check to prove anything.
	checkCoverage() error
	// check runs once all calls have ended and the cluster is whole.
	check(*caller) error
}

// newWorkloads makes jobs last, as that accounts for every later job ID.
func newWorkloads(c *caller) []workload {
	return []workload{newTags(), newKeys(), newMembership(c), newTasks(c), newTeam(c), newLocks(c), newWatches(c), newJobs(c)}
}

// createJob is for a workload to set itself up.
func createJob(c *caller, op api.CreateJob) uint32 {
	job, err := c.client.CreateJob(c.load.t.Context(), op)
	if err != nil {
		c.load.t.Fatal(err)
	}
	return job.Job
}

// A coverageCounter counts something that a workload must have seen.
type coverageCounter struct{ atomic.Int64 }

func (s *coverageCounter) need(what string) error {
	if s.Load() == 0 {
		return errors.New("it has not seen " + what)
	}
	return nil
}

// A load is callers running workloads.
type load struct {
	t         *testing.T
	began     time.Time
	workloads []workload
	auditor   *caller // sets them up and checks them
	stop      func()

	writes       atomic.Int64 // that were acknowledged
	firstFailure atomic.Pointer[error]

	mu       sync.Mutex
	byRoute  map[string]int64 // calls that were answered
	byCaller map[string]int64 // the same, by style
	failed   int64            // writes that were not applied, and reads
	open     int64            // writes of unknown outcome
}

func startLoad(t *testing.T, p plan, a access, addrs []string, callers []*caller) *load {
	l := &load{t: t, began: time.Now(), byRoute: map[string]int64{}, byCaller: map[string]int64{}}
	l.auditor = goCaller(t, newClient(t, a, addrs), a, addrs)
	l.auditor.load, l.auditor.id, l.auditor.rand = l, -1, rand.New(rand.NewPCG(p.seed, 99))
	l.workloads = newWorkloads(l.auditor)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for i, c := range callers {
		c.load, c.id, c.rand = l, i, rand.New(rand.NewPCG(p.seed, uint64(100+i)))
		l.byCaller[c.style] = 0
		running.Go(func() {
			for ctx.Err() == nil {
				if w := pick(c.rand, l.workloads...); c.onlyReads || c.rand.IntN(3) == 0 {
					w.read(c)
				} else {
					w.write(c)
				}
				time.Sleep(time.Duration(c.rand.Int64N(int64(2 * p.pace))))
			}
		})
	}
	l.stop = func() { // lets the calls in flight finish
		cancel()
		running.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

// now is the clock of every history.
func (l *load) now() time.Duration { return time.Since(l.began) }

func (l *load) count(c *caller, req request, o outcome, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byRoute[req.name] += 0 // so that one with no answers is noticed
	switch o {
	case answered:
		l.byRoute[req.name]++
		l.byCaller[c.style]++
		if req.writes() {
			l.writes.Add(1)
		}
		return
	case failed:
		l.failed++
	case unknown:
		l.open++
	}
	l.firstFailure.CompareAndSwap(nil, &err)
}

func (l *load) answered() (total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.byRoute {
		total += n
	}
	return total
}

// awaitWrites waits for more writes than the callers can have had in flight.
func (l *load) awaitWrites() {
	goal := l.writes.Load() + 50
	testcluster.Eventually(l.t, "writes to be acknowledged", func() error {
		if short := goal - l.writes.Load(); short > 0 {
			return fmt.Errorf("%d are missing", short)
		}
		return nil
	})
}

// checkCoverage is nil once every workload has seen all that it must.
func (l *load) checkCoverage() (err error) {
	for _, w := range l.workloads {
		err = errors.Join(err, w.checkCoverage())
	}
	return err
}

// finish stops the load, once that has seen every kind of answer. It does not wait for
// their number, which a cluster with no faults would always reach.
func (l *load) finish(faults int64) {
	if !l.t.Failed() {
		testcluster.Eventually(l.t, "the run to be thick enough to prove anything", l.checkCoverage)
	}
	l.stop()
	if err := l.checkVolume(faults); err != nil {
		l.t.Errorf("too thin to prove anything: %v", err)
	}
}

func (l *load) check() {
	for _, w := range l.workloads {
		if err := w.check(l.auditor); err != nil {
			l.t.Errorf("VIOLATION: %v", err)
		}
	}
}

// checkVolume reports too few answers: in all, to some kind of
// call, or to some kind of caller.
func (l *load) checkVolume(faults int64) (err error) {
	need := func(what string, got, least int64) {
		if got < least {
			err = errors.Join(err, fmt.Errorf("%d answers to %s in %d faults", got, what, faults))
		}
	}
	need("all calls", l.answered(), 50*faults)
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, got := range l.byRoute {
		need(name, got, 1)
	}
	for style, got := range l.byCaller {
		need("callers of the style "+style, got, faults)
	}
	return err
}

func (l *load) String() string {
	return fmt.Sprintf("%d calls answered (%s), %d failed, %d of unknown outcome", l.answered(),
		tally(slices.Sorted(maps.Keys(l.byRoute)), func(name string) int64 { return l.byRoute[name] }), l.failed, l.open)
}
