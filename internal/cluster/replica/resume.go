package replica

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/table/record"
)

// Raft forgets at a restart what was committed, and applies nothing past the
// snapshot until there is a leader. A server that is left alone should still answer
// from what it held, so it notes now and then how far it had come.
const saveCommitGap = 2 * time.Second

// resume applies the log up to the saved commit index, and returns the last that it read.
// Raft will offer those entries again.
func (a *applier) resume(store *storage.Store) (resumed uint64, _ error) {
	committed, err := store.CommitIndex()
	if err != nil {
		return 0, err
	}
	first, err := store.Log.FirstIndex()
	for index := max(a.r.machine.Index()+1, first); err == nil && index <= committed; index++ {
		var entry raft.Log
		switch err = store.Log.GetLog(index, &entry); {
		case err != nil:
			return 0, store.Explain("read the log", fmt.Errorf("it is %w: entry %d is missing", record.ErrDamaged, index))
		case entry.Type == raft.LogCommand:
			a.apply(&entry)
		case entry.Type == raft.LogConfiguration:
			a.StoreConfiguration(index, raft.Configuration{})
		}
		resumed = index
	}
	return resumed, err
}

// saveCommitIndex saves the applied index while the server runs, and when it is closed.
func (r *Replica) saveCommitIndex() {
	for noted, running := r.machine.Index(), true; running; {
		running = pause(r.ctx, saveCommitGap)
		if index := r.machine.Index(); index > noted && r.Err() == nil && r.store.SetCommitIndex(index) == nil {
			noted = index
		}
	}
}
