package replica

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

var _ raft.WithPreVote = (*transport)(nil) // or Raft quietly turns pre-vote off

func TestACrashStartsAnElectionWithNoTimeout(t *testing.T) {
	c := found(t, 3, calm)
	leader, rest := c.roles()
	leader.assigns("before", 0)
	term := leader.Status().Term
	leader.crash()
	c.until("an election", func() bool { return rest[0].raft.CurrentTerm() > term })
	// On a crowded machine both survivors may stand, and a split vote needs a timeout.
	if _, err := rest[0].leaderAfter(t.Context(), term); err != nil {
		t.Log("the vote was split")
		rest[0].campaign()
	}
	rest[0].assigns("after", 1)
}

func TestARejectOnOneLinkUnseatsNobody(t *testing.T) {
	c := found(t, 3, calm)
	leader, rest := c.roles()
	loner, term := rest[0], leader.Status().Term
	loner.cut(rejected, leader)
	loner.failover.takeOver(t.Context(), leader.self, true) // all of its turns
	if strings.Contains(loner.logged.String(), "standing") {
		t.Error("it stood for election on its own word")
	}

	// Nor does its timeout help it: the others refuse its pre-vote.
	loner.crash()
	loner.config.timeout = 50 * time.Millisecond
	start(loner)
	loner.logs("there is no leader")
	leader.assigns("x", 0)
	loner.cut(nil, leader)
	if whole(c.nodes...); leader.Status().Term != term {
		t.Errorf("the term went from %d to %d", term, leader.Status().Term)
	}
}

func TestSlowSyncsOnTheFollowersUnseatNobody(t *testing.T) {
	const timeout = 2 * time.Second // long enough for a crowded machine
	c := found(t, 3, func(cfg *Config) { cfg.timeout, cfg.Storage.HangLimit = timeout, time.Hour })
	leader, rest := c.roles()
	v := leader.view.Load()
	for _, n := range rest {
		time.AfterFunc(2*timeout, n.hangDisk())
	}
	if leader.assigns("x", 0); leader.view.Load() != v {
		t.Errorf("the leader of term %d is now at %+v", v.term, leader.Status())
	}
}

func TestABusyLeaderIsCutOffAndTheRestCompact(t *testing.T) {
	c := found(t, 3, snapshotsOften)
	old, rest := c.roles()
	stop := old.keepBusy(8)
	old.fill(0, 5)
	old.cut(silent, rest...)
	rest[0].fill(5, 10)
	stop()
	tail := old.raft.LastIndex()
	for i := 10; !trimmedPast(tail, rest...); i++ {
		rest[0].fill(i, i+1)
	}
	old.cut(nil, rest...)
	whole(c.nodes...)

	// Its overruled entries must not come back, in a restart or when it leads.
	old.crash()
	start(old)
	c.until("it to lead", func() bool {
		name, _ := rest[0].Transfer(t.Context(), old.config.Name)
		return name == old.config.Name
	})
	whole(c.nodes...)
}

func trimmedPast(index uint64, nodes ...*node) bool {
	for _, n := range nodes {
		if first, _ := n.store.Log.FirstIndex(); first <= index+1 {
			return false
		}
	}
	return true
}

func TestALeaderThatIsCutOffServesNoRead(t *testing.T) {
	c := found(t, 3, calm) // so it goes on believing that it leads
	old, rest := c.roles()
	old.cut(silent, rest...)
	rest[0].campaign()
	rest[0].assigns("unseen", 0)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if wantCode(t, "a read", old.Sync(ctx), api.Unavailable); old.Status().State != api.Leader {
		t.Errorf("it is at %+v, so the test proves nothing", old.Status())
	}
}

func TestAFollowerFarBehindNeedsOneSnapshot(t *testing.T) {
	c := found(t, 3, calm, snapshotsOften)
	leader, rest := c.roles()
	late := rest[0]
	late.crash()
	var large fsm.Command
	for i := range 4000 {
		large.Ops = append(large.Ops, api.AssignTag{Name: new(strings.Repeat("x", i%1000+1) + string(rune('a'+i/1000)))})
	}
	if _, err := leader.Submit(t.Context(), large); err != nil {
		t.Fatal(err)
	}
	defer leader.keepBusy(8)()
	tail := late.raft.LastIndex()
	c.until("the log to be trimmed", func() bool { return trimmedPast(tail+maxAppendEntries, leader) })
	start(late)
	whole(c.nodes...)
	if sent := strings.Count(leader.logged.String(), `"sending a snapshot" to=`+late.config.Name); sent != 1 {
		t.Errorf("it was sent %d snapshots", sent)
	}
}

func TestTheSurvivorWithTheLatestTermStandsFirst(t *testing.T) {
	mine := position{term: 3, index: 10}
	for other, want := range map[probeReply]int{
		{LastTerm: 2, LastIndex: 99}: -1,
		{LastTerm: 4, LastIndex: 5}:  1,
		{LastTerm: 3, LastIndex: 11}: 1,
		{LastTerm: 3, LastIndex: 10}: 0,
		{LastIndex: 11}:              1, // of an older release
	} {
		if got := other.compareLog(mine); got != want {
			t.Errorf("%+v compares as %d, not %d", other, got, want)
		}
	}
}

func TestAMajorityServesThoughOneMissedTheOthersPromotion(t *testing.T) {
	c := found(t, 2, calm)
	leader, rest := c.roles()
	behind, promoted := rest[0], applicant(leader, func() {})
	c.until("all to list it", func() bool { return len(behind.servers()) == 3 && leader.raft.CommitIndex() == leader.raft.LastIndex() })
	behind.crash()
	if err := leader.raft.AddVoter(promoted.self.ID, promoted.self.address(), 0, 0).Error(); err != nil {
		t.Fatal(err)
	}
	leader.assigns("before", 0)
	leader.crash()
	promoted.cut(nil, behind)
	start(behind)
	behind.assigns("after", 1)
}

func TestAMajorityServesThoughOneNeverHeardOfTheOther(t *testing.T) {
	c := found(t, 3)
	leader, rest := c.roles()
	behind, removed, added := rest[0], rest[1], c.joiner("new", leader)
	behind.crash()
	start(added)
	ready(added)
	c.until("the removal", func() bool {
		return errors.Is(added.Remove(t.Context(), removed.config.Name), api.NotFound)
	})
	added.assigns("before", 0)
	leader.crash()
	removed.crash()
	start(behind)
	behind.assigns("after", 1)
}
