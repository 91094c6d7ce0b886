package mpi

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nsd/nsd/api"
)

// barrier returns once every rank of the world has arrived, and all that they have
// put can be read here. PMI's barrier cannot fail, so one that is broken holds its
// ranks until they are told to stop. Then they may as well get out of MPI_Finalize.
func (s *Server) barrier(ctx context.Context) {
	released := s.arrive()
	for _, next := range []<-chan struct{}{s.broken, s.Stopping} {
		select {
		case <-released:
		case <-ctx.Done():
		case <-next:
		}
	}
}

func (s *Server) arrive() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	released := s.released
	s.arrived++
	switch exited, puts := s.exited, s.unsent; {
	case exited != nil:
		s.serving.Go(func() { s.Fail(exited.number, errAwaited) })
	case s.arrived == s.Ranks:
		s.arrived, s.unsent, s.released = 0, map[string]string{}, make(chan struct{})
		s.serving.Go(func() {
			if s.Exchange == nil || s.trade(puts) {
				close(released)
			} else {
				s.breakUp()
			}
		})
	}
	return released
}

// trade reports whether the other launchers' puts have come.
func (s *Server) trade(puts map[string]string) bool {
	all, departed, err := s.Exchange.barrier(s.ctx, puts)
	switch {
	case s.ctx.Err() != nil || GenerationOver(err):
	case err != nil:
		s.Fail(int(s.Exchange.member.FirstSlot), fmt.Errorf("cannot exchange the ranks' addresses: %w", err))
	case len(departed) > 0: // its own launcher reports that, and knows the host
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.Copy(s.values, all)
		return true
	}
	return false
}

// GenerationOver reports whether err says only that the generation has ended or
// lost a node. The launcher hears of that by itself, along with the cause.
func GenerationOver(err error) bool {
	return errors.Is(err, api.Conflict) || errors.Is(err, api.Fenced) || errors.Is(err, api.NotFound)
}
