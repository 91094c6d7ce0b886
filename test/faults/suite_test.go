package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A plan says how long a run lasts. Each figure is a minimum, and every run
// also has each kind of fault once.
type plan struct {
	seed     uint64
	duration time.Duration
	faults   int64
	calls    int64 // that were answered

	pace          time.Duration // a caller's mean pause between calls
	snapshotBytes string
}

func readPlan(t *testing.T) plan {
	p := plan{seed: rand.Uint64N(1e9), pace: 20 * time.Millisecond, snapshotBytes: "16KiB"}
	var badLength, badSeed error
	switch length := cmp.Or(os.Getenv("NSD_FAULTS"), "10s"); length {
	case "long":
		p.faults, p.calls = 300, 500_000
		p.pace, p.snapshotBytes = 5*time.Millisecond, "128KiB"
	default:
		p.duration, badLength = time.ParseDuration(length)
	}
	if seed := os.Getenv("NSD_FAULTS_SEED"); seed != "" {
		p.seed, badSeed = strconv.ParseUint(seed, 10, 64)
	}
	if err := cmp.Or(badLength, badSeed); err != nil {
		t.Fatalf(`NSD_FAULTS is a duration or "long", and NSD_FAULTS_SEED a number: %v`, err)
	}
	return p
}

// shortestRun is about how long it takes to have each kind of fault once.
const shortestRun = 15 * time.Second

func TestFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("takes many seconds")
	}
	p := readPlan(t)
	t.Logf("NSD_FAULTS_SEED=%d", p.seed)
	if p.faults > 0 || p.duration >= 2*shortestRun {
		p.duration, p.faults, p.calls = p.duration/2, p.faults/2, p.calls/2
		t.Run("plain", func(t *testing.T) { runFaults(t, p, access{}) })
	}
	p.seed++ // for another schedule
	t.Run("secure", func(t *testing.T) { runFaults(t, p, secureAccess(t)) })
}

func runFaults(t *testing.T, p plan, a access) {
	bed := newTestbed(t, p.seed, a, "--snapshot-bytes", p.snapshotBytes)
	if a.ca != nil {
		bed.checkSecure(a)
	}
	load := startLoad(t, p, a, bed.addrs(), mixedCallers(t, a, bed.addrs()))
	s := newSchedule(bed, load, p.seed)
	for load.now() < p.duration || s.total() < p.faults || load.answered() < p.calls || !s.hadEveryKind() {
		s.playRound()
		if t.Failed() {
			break
		}
	}
	// A short fault may be over before a busy machine has sent anything through it.
	for most := s.total() + 100; !t.Failed() && (bed.net.dropped.Load() == 0 || bed.snapshotsSent() == 0); s.playRound() {
		if s.total() > most {
			t.Fatal("too thin to prove anything: no reply was dropped, or no snapshot sent")
		}
	}
	load.finish(s.total())
	elapsed := load.now()

	load.check()
	hash := bed.compareHashes()
	t.Logf("%v: %v; %v; %d terms, %d snapshots sent, hash %.12s at index %d",
		elapsed.Round(time.Second), s, load, bed.term(), bed.snapshotsSent(), hash.Hash, hash.Index)

	bed.putBackOldCopies()
}

func TestRollingRestartShowsTheClientNoError(t *testing.T) {
	p := readPlan(t)
	cluster := testcluster.Start(t, 3)
	load := startLoad(t, p, access{}, cluster.Addrs(), goCallers(t, access{}, cluster.Addrs(), 16))
	load.awaitWrites()
	for range 2 {
		leader := cluster.Leader()
		for _, n := range append([]*testcluster.Node{leader}, cluster.Others(leader)...) {
			n.Stop()
			load.awaitWrites()
			n.Start()
			n.WaitReady()
			load.awaitWrites()
		}
	}
	load.finish(0)

	if err := load.firstFailure.Load(); err != nil {
		t.Errorf("a call failed: %v", *err)
	}
	load.check()
	cluster.WaitEqual()
	t.Log(load)
}

// tally prints counts in the order of names.
func tally(names []string, count func(string) int64) string {
	var parts []string
	for _, name := range names {
		if n := count(name); n > 0 {
			parts = append(parts, fmt.Sprint(name, " ", n))
		}
	}
	return strings.Join(parts, ", ")
}
