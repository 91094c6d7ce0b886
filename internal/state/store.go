package state

import (
	"sync"

	"github.com/nsd/nsd/internal/state/feed"
	"github.com/nsd/nsd/internal/state/notify"
)

// A Store guards a [State]: one goroutine changes it, and any may read it or wait
// for a change.
type Store struct {
	// Feed is added to within [Store.Update], and read within [Store.Read].
	Feed feed.Feed

	mu      sync.RWMutex
	state   *State
	waiters notify.Waiters
	workers notify.Workers
}

// A Handle lets an exported type hold a store and show none of it. The type embeds
// the handle, and nsd's own packages reach the store through [Of].
type Handle struct{ s *Store }

// NewHandle returns the handle of an empty store.
func NewHandle() Handle { return Handle{&Store{state: New()}} }

func (h Handle) store() *Store { return h.s }

// Of returns the store of a type that embeds a [Handle].
func Of(holder interface{ store() *Store }) *Store { return holder.store() }

// Changes says whom a change of the state concerns.
type Changes struct {
	Topics []notify.Topic
	Offers []Offer
	All    bool // wake everyone
}

// An Offer says that so many of a job's tasks became claimable. One of none still
// has the job checked for whether its workers should shut down.
type Offer struct {
	In    *Namespace
	Job   uint32
	Tasks uint64
}

// Update lets change alter the state, and wakes those whom that concerns.
func (st *Store) Update(change func(*State) Changes) {
	st.mu.Lock()
	defer st.mu.Unlock()
	changes := change(st.state)
	if changes.All {
		st.wakeAll()
	}
	st.waiters.Wake(append(changes.Topics, notify.Index))
	for _, o := range changes.Offers {
		if o.In.ShouldShutdown(o.Job) {
			st.workers.Wake(o.Job, notify.All)
		} else if n := min(o.Tasks, o.In.Tasks.Claimable(o.Job)); n > 0 {
			st.workers.Wake(o.Job, n)
		}
	}
}

// Replace swaps in another state, and wakes everyone.
func (st *Store) Replace(s *State) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.state = s
	st.Feed.Restart(s.Index)
	st.wakeAll()
}

func (st *Store) wakeAll() {
	st.waiters.WakeAll()
	st.workers.WakeAll()
}

// Read calls read with the state, which it must neither change nor keep. No
// entry is applied meanwhile, so anything slow belongs on a [Store.View].
func (st *Store) Read(read func(*State)) {
	st.mu.RLock()
	defer st.mu.RUnlock()
	read(st.state)
}

// ReadIn is [Store.Read] for one namespace, unless there is none of that name.
func (st *Store) ReadIn(namespace string, read func(*Namespace)) error {
	st.mu.RLock()
	defer st.mu.RUnlock()
	n, err := st.state.Namespace(namespace)
	if err == nil {
		read(n)
	}
	return err
}

// Get is [Store.Read] for one value.
func Get[T any](st *Store, get func(*State) T) T {
	st.mu.RLock()
	defer st.mu.RUnlock()
	return get(st.state)
}

// View returns a [State.Clone], which later entries leave alone.
func (st *Store) View() *State {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.state.Clone()
}

// ViewOf is [Store.View] for one namespace.
func (st *Store) ViewOf(namespace string) (*Namespace, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	n, err := st.state.Namespace(namespace)
	if err != nil {
		return nil, err
	}
	return n.cloneIn(n.clone()), nil
}

// Watch is [notify.Waiters.Watch].
func (st *Store) Watch(topics ...notify.Topic) (changed <-chan struct{}, stop func()) {
	return st.waiters.Watch(topics...)
}

// WatchWork returns a channel that is closed when the caller should claim a task of
// the job. Each task that becomes claimable wakes one of this node's waiters, the
// one that has waited longest. All are woken when they should shut down.
//
// Watch first and try to claim afterwards. The caller must call stop when its claim
// is over, and not within [Store.Read]: that wakes the next if it left a task.
func (st *Store) WatchWork(namespace string, job uint32) (woken <-chan struct{}, stop func()) {
	woken, leave := st.workers.Join(job)
	return woken, sync.OnceFunc(func() {
		// Under the lock, no entry offers work between the count and the leaving.
		if st.ReadIn(namespace, func(n *Namespace) { leave(n.Tasks.Claimable(job)) }) != nil {
			leave(0)
		}
	})
}
