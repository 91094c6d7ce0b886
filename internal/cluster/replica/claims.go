package replica

import (
	"cmp"
	"context"
	"sync"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

// claims keeps empty claims out of the log. A new task wakes a worker on every
// server, and all but one of them lose the race.
type claims struct {
	mu    sync.Mutex
	byJob map[claimedJob]*pendingClaims
}

// A claimedJob has its namespace, so that a claim from another holds up nobody.
type claimedJob struct {
	namespace string
	job       uint32
}

// A claim is the request of a command that is one claim.
type claim struct {
	namespace string
	op        api.ClaimTasks
	key       string
}

// claimOf returns nil for any other command.
func claimOf(c fsm.Command) *claim {
	if len(c.Ops) != 1 || len(c.If) > 0 {
		return nil
	}
	op, ok := c.Ops[0].(api.ClaimTasks)
	if !ok {
		return nil
	}
	if c.Woken {
		op.Holding = nil
	}
	return &claim{c.Namespace, op, c.Key}
}

// pendingClaims is a job's claims that are proposed and not yet applied.
type pendingClaims struct {
	tasks uint64        // the most that they take
	ended chan struct{} // closed and replaced when one of them is over
}

// claim proposes a claim unless it would change nothing.
func (l *leadership) claim(ctx context.Context, command []byte, c claim) (fsm.Outcome, error) {
	for {
		end, ahead := l.claims.begin(l.r.state, c)
		if end != nil {
			defer end()
			return l.propose(ctx, command)
		}
		if ahead != nil {
			if err := l.await(ctx, ahead); err != nil {
				return fsm.Outcome{}, err
			}
			continue
		}
		// Outside the log it is a read. The log words any refusal.
		if err := l.catchUp(ctx); err != nil {
			return fsm.Outcome{}, err
		}
		if empty, _, ok := c.look(l.r.state); ok {
			return fsm.Outcome{Results: []fsm.Result{{Reply: empty}}}, nil
		}
	}
}

// begin returns end if the claim is to be proposed, to be called afterwards. It
// returns ahead if the claims in flight may take every task, and neither if the
// claim would be empty.
func (cs *claims) begin(st *state.Store, c claim) (end func(), ahead <-chan struct{}) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	_, claimable, empty := c.look(st)
	if empty {
		return nil, nil
	}
	job := claimedJob{cmp.Or(c.namespace, api.DefaultNamespace), c.op.Job}
	f := cs.byJob[job]
	if f == nil {
		f = &pendingClaims{ended: make(chan struct{})}
		cs.byJob[job] = f
	} else if claimable > 0 && f.tasks >= claimable {
		return nil, f.ended
	}
	tasks := uint64(1)
	if c.op.Max != nil {
		tasks = uint64(*c.op.Max)
	}
	f.tasks += tasks
	return func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		close(f.ended)
		f.ended = make(chan struct{})
		if f.tasks -= tasks; f.tasks == 0 {
			delete(cs.byJob, job)
		}
	}, nil
}

// look returns how many tasks there are to claim, and the reply if the claim would change nothing.
func (c claim) look(st *state.Store) (reply api.Claim, claimable uint64, empty bool) {
	_ = st.ReadIn(c.namespace, func(n *state.Namespace) { // the log words any refusal
		var needed bool
		var err error
		reply, needed, err = n.WouldClaim(c.op, c.key)
		claimable, empty = n.Tasks.Claimable(c.op.Job), err == nil && !needed
	})
	return reply, claimable, empty
}
