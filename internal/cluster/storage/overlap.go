package storage

import "errors"

// Raft has a leader sync an entry before it sends it, which puts two syncs in a
// row on every write. Here the leader's append may return at once and go on in
// the background, beside the followers'. Raft then counts the leader's copy too
// soon, so its owner must withhold every follower's acknowledgement until
// [Store.Synced] returns. All other I/O waits for the append, and so stays in order.

// An overlap is an append that has returned and may not have ended.
type overlap struct {
	first uint64        // its lowest index
	done  chan struct{} // closed once err is set
	err   error
}

var errAppendFailed = errors.New("an append to the log has failed")

// inBackground starts an overlap. The last one must have been settled.
func (d *disk) inBackground(first uint64, write func() error) {
	o := &overlap{first: first, done: make(chan struct{}), err: errAppendFailed}
	d.overlap.Store(o)
	go func() {
		defer close(o.done) // also if OnFailure ends this goroutine
		o.err = write()
	}()
}

// settle waits for the append in the background, if there is one.
func (d *disk) settle() error {
	o := d.overlap.Load()
	if o == nil {
		return nil
	}
	<-o.done
	return d.fail("append to the log", o.err)
}

// Synced waits until the entries up to index that were appended are on the disk.
func (s *Store) Synced(index uint64) error { return s.disk.synced(index) }

func (d *disk) synced(index uint64) error {
	o := d.overlap.Load()
	if o == nil || index < o.first {
		return nil
	}
	<-o.done
	return o.err
}
