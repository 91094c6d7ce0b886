package hosts

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nsd/nsd/internal/retry"
)

const (
	// A login counts as in progress for at most loginTime or, once any has been refused, for
	// busyLoginTime. After that it is taken for a slow login script, or a host that is down.
	loginTime, busyLoginTime = time.Second, 30 * time.Second
	// busyTries is how often a login is tried that the starter's other logins may have crowded out.
	busyTries = 4
	turnPoll  = 5 * time.Millisecond
)

// A pacer keeps the logins in progress few, since a jump host's sshd refuses those beyond a limit.
type pacer struct {
	limit   int
	crowded bool          // there are more hosts than that
	next    chan struct{} // is held by the login whose turn comes next

	mu     sync.Mutex
	logins []*time.Time // when those in progress began, in order
	busy   bool         // one has been refused
}

func newPacer(limit, hosts int) *pacer {
	return &pacer{limit: limit, crowded: hosts > limit, next: make(chan struct{}, 1)}
}

// run calls login in its turn, and again if it says that a server on the way may just have been busy.
func (p *pacer) run(ctx context.Context, login func() (refused bool, _ error)) error {
	for try := 1; ; try++ {
		began := p.awaitTurn(ctx)
		if began == nil {
			return ctx.Err()
		}
		refused, err := login()
		refused = refused && p.crowded && time.Since(*began) < busyLoginTime // or else ssh has timed out
		if p.end(began, refused); !refused || try == busyTries {
			return err
		}
		retry.Sleep(ctx, time.Duration(try)*loginTime)
	}
}

// awaitTurn returns nil if ctx ends first.
func (p *pacer) awaitTurn(ctx context.Context) (began *time.Time) {
	p.next <- struct{}{}
	defer func() { <-p.next }()
	for ; ctx.Err() == nil; retry.Sleep(ctx, turnPoll) {
		if began = p.tryBegin(); began != nil {
			break
		}
	}
	return began
}

func (p *pacer) tryBegin() *time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	counted := loginTime
	if p.busy {
		counted = busyLoginTime
	}
	if n := len(p.logins); n >= p.limit && time.Since(*p.logins[n-p.limit]) < counted {
		return nil
	}
	began := new(time.Now())
	p.logins = append(p.logins, began)
	return began
}

func (p *pacer) end(began *time.Time, refused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logins = slices.DeleteFunc(p.logins, func(other *time.Time) bool { return other == began })
	p.busy = p.busy || refused
}
