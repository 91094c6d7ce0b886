package client

import (
	"context"

	"github.com/nsd/nsd/api"
)

// A shift is the work of one incarnation. One goroutine owns its state, and keeps
// at most one claim open for all slots.
type shift struct {
	*worker
	session *Session

	free []int // slots
	// held is the attempts that run or whose report is on its way. A claim that
	// left out the latter would hand their tasks back.
	held     map[attemptID]struct{}
	claiming bool

	claimed  chan []api.Attempt
	freed    chan int
	reported chan attemptID
	watched  chan struct{} // holds a value for each task that is being watched
}

type attemptID struct{ task, attempt uint64 }

func newShift(w *worker, s *Session) *shift {
	sh := &shift{
		worker: w, session: s, held: map[attemptID]struct{}{},
		claimed: make(chan []api.Attempt), freed: make(chan int), reported: make(chan attemptID),
		watched: make(chan struct{}, maxWatched),
	}
	for slot := range w.Slots {
		sh.free = append(sh.free, slot)
	}
	return sh
}

// work returns when the hiring or the session has ended, and nothing is held.
func (sh *shift) work(ctx context.Context) {
	running, cancel := within(ctx, sh.session.life)
	defer cancel()
	hiring, cancel := within(sh.hiring, sh.session.life)
	defer cancel()
	for {
		select {
		case <-sh.Finish: // the goroutine that watches it may be late
			sh.stopHiring(errFinished)
		default:
		}
		// A slot is used again while its report travels, but reports do not pile up.
		room := min(len(sh.free), 2*sh.Slots-len(sh.held), api.MaxBatch)
		if !sh.claiming && room > 0 && hiring.Err() == nil {
			sh.claiming = true
			go sh.claim(hiring, sh.request(room))
		}
		if !sh.claiming && len(sh.held) == 0 {
			return
		}
		select {
		case attempts := <-sh.claimed:
			sh.claiming = false
			sh.start(running, attempts)
		case slot := <-sh.freed:
			sh.free = append(sh.free, slot)
		case id := <-sh.reported:
			delete(sh.held, id)
		}
	}
}

func (sh *shift) request(room int) api.ClaimTasks {
	op := api.ClaimTasks{
		Job: sh.Job, Member: sh.ID, Incarnation: sh.session.self.Incarnation,
		Max: new(uint32(room)), Holding: make([]uint64, 0, len(sh.held)),
	}
	for id := range sh.held {
		op.Holding = append(op.Holding, id.task)
	}
	return op
}

// claim sends what one claim gets. If it is cut short, whatever it may have taken
// goes back when the member does.
func (sh *shift) claim(ctx context.Context, op api.ClaimTasks) {
	claim, err := call(ctx, sh.session, func(ctx context.Context) (api.Claim, error) {
		return sh.client.Claim(ctx, op, Wait(longPoll))
	})
	switch {
	case claim.Shutdown:
		sh.stopHiring(errFinished)
	case err != nil && ctx.Err() == nil && sh.session.Err() == nil:
		sh.stopHiring(err)
	}
	sh.claimed <- claim.Tasks
}

func (sh *shift) start(ctx context.Context, attempts []api.Attempt) {
	if len(attempts) > 0 {
		sh.gotTask()
	}
	if ctx.Err() != nil {
		return
	}
	for _, a := range attempts {
		sh.held[attemptID{a.Task, a.Attempt}] = struct{}{}
		go sh.perform(ctx, sh.free[0], a)
		sh.free = sh.free[1:]
	}
}
