package notify

import (
	"container/list"
	"math"
	"sync"
)

// All is a number of workers that stands for every one.
const All = math.MaxUint64

// Workers has a wait queue for each job, so that a new task wakes one worker and
// not all of them.
type Workers struct {
	mu     sync.Mutex
	queues map[uint32]*waitQueue
}

type waitQueue struct {
	asleep list.List // of *worker
	awake  uint64    // woken, and not yet gone
}

type worker struct {
	woken chan struct{}
	place *list.Element // nil once it is woken
}

// Join adds a worker to the end of a job's queue. It must call leave once, with the
// number of claimable tasks. If it was woken, and there are more tasks than those
// who are awake will take, that wakes the next.
func (ws *Workers) Join(job uint32) (woken <-chan struct{}, leave func(claimable uint64)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.queues == nil {
		ws.queues = map[uint32]*waitQueue{}
	}
	if ws.queues[job] == nil {
		ws.queues[job] = new(waitQueue)
	}
	w := &worker{woken: make(chan struct{})}
	w.place = ws.queues[job].asleep.PushBack(w)
	return w.woken, func(claimable uint64) { ws.leave(job, w, claimable) }
}

func (ws *Workers) leave(job uint32, w *worker, claimable uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	q := ws.queues[job]
	if w.place != nil {
		q.asleep.Remove(w.place)
	} else if q.awake--; claimable > q.awake {
		q.wake(1)
	}
	if q.awake == 0 && q.asleep.Len() == 0 {
		delete(ws.queues, job)
	}
}

// Wake wakes the n workers of a job that have waited longest.
func (ws *Workers) Wake(job uint32, n uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if q := ws.queues[job]; q != nil {
		q.wake(n)
	}
}

// WakeAll is for a state that was replaced.
func (ws *Workers) WakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, q := range ws.queues {
		q.wake(All)
	}
}

func (q *waitQueue) wake(n uint64) {
	for ; n > 0 && q.asleep.Len() > 0; n-- {
		w := q.asleep.Remove(q.asleep.Front()).(*worker)
		w.place = nil
		q.awake++
		close(w.woken)
	}
}
