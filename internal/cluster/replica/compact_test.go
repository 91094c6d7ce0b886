package replica

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

// The follower's first append after the snapshot lasts for several more snapshots.
func TestTheLogIsKeptForAFollowerThatCatchesUpSlowly(t *testing.T) {
	c := found(t, 3, snapshotsOften)
	leader, rest := c.roles()
	slow := rest[0]
	slow.crash()
	tail := slow.raft.LastIndex()
	defer leader.keepBusy(8)()
	c.until("the log to be trimmed", func() bool { return trimmedPast(tail+maxAppendEntries, leader) })

	started, resume := make(chan struct{}), make(chan struct{})
	waitFor := func(event chan struct{}) bool {
		select {
		case <-event:
			return true
		case <-t.Context().Done():
			return false
		}
	}
	slow.config.Storage.HangLimit = never
	slow.config.Storage.BeforeWrite = func(label string) error {
		if label == "append to the log" && waitFor(started) && slow.raft.AppliedIndex() > tail+maxAppendEntries {
			waitFor(resume)
		}
		return nil
	}
	start(slow)
	close(started)
	c.until("it to install a snapshot", func() bool { return slow.raft.AppliedIndex() > tail+maxAppendEntries })
	installed := slow.raft.AppliedIndex()
	c.until("the others to trim their logs well past that", func() bool { return trimmedPast(installed+500, rest[1]) })
	close(resume)
	whole(c.nodes...)
	if sent := strings.Count(leader.logged.String(), `"sending a snapshot" to=`+slow.config.Name); sent != 1 {
		t.Errorf("it was sent %d snapshots", sent)
	}
	c.until("the leader to trim its log too", func() bool { return trimmedPast(installed, leader) })
}

func TestAnAppendIsBoundedInBytes(t *testing.T) {
	entries := []*raft.Log{{Data: make([]byte, 4)}, {Data: make([]byte, 4)}, {Data: make([]byte, 4)}}
	for limit, want := range map[int]int{1: 1, 7: 1, 8: 2, 12: 3} {
		if got := len(firstBytes(entries, limit)); got != want {
			t.Errorf("%d entries in %d bytes, want %d", got, limit, want)
		}
	}
}
