package client

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
)

var errLeft = errors.New("the member has left its job")

// A Session is one incarnation of a member of a job. It heartbeats by itself until
// it is [Session.Done]. No election, outage or refused token ends it, and its calls,
// other than those of its Meta, keep trying for as long as their context lasts.
//
// It is safe for concurrent use.
type Session struct {
	client  *Client
	watcher *jobWatcher
	self    api.Heartbeat
	wanted  *uint32 // the rank to ask for in every generation

	heartbeating context.Context // outlasts lifetime while Leave is at work
	stop         context.CancelCauseFunc
	lifetime     context.Context
	end          context.CancelCauseFunc

	rounds barrierRounds

	mu     sync.Mutex
	member api.Member
	asOf   uint64 // an epoch that member is no older than
}

// Join makes this process a member of a job, and returns once it has a rank, which
// in an open pool is at once and with none. It is [Client.Enter] and then
// [Session.AwaitRank]. If the second fails, as it does when ctx ends or the job
// closes, Join takes up to 3 seconds more to unregister.
//
// The session outlives ctx. End it with [Session.Leave].
func (c *Client) Join(ctx context.Context, op api.Register) (*Session, error) {
	s, err := c.Enter(ctx, op)
	if err != nil {
		return nil, err
	}
	if _, err := s.AwaitRank(ctx); err != nil {
		s.leaveSoon(false)
		return nil, err
	}
	return s, nil
}

// Enter registers this process in a job and starts its heartbeats, without waiting
// for a rank. op.Host and op.PID default to the process's own. Like any plain
// call, it gives up on a cluster that it cannot reach within [Config.Patience].
func (c *Client) Enter(ctx context.Context, op api.Register) (*Session, error) {
	if op.Host == "" {
		op.Host, _ = os.Hostname() // without one, the server takes the IP
	}
	if op.PID == 0 {
		op.PID = uint32(os.Getpid())
	}
	if err := op.Validate(); err != nil {
		return nil, err
	}
	w, err := c.watchJob(ctx, op.Job)
	if err != nil {
		return nil, err
	}
	before, _ := w.latest()
	late, cancel := withGrace(ctx) // only the reply tells which incarnation to unregister
	defer cancel()
	sent := time.Now()
	m, err := c.Register(late, op)
	if err != nil {
		w.close()
		if ctx.Err() != nil {
			err = interrupted{err, ctx.Err()}
		}
		return nil, err
	}
	s := &Session{
		client: c, watcher: w, wanted: op.Rank, member: m, asOf: before.Epoch,
		self: api.Heartbeat{Job: op.Job, ID: op.ID, Incarnation: m.Incarnation},
	}
	s.heartbeating, s.stop = context.WithCancelCause(c.lifetime)
	s.lifetime, s.end = context.WithCancelCause(s.heartbeating)
	go s.heartbeatLoop(sent)
	return s, nil
}

func (s *Session) heartbeatLoop(registered time.Time) {
	defer s.watcher.close()
	s.client.keepAlive(s.heartbeating, s.watcher.ttl, registered, func(ctx context.Context, r request) error {
		p, err := s.client.heartbeat(ctx, s.self, r)
		if s.check(err) == nil {
			s.watcher.update(p)
		}
		return err
	})
}

// check ends the session if err says that its member or its job is gone.
func (s *Session) check(err error) error {
	if errors.Is(err, api.Fenced) || errors.Is(err, api.NotFound) {
		s.stop(err)
	}
	return err
}

// call repeats a call of the member's for as long as the session lasts.
func call[Reply any](ctx context.Context, s *Session, f func(context.Context) (Reply, error)) (reply Reply, err error) {
	if err := s.Err(); err != nil {
		return reply, err
	}
	ctx, cancel := mergeCancel(ctx, s.lifetime)
	defer cancel()
	if reply, err = untilAnswered(ctx, s.client, f); s.check(err) != nil && s.Err() != nil {
		err = s.Err()
	}
	return reply, err
}

// Done is closed when the session is over. The member must then stop its work. A
// reform does not close it, nor does the job's end: see [Session.AwaitEpoch].
func (s *Session) Done() <-chan struct{} { return s.lifetime.Done() }

// Err is nil until Done is closed. It is then [api.Fenced] if the member timed out,
// was replaced or was unregistered by another, [api.NotFound] if the job was
// deleted, and some other error after Leave or [Client.Close].
func (s *Session) Err() error { return context.Cause(s.lifetime) }

// Leave ends the session and unregisters the member. done says that its work
// succeeded; a ranked member that leaves without it makes the job degraded. If ctx
// ends first, the member is left to time out.
func (s *Session) Leave(ctx context.Context, done bool) error {
	s.end(errLeft)
	defer s.stop(errLeft)
	op := api.Unregister{Job: s.self.Job, ID: s.self.ID, Incarnation: s.self.Incarnation, Done: done}
	_, err := untilAnswered(ctx, s.client, func(ctx context.Context) (api.Member, error) { return s.client.Unregister(ctx, op) })
	return err
}

// leaveSoon leaves on behalf of a caller whose result is settled, and who should
// not have to wait for a cluster that is down.
func (s *Session) leaveSoon(done bool) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = s.Leave(ctx, done) // failing that, the member times out
}

// JoinGroup puts the member into a group, until it leaves that or is gone.
func (s *Session) JoinGroup(ctx context.Context, group string) (api.Group, error) {
	return call(ctx, s, func(ctx context.Context) (api.Group, error) { return s.client.JoinGroup(ctx, s.in(group)) })
}

// LeaveGroup takes the member out of a group, if it is in it.
func (s *Session) LeaveGroup(ctx context.Context, group string) (api.Group, error) {
	op := api.LeaveGroup(s.in(group))
	return call(ctx, s, func(ctx context.Context) (api.Group, error) { return s.client.LeaveGroup(ctx, op) })
}

func (s *Session) in(group string) api.JoinGroup {
	return api.JoinGroup{Job: s.self.Job, Group: group, ID: s.self.ID, Incarnation: s.self.Incarnation}
}

// Meta returns the job's keys. A wait for one is [InGeneration] of the member.
func (s *Session) Meta() Meta {
	return Meta{client: s.client, job: &s.self.Job, session: s}
}

// OwnedMeta is Meta, except that the keys that it sets go when the member does, and that
// its writes are [api.Fenced] from then on. Take and release a lock through it.
func (s *Session) OwnedMeta() Meta { return s.Meta().OwnedBy(s.self.ID, s.self.Incarnation) }
