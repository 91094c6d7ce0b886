package replica

import (
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/storage"
)

func TestAnotherLeadsWhenTheLeadersDiskHangs(t *testing.T) {
	c := found(t, 3, func(cfg *Config) { cfg.Storage.HangLimit = 8 * time.Second })
	old, rest := c.roles()
	old.assigns("before", 0)
	release := old.hangDisk()
	rest[0].assigns("during", 1)
	if old.Err() != nil {
		t.Error("nobody took over until the node had stopped")
	}
	old.stopsWith("the disk has not answered", "check the disk")
	if old.Close() == nil {
		t.Error("Close did not say that the folder is still held")
	}
	release()
	c.until("the folder to be released", func() bool {
		store, err := storage.Open(old.config.DataDir, storage.Options{})
		return err == nil && store.Close() == nil
	})
	start(old)
	old.assigns("after", 2)
	whole(c.nodes...)
}

func TestALeaderSendsWhileItSyncsAndCommitsOnlyAfterwards(t *testing.T) {
	c := found(t, 3, func(cfg *Config) { cfg.Storage.HangLimit = time.Hour })
	leader, rest := c.roles()
	leader.assigns("before", 0)
	index := leader.raft.LastIndex() + 1
	release := leader.hangDisk()
	answered := make(chan error, 1)
	go func() {
		_, err := leader.do(api.CreateName{})
		answered <- err
	}()
	c.until("the followers to have the entry", func() bool {
		return rest[0].raft.LastIndex() == index && rest[1].raft.LastIndex() == index
	})
	for range 10 { // each is a round trip, so the followers' replies are long in
		if err := leader.Sync(t.Context()); err != nil || leader.raft.CommitIndex() >= index {
			t.Fatalf("with entry %d not synced, the commit index is %d, and a read got %v", index, leader.raft.CommitIndex(), err)
		}
	}
	release()
	if err := <-answered; err != nil {
		t.Error(err)
	}
}

func TestANodeWhoseDiskFillsStopsAndLosesNothing(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"alone": 1, "in a cluster": 3} {
		t.Run(name, func(t *testing.T) {
			c := found(t, size)
			full, _ := c.roles()
			full.assigns("before", 0)
			full.setDisk(func() error { return syscall.ENOSPC })
			if reply, err := full.do(api.CreateName{}); err == nil {
				t.Errorf("a write that it could not store got %v", reply)
			}
			full.stopsWith("no space left", "free space")
			full.crash()
			full.disk.Store(nil)
			start(full)
			full.assigns("after", 1)
			whole(c.nodes...)
		})
	}
}

func TestAFollowerThatCannotStoreASnapshotIsSentItAgain(t *testing.T) {
	c := found(t, 3, calm, snapshotsOften)
	leader, rest := c.roles()
	late := rest[0]
	late.crash()
	next := 0
	c.until("the leader's log to leave the follower behind", func() bool {
		leader.fill(next, next+50)
		next += 50
		first, err := leader.store.Log.FirstIndex()
		return err == nil && first > late.raft.LastIndex()+1
	})
	var tries atomic.Int64
	late.config.Storage.BeforeWrite = func(label string) error {
		if label == "write a snapshot" && tries.Add(1) <= 2 {
			return syscall.ENOSPC
		}
		return nil
	}
	start(late)
	c.until("a third try", func() bool { return tries.Load() > 2 || late.Err() != nil })
	if err := late.Err(); err != nil {
		t.Fatal(err)
	}
	late.assigns("after", next)
	whole(c.nodes...)
}

func TestWithNoRoomOnlyNewDataIsRefused(t *testing.T) {
	var free atomic.Int64
	free.Store(1 << 40)
	c := found(t, 3, calm, func(cfg *Config) {
		cfg.QuotaBytes = 1 << 20
		cfg.Storage.Space = func() (int64, int64) { return free.Load(), 1 << 40 }
	})
	_, rest := c.roles()
	n := rest[0]
	n.assigns("known", 0)
	refused := func() bool {
		_, err := n.do(api.CreateJob{})
		if err != nil {
			wantCode(t, "a new job", err, api.NoSpace)
		}
		return err != nil
	}
	stillWorks := func(job uint32) {
		t.Helper()
		n.assigns("known", 0)
		if _, err := n.do(api.DeleteJob{Job: job}); err != nil || n.Sync(t.Context()) != nil {
			t.Fatalf("a delete or a read failed: %v", err)
		}
	}

	refused()
	free.Store(diskReserve - 1)
	c.until("the full disk to be noticed", refused)
	stillWorks(0)
	free.Store(1 << 40)
	c.until("the free space to be noticed", func() bool { return !refused() })

	var many fsm.Command
	for range 1000 {
		many.Ops = append(many.Ops, api.CreateJob{})
	}
	var last api.Job
	for !refused() {
		outcome, err := n.Submit(t.Context(), many)
		if err != nil {
			t.Fatal(err)
		}
		if reply, ok := outcome.Results[0].Reply.(api.Job); ok {
			last = reply
		}
	}
	for i := range uint32(1000) {
		many.Ops[i] = api.DeleteJob{Job: last.Job + i}
	}
	stillWorks(last.Job - 1)
	if _, err := n.Submit(t.Context(), many); err != nil || refused() {
		t.Errorf("deleting made no room: %v", err)
	}
	whole(c.nodes...)
}
