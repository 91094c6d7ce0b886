package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

// A simLedger is all that the callers were told. They ask only for tags, which
// rise by one, so the order of the writes can be read from the answers.
type simLedger struct {
	mu      sync.Mutex
	names   map[uint32]string // of each tag that was given or read
	given   map[uint32]bool
	top     uint32
	unknown int // writes that nobody retried, and that may have acted
}

func (l *simLedger) highest() uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.top
}

// note records a tag that was given to a caller, or only read.
func (l *simLedger) note(tag api.Tag, given bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if name, known := l.names[tag.Tag]; known && name != tag.Name || given && l.given[tag.Tag] {
		return fmt.Errorf("tag twice: %d went to %q and to %q", tag.Tag, name, tag.Name)
	}
	l.names[tag.Tag], l.top = tag.Name, max(l.top, tag.Tag)
	if given {
		l.given[tag.Tag] = true
	}
	return nil
}

func (l *simLedger) doubt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unknown++
}

// check compares the ledger with the final state.
func (l *simLedger) check(final *state.State) error {
	names := map[uint32]string{}
	for tag := range final.Default().Tags.List(0) {
		names[tag.Tag] = tag.Name
	}
	for tag, name := range l.names {
		if got, ok := names[tag]; !ok || got != name {
			return fmt.Errorf("write lost: the tag %d of %q is gone at the end", tag, name)
		}
	}
	if extra := len(names) - len(l.given); extra > l.unknown {
		return fmt.Errorf("acted twice: %d tags went to nobody, and only %d writes were in doubt", extra, l.unknown)
	}
	return nil
}

func (s *simulation) startCallers() {
	for i := range 4 {
		s.callers.Go(func() { s.keepWriting(i) })
	}
	for range 2 {
		s.callers.Go(s.keepReading)
	}
}

// rest pauses a caller, and reports whether it should go on.
func (s *simulation) rest() bool {
	return pause(s.ctx, s.dice.between(10*time.Millisecond, 500*time.Millisecond)) && !s.calm.Load()
}

// call makes one try on a node. An answer from a process that is gone reaches nobody.
func (s *simulation) call(n *simNode, try func(context.Context, *Replica) error) error {
	p := n.process.Load()
	if p == nil {
		return api.Unavailable.Errorf("it is down")
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.dice.between(100*time.Millisecond, 2*time.Second))
	defer cancel()
	if err := try(ctx, p.Replica); !p.killed.Load() {
		return err
	}
	return api.OutcomeUnknown.Errorf("it was killed")
}

// keepWriting takes tags by name, with a key, or with neither. Only the last
// kind is not retried until there is an answer.
func (s *simulation) keepWriting(caller int) {
	n := pick(s.dice, s.nodes())
	for i := 0; s.rest(); i++ {
		id := fmt.Sprint(caller, "-", i)
		command := pick(s.dice, []fsm.Command{
			{Ops: []api.Op{api.AssignTag{Name: &id}}},
			{Ops: []api.Op{api.AssignTag{}}, Key: id},
			{Ops: []api.Op{api.AssignTag{}}},
		})
		floor := s.ledger.highest()
		var outcome fsm.Outcome
		for again := true; again; {
			err := s.call(n, func(ctx context.Context, r *Replica) (err error) {
				outcome, err = r.Submit(ctx, command)
				return err
			})
			if err == nil {
				s.acknowledge(outcome, floor)
				break
			}
			if errors.Is(err, api.OutcomeUnknown) {
				s.counts.add("calls", "unknown")
				if !command.Repeatable() {
					s.ledger.doubt()
				}
			}
			n, again = pick(s.dice, s.nodes()), command.Repeatable() && pause(s.ctx, 50*time.Millisecond)
		}
	}
}

func (s *simulation) acknowledge(outcome fsm.Outcome, floor uint32) {
	if outcome.Err != nil || outcome.Results[0].Err != nil {
		s.violation(fmt.Errorf("a write was refused: %+v", outcome))
		return
	}
	tag := outcome.Results[0].Reply.(api.Tag)
	s.counts.add("calls", "writes")
	s.violation(s.ledger.note(tag, true))
	if tag.Tag <= floor {
		s.violation(fmt.Errorf("out of order: the tag %d was asked for after %d was known", tag.Tag, floor))
	}
}

// keepReading asks any node, cut off or not, for the newest tags.
func (s *simulation) keepReading() {
	for s.rest() {
		n, floor := pick(s.dice, s.nodes()), s.ledger.highest()
		var tags []api.Tag
		err := s.call(n, func(ctx context.Context, r *Replica) error {
			err := r.Sync(ctx)
			r.state.Read(func(state *state.State) {
				for tag := range state.Default().Tags.List(floor) {
					tags = append(tags, tag)
				}
			})
			return err
		})
		if err != nil {
			continue
		}
		s.counts.add("calls", "reads")
		if floor > 0 && len(tags) == 0 {
			s.violation(fmt.Errorf("stale read: %s lacks the tag %d", n.name, floor))
		}
		for _, tag := range tags {
			s.violation(s.ledger.note(tag, false))
		}
	}
}
