package client

import (
	"context"
	"fmt"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

// Member returns the member as of its latest registration or rank. After a reform
// it stays as it was until [Session.Rejoin] or [Session.Reenter].
func (s *Session) Member() api.Member {
	m, _ := s.known()
	return m
}

// Rank returns the rank of [Session.Member], or -1 if that has none.
func (s *Session) Rank() int {
	if rank := s.Member().Rank; rank != nil {
		return int(*rank)
	}
	return -1
}

// Pulse returns the latest news of the job, which every heartbeat brings. The job
// has reformed if its generation is above the member's.
func (s *Session) Pulse() api.Pulse {
	p, _ := s.watcher.latest()
	return p
}

// AwaitEpoch returns the job's pulse as soon as its epoch is above after, or the
// job is closed. This is how to hear at once of a reform, a lost peer, a waiting
// spare or the end. In a pool, a peer is lost when it times out, is replaced, or leaves
// with its work not done. If the session ends first, the error is [Session.Err].
func (s *Session) AwaitEpoch(ctx context.Context, after uint64) (api.Pulse, error) {
	return call(ctx, s, func(ctx context.Context) (api.Pulse, error) { return s.watcher.next(ctx, after) })
}

// AwaitRank returns the member once it has a rank, which for a spare takes a
// reform, or at once in an open pool. [Session.Pulse] is then no older than the
// rank. It is an [api.Conflict] if the job closes. When ctx ends, the member stays.
func (s *Session) AwaitRank(ctx context.Context) (api.Member, error) {
	return call(ctx, s, func(ctx context.Context) (api.Member, error) {
		for {
			m, asOf := s.known()
			var err error
			switch p := s.Pulse(); {
			case p.State.Closed():
				return m, api.Conflict.Errorf("job %d has %s, and gives no more ranks", m.Job, p.State)
			case p.State == api.Open:
				return m, nil
			case m.Rank != nil:
				return m, s.catchUp(ctx, m)
			case m.Generation < p.Generation && asOf >= p.Epoch: // its rank came and went unseen
				err = s.register(ctx, nil)
			default:
				err = s.refreshMember(ctx, asOf)
			}
			if err != nil {
				return m, err
			}
		}
	})
}

// refreshMember reads the member after the next epoch, without which no rank comes.
func (s *Session) refreshMember(ctx context.Context, asOf uint64) error {
	p, err := s.watcher.next(ctx, asOf)
	if err != nil {
		return err
	}
	m, err := s.client.Member(ctx, s.self.Job, s.self.ID)
	if retry.Unanswered(err) {
		return err
	}
	if err != nil || m.Incarnation != s.self.Incarnation || m.State != api.Registered {
		_, err = s.client.Heartbeat(ctx, s.self) // its refusal tells what happened
		return err
	}
	s.learn(m, p.Epoch)
	return nil
}

// catchUp reads the job if the pulse may be from before m got its rank.
func (s *Session) catchUp(ctx context.Context, m api.Member) error {
	if p := s.Pulse(); p.Generation == m.Generation && p.State == api.Ready {
		return nil
	}
	job, err := s.client.Job(ctx, m.Job)
	if err == nil {
		s.watcher.update(job.Pulse)
	}
	return err
}

func (s *Session) known() (m api.Member, asOf uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.member, s.asOf
}

func (s *Session) learn(m api.Member, asOf uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.Generation > s.member.Generation || m.Generation == s.member.Generation && asOf >= s.asOf {
		s.member, s.asOf = m, asOf
	}
}

// Reform ends the member's generation, unless that is over already. A failure,
// which may be nil, counts as a restart if it is the generation's first. Every
// member must then call [Session.Rejoin].
func (s *Session) Reform(ctx context.Context, failure *api.Failure) (api.Job, error) {
	op := api.Reform{Job: s.self.Job, Generation: s.Member().Generation, Failure: failure}
	job, err := call(ctx, s, func(ctx context.Context) (api.Job, error) { return s.client.Reform(ctx, op) })
	if err == nil {
		s.watcher.update(job.Pulse)
	}
	return job, err
}

// Rejoin is [Session.Reenter] and then [Session.AwaitRank].
func (s *Session) Rejoin(ctx context.Context, data *string) (api.Member, error) {
	if err := s.Reenter(ctx, data); err != nil {
		return api.Member{}, err
	}
	return s.AwaitRank(ctx)
}

// Reenter registers the member for the job's current generation, without waiting
// for a rank. It keeps its incarnation and all that it holds, and its data unless
// data is not nil. It asks again for the rank that it first asked for, if any.
func (s *Session) Reenter(ctx context.Context, data *string) error {
	_, err := call(ctx, s, func(ctx context.Context) (api.Empty, error) { return api.Empty{}, s.register(ctx, data) })
	return err
}

func (s *Session) register(ctx context.Context, data *string) error {
	before := s.Pulse()
	m, err := s.client.Register(ctx, api.Register{
		Job: s.self.Job, ID: s.self.ID, Incarnation: s.self.Incarnation, Rank: s.wanted, Data: data,
	})
	if err == nil {
		s.learn(m, before.Epoch)
	}
	return err
}

// Barrier returns once every ranked member has come to the barrier of that name.
// It stays released until a reform, so in a loop use [Session.RepeatBarrier]. It is an
// [api.Conflict] as soon as the job is not ready in the member's generation.
//
// If ctx ends first, the arrival still counts, and Barrier takes up to 3 seconds
// more to name in its error those who are missing.
func (s *Session) Barrier(ctx context.Context, name string) error {
	op := api.Arrive{
		Job: s.self.Job, Name: name, Member: s.self.ID, Incarnation: s.self.Incarnation, Generation: s.Member().Generation,
	}
	for {
		b, err := call(ctx, s, func(ctx context.Context) (api.Barrier, error) {
			return s.client.Arrive(ctx, op, Wait(longPoll))
		})
		if retry.Unanswered(err) && ctx.Err() != nil {
			return s.barrierError(ctx, name, err)
		}
		if err != nil || b.Released {
			return err
		}
	}
}

// barrierError returns the error of a wait at a barrier that ended with ctx, or
// fallback if the cluster cannot tell.
func (s *Session) barrierError(ctx context.Context, name string, fallback error) error {
	late, cancel := withGrace(ctx)
	defer cancel()
	for b, err := range s.client.OpenBarriers(late, s.self.Job) {
		if err == nil && b.Name == name {
			who := strings.Join(b.Missing, ", ")
			if more := int(b.Absent) - len(b.Missing); more > 0 {
				who += fmt.Sprintf(" and %d more", more)
			}
			return fmt.Errorf("the barrier %q still waits for %s: %w", name, who, ctx.Err())
		}
	}
	return fallback
}
