package client

import (
	"context"
	"time"

	"github.com/nsd/nsd/internal/retry"
)

const (
	// headStart is how long a new worker that has only failed keeps that to itself. Workers
	// that were started with it have joined by then, and get the next attempts.
	headStart = time.Second

	// From suspectAfter failures in a row, a slot rests while other tasks succeed.
	suspectAfter = 5
	firstRest    = 100 * time.Millisecond
	longestRest  = 5 * time.Second
)

// A slot runs one task at a time. Failures are counted for each, since one broken GPU
// fails tasks as fast as a broken machine does.
type slot struct {
	number int
	device string
	// passedOver says that the last task to be claimed while it was free had failed on its device.
	passedOver bool

	failures int           // in a row
	doneSeen uint64        // the job's count of done tasks, after the last failure
	rest     time.Duration // after the last failure
}

func (w *worker) newSlots() (slots []*slot) {
	for number := range w.Slots {
		slots = append(slots, &slot{number: number})
	}
	for number, device := range w.Devices {
		slots[number].device = device
	}
	return slots
}

// restIfBroken is for a slot whose task has failed. It rests for longer each time, but only
// while other slots or workers get on, so that a sweep whose tasks all fail ends promptly.
func (w *worker) restIfBroken(ctx context.Context, s *slot) {
	if s.failures++; s.failures < suspectAfter-1 {
		return
	}
	q, err := w.client.Queue(ctx, w.Job)
	if err != nil {
		return
	}
	othersGetOn := q.Done > s.doneSeen || s.rest > 0 && q.Running > 0
	if s.doneSeen = q.Done; s.failures < suspectAfter || !othersGetOn {
		s.rest = 0
		return
	}
	s.rest = min(max(2*s.rest, firstRest), longestRest)
	w.client.warnings.warnf("slowing down: slot %d of this worker has failed %d tasks in a row while others succeed, "+
		"so it may be broken", s.number, s.failures)
	retry.Sleep(ctx, s.rest)
}
