package client_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

func saveCheckpoint(ctx context.Context, c *client.Client) error {
	lock, err := c.Lock(ctx, "checkpoint", client.LockConfig{})
	if err != nil {
		return err
	}
	defer lock.Unlock(ctx)
	_, err = lock.Meta().Put(ctx, "checkpoint/latest", []byte("step-4000"))
	return err
}

func TestTheLockOfTheDocs(t *testing.T) {
	c := newClient(t)
	shown := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(call(os.ReadFile("../docs/locks.md")).must(t))[1]
	bare := strings.NewReplacer("\t", "").Replace
	same(t, strings.Contains(bare(string(call(os.ReadFile("lock_test.go")).must(t))), bare(string(shown))), true)
	same(t, saveCheckpoint(t.Context(), c), nil)
	same(t, string(call(c.Meta().Get(t.Context(), "checkpoint/latest")).must(t).Value), "step-4000")
	all(c.Leases(t.Context())).is(t, nil)
}

func awaitQueue(t *testing.T, c *client.Client, waiting uint64) {
	for call(c.GetLock(t.Context(), "l")).must(t).Waiting != waiting {
		time.Sleep(time.Millisecond)
	}
}

func TestContendersTakeTurnsThroughAnElection(t *testing.T) {
	t.Parallel()
	servers, c := startCluster(t)
	var holders atomic.Int32
	var wg sync.WaitGroup
	first := call(c.Lock(t.Context(), "l", client.LockConfig{})).must(t)
	for turn := range uint64(5) {
		wg.Go(func() {
			lock := call(c.Lock(t.Context(), "l", client.LockConfig{})).must(t)
			same(t, holders.Add(1), 1)
			call(lock.Meta().Add(t.Context(), "turns", 1)).is(t, api.Counter{Value: int64(turn + 1), Version: turn + 1})
			holders.Add(-1)
			same(t, lock.Unlock(t.Context()), nil)
		})
		awaitQueue(t, c, turn+1)
	}
	servers[call(c.Status(t.Context())).must(t).Leader].Close()
	same(t, first.Unlock(t.Context()), nil)
	wg.Wait()
}

func TestALeaseLeavesTheQueueWithItsCaller(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	holder, lease := call(c.Lock(ctx, "l", client.LockConfig{})).must(t), call(c.NewLease(ctx, 0)).must(t)
	same(t, call(lease.Lock(ctx, "l", client.LockConfig{Try: true})).err, client.ErrTaken)
	call(lease.Lock(ctx, "l", client.LockConfig{Limit: 2})).fails(t, api.Conflict)

	waiting, giveUp := context.WithCancel(ctx)
	gaveUp := make(chan error)
	go func() { gaveUp <- call(lease.Lock(waiting, "l", client.LockConfig{})).err }()
	awaitQueue(t, c, 1)
	call(lease.Lock(ctx, "l", client.LockConfig{})).fails(t, api.Conflict)
	giveUp()
	same(t, errors.Is(<-gaveUp, context.Canceled), true)
	awaitQueue(t, c, 0)

	same(t, holder.Unlock(ctx), nil)
	for range 2 {
		lock := call(lease.Lock(ctx, "l", client.LockConfig{})).must(t)
		same(t, lock.Unlock(ctx), nil)
		<-lock.Done()
		call(lock.Meta().Put(ctx, "k", nil)).fails(t, api.Fenced)
	}
}

func TestALeaseIsRenewedUntilItIsLost(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	lock := call(c.Lock(ctx, "l", client.LockConfig{TTL: 2 * time.Second})).must(t)
	call(lock.Lease().Meta().Put(ctx, "k", nil)).must(t)
	call(c.GetLock(ctx, "l", client.After(lock.FencingToken()), client.Wait(2500*time.Millisecond))).must(t)
	results := call(c.Batch(ctx, []api.Condition{lock.Held()}, api.AddMeta{Key: "n", Add: 2}, api.DeleteJob{})).must(t)
	var counter api.Counter
	same(t, results[0].Decode(&counter), nil)
	same(t, counter.Value == 2 && errors.Is(results[1].Err, api.NotFound), true)

	same(t, c.RevokeLease(ctx, lock.Lease().ID()), nil)
	<-lock.Done()
	call(c.Meta().Get(ctx, "k")).fails(t, api.NotFound)
	call(0, lock.Unlock(ctx)).fails(t, api.Fenced)
}
