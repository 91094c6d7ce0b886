package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// long is a wait that no test should see the end of.
const long = time.Minute

// later starts f, and returns a function that waits for its result.
func later[T any](f func() (T, error)) func() result[T] {
	done := make(chan result[T], 1)
	go func() { done <- call(f()) }()
	return func() result[T] { return <-done }
}

func until(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(long); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the condition never held")
		}
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	call(got, nil).is(t, want)
}

// newJob makes job 0, with one role that settles at once.
func newJob(t *testing.T, c *client.Client, least, most uint32, ttl time.Duration) {
	call(c.CreateJob(t.Context(), api.CreateJob{
		Roles: map[string]api.Role{"w": {Min: least, Max: most}}, TTLMs: new(ttl.Milliseconds()), SettleMs: new(int64(0)),
	})).must(t)
}

// joinAll joins m0, m1 and so on to job 0, and returns them in that order.
func joinAll(t *testing.T, c *client.Client, count int) (sessions []*client.Session) {
	var joins []func() result[*client.Session]
	for i := range count {
		joins = append(joins, later(func() (*client.Session, error) {
			return c.Join(t.Context(), api.Register{ID: fmt.Sprint("m", i)})
		}))
	}
	for _, join := range joins {
		sessions = append(sessions, join().must(t))
	}
	return sessions
}

func TestJoinInAnOpenPool(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	call(c.Join(ctx, api.Register{ID: "m"})).fails(t, api.NotFound)
	call(c.CreateJob(ctx, api.CreateJob{})).must(t)
	s := call(c.Join(ctx, api.Register{ID: "m"})).must(t)
	same(t, s.Rank(), -1)
	same(t, s.Member().PID > 0, true)
	call(c.Join(ctx, api.Register{ID: "m"})).fails(t, api.Conflict)

	call(s.JoinGroup(ctx, "g/1")).is(t, api.Group{Count: 1})
	all(c.GroupMembers(ctx, 0, "g/1")).is(t, []api.Member{s.Member()})
	drained := later(func() (api.Group, error) { return c.Group(ctx, 0, "g/1", client.After(0), client.Wait(long)) })
	call(s.LeaveGroup(ctx, "g/1")).must(t)
	drained().is(t, api.Group{Drains: 1})

	call(s.OwnedMeta().Put(ctx, "mine", nil)).must(t)
	call(s.Meta().Put(ctx, "ours", nil)).must(t)
	same(t, s.Leave(ctx, true), nil)
	<-s.Done()
	same(t, errors.Is(s.Err(), api.Fenced), false)
	call(c.JobMeta(0).Get(ctx, "mine")).fails(t, api.NotFound)
	call(c.JobMeta(0).Get(ctx, "ours")).must(t)
}

func TestJoinThatGetsNoRankUnregisters(t *testing.T) {
	c := newClient(t)
	newJob(t, c, 3, 3, long)
	ctx, cancel := context.WithCancel(t.Context())
	canceled := later(func() (*client.Session, error) { return c.Join(ctx, api.Register{ID: "a"}) })
	aborted := later(func() (*client.Session, error) { return c.Join(t.Context(), api.Register{ID: "b"}) })
	until(t, func() bool { return call(c.Job(t.Context(), 0)).must(t).Alive == 2 })
	cancel()
	same(t, errors.Is(canceled().err, context.Canceled), true)
	same(t, call(c.Member(t.Context(), 0, "a")).must(t).State, api.Unregistered)
	call(c.Abort(t.Context(), 0, "no")).must(t)
	aborted().fails(t, api.Conflict)
}

func TestReformAdmitsASpare(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newJob(t, c, 2, 3, time.Hour) // so that no heartbeat brings the news
	s := joinAll(t, c, 2)
	same(t, s[1].Pulse().State, api.Ready)
	epoch := s[1].Pulse().Epoch
	news := later(func() (api.Pulse, error) { return s[1].AwaitEpoch(ctx, epoch) })
	spare := later(func() (*client.Session, error) { return c.Join(ctx, api.Register{ID: "m2"}) })
	same(t, news().must(t).Waiting, 1)

	value := later(func() (api.Meta, error) { return s[1].Meta().Get(ctx, "never", client.Wait(long)) })
	call(s[0].Reform(ctx, &api.Failure{Message: "why"})).must(t)
	value().fails(t, api.Conflict)
	call(0, s[1].Barrier(ctx, "b")).fails(t, api.Conflict)
	same(t, s[0].Reenter(ctx, new("port")), nil)
	same(t, s[0].Rank(), -1)
	m := call(s[1].Rejoin(ctx, nil)).must(t)
	same(t, []any{m.Generation, *m.Rank, m.Size, m.Root.Data}, []any{uint64(2), uint32(1), uint32(3), "port"})
	same(t, s[1].Pulse().State, api.Ready)
	same(t, spare().must(t).Rank(), 2)
	same(t, len(all(c.Hosts(ctx, 0, client.WithRole("w"))).must(t)), 3)
	all(c.Members(ctx, 0, client.WithVpid(m.Vpid))).is(t, []api.Member{m})
}

func TestAwaitRankFollowsAReformThatItMissed(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newJob(t, c, 2, 2, long)
	s := call(c.Enter(ctx, api.Register{ID: "a", Rank: new(uint32(1))})).must(t)
	b := call(c.Register(ctx, api.Register{ID: "b"}, client.Wait(long))).must(t)
	call(c.Reform(ctx, api.Reform{Generation: b.Generation})).must(t)
	call(c.Register(ctx, api.Register{ID: "b", Incarnation: b.Incarnation})).must(t)
	same(t, call(s.AwaitRank(ctx)).must(t).Generation, 2)
	same(t, s.Rank(), 1)
}

func TestBarrierNamesWhoIsMissing(t *testing.T) {
	c := newClient(t)
	newJob(t, c, 3, 3, long)
	s := joinAll(t, c, 3)
	ctx, cancel := context.WithCancel(t.Context())
	gaveUp := later(func() (int, error) { return 0, s[0].Barrier(ctx, "b") })
	until(t, func() bool { return len(all(c.OpenBarriers(ctx, 0)).must(t)) == 1 })
	cancel()
	if err := gaveUp().err; !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "waits for m1, m2") {
		t.Error(err)
	}
	passed := later(func() (int, error) { return 0, s[1].Barrier(t.Context(), "b") })
	same(t, s[2].Barrier(t.Context(), "b"), nil)
	passed().must(t)

	same(t, c.DeleteBarrier(t.Context(), 0, "b"), nil)
	again := api.Arrive{Name: "b", Member: "m0", Incarnation: s[0].Member().Incarnation, Generation: 1}
	call(c.Arrive(t.Context(), again)).is(t, api.Barrier{Missing: []string{"m1", "m2"}})
}

func TestASessionHearsThatItIsOver(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	newJob(t, c, 2, 2, 4*time.Second)
	s := joinAll(t, c, 2)
	heir := call(c.Join(ctx, api.Register{ID: "m0", Replace: true})).must(t)
	same(t, heir.Member().Resumed, true)
	<-s[0].Done()
	call(0, s[0].Err()).fails(t, api.Fenced)
	call(0, s[0].Barrier(ctx, "b")).fails(t, api.Fenced)

	news := later(func() (api.Pulse, error) { return s[1].AwaitEpoch(ctx, 1<<60) })
	same(t, c.DeleteJob(ctx, 0, true), nil)
	news().fails(t, api.NotFound)
	<-heir.Done()
	call(0, heir.Err()).fails(t, api.NotFound)
}

func TestSessionsOutliveTheLeader(t *testing.T) {
	t.Parallel()
	const members = 20
	servers, c := startCluster(t)
	ctx := t.Context()
	newJob(t, c, members, members, 4*time.Second)
	sessions := joinAll(t, c, members)
	var wg sync.WaitGroup
	for _, s := range sessions[1:] {
		wg.Go(func() { call(0, s.Barrier(ctx, "b")).is(t, 0) })
	}
	until(t, func() bool {
		open := all(c.OpenBarriers(ctx, 0)).must(t)
		return len(open) == 1 && open[0].Absent == 1
	})
	servers[call(c.Health(ctx)).must(t).Leader].Close()

	// Once a spare that sends no heartbeats is gone, a whole ttl has passed.
	call(c.Register(ctx, api.Register{ID: "silent"})).must(t)
	same(t, call(c.Member(ctx, 0, "silent", client.Wait(long))).must(t).State, api.TimedOut)
	same(t, sessions[0].Barrier(ctx, "b"), nil)
	wg.Wait()
	for _, s := range sessions {
		same(t, s.Leave(ctx, true), nil)
	}
	same(t, call(c.Job(ctx, 0)).must(t).State, api.Finished)
}

func TestAFencedSessionCannotTouchItsSuccessorsKeys(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	call(c.CreateJob(ctx, api.CreateJob{})).must(t)
	former := call(c.Join(ctx, api.Register{ID: "m"})).must(t).OwnedMeta()
	call(former.Create(ctx, "lock", nil)).must(t)
	holder := call(c.Join(ctx, api.Register{ID: "m", Replace: true})).must(t).OwnedMeta()
	version := call(holder.Create(ctx, "lock", []byte("1"))).must(t)

	call(former.Delete(ctx, "lock")).fails(t, api.Fenced)
	call(0, former.DeleteVersion(ctx, "lock", version)).fails(t, api.Fenced)
	call(former.DeletePrefix(ctx, "")).fails(t, api.Fenced)
	call(former.Add(ctx, "lock", 1)).fails(t, api.Fenced)
	call(former.Put(ctx, "lock", nil)).fails(t, api.Fenced)

	same(t, call(holder.Add(ctx, "lock", 1)).must(t).Value, 2)
	call(holder.Delete(ctx, "lock")).is(t, true)
	call(holder.DeletePrefix(ctx, "")).is(t, 0)
}

func TestAwaitEpochInAPoolHearsOfALostPeer(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	call(c.CreateJob(ctx, api.CreateJob{TTLMs: new(time.Hour.Milliseconds())})).must(t) // so that no heartbeat brings the news
	s := call(c.Join(ctx, api.Register{ID: "m"})).must(t)
	for _, lose := range []func(){
		func() { call(c.Register(ctx, api.Register{ID: "peer", Replace: true})).must(t) },
		func() { call(c.Unregister(ctx, api.Unregister{ID: "peer"})).must(t) },
		func() { call(c.Exclude(ctx, api.Exclude{Name: "peer"})).must(t) },
	} {
		epoch := s.Pulse().Epoch
		news := later(func() (api.Pulse, error) { return s.AwaitEpoch(ctx, epoch) })
		call(c.Register(ctx, api.Register{ID: "done"})).must(t)
		call(c.Unregister(ctx, api.Unregister{ID: "done", Done: true})).must(t)
		call(c.Register(ctx, api.Register{ID: "peer"})).must(t)
		same(t, call(c.Job(ctx, 0)).must(t).Epoch, epoch)
		lose()
		same(t, news().must(t).Epoch, epoch+1)
		call(c.Unregister(ctx, api.Unregister{ID: "peer", Done: true}))
	}

	job := call(c.CreateJob(ctx, api.CreateJob{TTLMs: new(int64(500))})).must(t)
	call(c.Register(ctx, api.Register{Job: job.Job, ID: "silent"})).must(t)
	same(t, call(c.Job(ctx, job.Job, client.After(job.Epoch), client.Wait(long))).must(t).TimedOut, 1)
}
