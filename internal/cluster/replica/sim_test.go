package replica

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	faultsPerSeed = 50
	// usualSeeds is enough to be sure of meeting each kind of fault and mishap.
	usualSeeds = 8
)

// TestSimulation runs whole replicas in virtual time, on a network and disks that
// fail. docs/contributing.md says what it models, and how to run it for longer.
func TestSimulation(t *testing.T) {
	seeds := strconv.Itoa(usualSeeds)
	if testing.Short() {
		seeds = "2"
	}
	count, badCount := strconv.ParseUint(cmp.Or(os.Getenv("NSD_SIM_SEEDS"), seeds), 10, 64)
	first, badFirst := strconv.ParseUint(cmp.Or(os.Getenv("NSD_SIM_FIRST"), "1"), 10, 64)
	if err := cmp.Or(badCount, badFirst); err != nil {
		t.Fatalf("NSD_SIM_SEEDS and NSD_SIM_FIRST are numbers: %v", err)
	}
	counts := newSimCounts()
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for seed := first; seed < first+count; seed++ {
		runs.Go(func() error {
			t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { simulate(t, seed, counts, (*simulation).run) })
			return nil
		})
	}
	_ = runs.Wait() // always nil
	t.Log(counts)
	if counts.total("runs") >= usualSeeds && !t.Failed() {
		checkThickness(t, counts)
	}
}

// A simulation is one cluster's life, under the faults of one seed.
type simulation struct {
	t      *testing.T
	ctx    context.Context
	dir    string
	log    *slog.Logger
	counts *simCounts
	dice   *simDice
	net    *simNetwork
	writes chan simWrite // for whoever is waiting for one

	members   atomic.Pointer[[]*simNode]
	dismissed sync.Map // the names that were wiped or removed
	ledger    simLedger
	callers   sync.WaitGroup
	calm      atomic.Bool // no more calls or mishaps

	// The schedule's own.
	plan     *simDice
	added    int
	sound    []*simNode // voters at the start of the round, and not wiped or removed since
	changing bool       // the list of servers, in this round
}

func simulate(t *testing.T, seed uint64, counts *simCounts, run func(*simulation)) {
	dir, err := os.MkdirTemp("/dev/shm", "nsd-sim-") // where a sync takes no real time
	if err != nil {
		dir = t.TempDir()
	}
	defer os.RemoveAll(dir)
	var logged logBuffer
	defer func() {
		// Raft leaves some futures unanswered at a shutdown, and so their goroutines blocked.
		if p := recover(); p != nil && !strings.Contains(fmt.Sprint(p), "main bubble goroutine has exited") {
			panic(p)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		s := &simulation{
			t: t, ctx: ctx, dir: dir, counts: counts, log: slog.New(slog.NewTextHandler(&logged, nil)),
			plan: newSimDice(seed, 0), dice: newSimDice(seed, 1), writes: make(chan simWrite),
			ledger: simLedger{names: map[uint32]string{}, given: map[uint32]bool{}},
		}
		s.net = &simNetwork{simulation: s, listeners: map[string]*simListener{}}
		s.members.Store(new([]*simNode))
		defer func() {
			cancel()
			for _, n := range s.nodes() {
				n.kill()
			}
			time.Sleep(2 * time.Minute) // for all that ends by a timeout
			if t.Failed() {
				t.Logf("log of the run:\n%s", &logged)
			}
		}()
		run(s)
	})
}

func (s *simulation) found() {
	founders := map[string]string{"n1": "n1", "n2": "n2", "n3": "n3"}
	for range founders {
		s.addNode(founders).start()
	}
	go s.watchRosters()
	s.settle()
}

func (s *simulation) run() {
	s.found()
	s.startCallers()
	for struck := 0; struck < faultsPerSeed; {
		struck += s.playRound()
		s.settle()
	}
	s.missPromotion()
	s.settle()
	s.calm.Store(true)
	if !within(time.Minute, s.callers.Wait) {
		s.t.Fatal("a call never got its answer")
	}
	s.settle()
	s.violation(s.ledger.check(s.leader().process.Load().state.View()))
	if writes := len(s.ledger.given); writes < faultsPerSeed {
		s.t.Errorf("too thin to prove anything: %d writes were answered", writes)
	}
	s.putBackOldCopies()
	s.counts.add("runs", "finished")
}

// playRound overlaps some faults, heals them all, and returns how many struck.
func (s *simulation) playRound() (struck int) {
	s.sound, s.changing = slices.Clone(s.nodes()), false
	var heals []func()
	for left := 4 + s.plan.below(12); left > 0 || len(heals) > 0; {
		if len(heals) > 0 && (left == 0 || s.plan.below(3) < len(heals)) {
			i := s.plan.below(len(heals))
			heals[i]()
			heals = slices.Delete(heals, i, i+1)
		} else {
			f := pick(s.plan, simFaults)
			s.log.Info("fault", "kind", f.name)
			heal := f.strike(s)
			if heal == nil {
				continue
			}
			s.counts.add("faults", f.name)
			heals, left, struck = append(heals, heal), left-1, struck+1
		}
		time.Sleep(s.plan.between(2*time.Millisecond, 800*time.Millisecond))
	}
	return struck
}

// settle waits until the removed nodes have stopped, and the rest are equal voters.
func (s *simulation) settle() {
	for start := time.Now(); !s.t.Failed(); time.Sleep(100 * time.Millisecond) {
		err := s.finishRemovals()
		if err == nil {
			err = s.equal()
		}
		if err == nil {
			return
		} else if time.Since(start) > time.Minute {
			s.violation(fmt.Errorf("no recovery within a minute: %w", err))
		}
	}
	s.t.FailNow()
}

func (s *simulation) finishRemovals() (err error) {
	for _, n := range s.nodes() {
		if n.process.Load().Err() != nil {
			n.kill() // which checks why it stopped
			s.members.Store(new(s.nodesBut(n)))
		} else if n.removing.Load() {
			refusal := s.leader().process.Load().Remove(s.ctx, n.name)
			err = cmp.Or(refusal, fmt.Errorf("%s was removed, and still runs", n.name))
		}
	}
	return err
}

func (s *simulation) nodes() []*simNode { return *s.members.Load() }

func (s *simulation) nodesBut(n *simNode) []*simNode {
	return slices.DeleteFunc(slices.Clone(s.nodes()), func(other *simNode) bool { return other == n })
}

func (s *simulation) addNode(peers map[string]string) *simNode {
	s.added++
	name := fmt.Sprint("n", s.added)
	n := &simNode{sim: s, name: name, folder: name, peers: peers}
	s.members.Store(new(append(slices.Clone(s.nodes()), n)))
	return n
}
