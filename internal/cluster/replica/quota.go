package replica

import (
	"fmt"
	"time"
)

const (
	diskCheckGap = 250 * time.Millisecond
	// diskReserve stays free, beside room for a snapshot, for the writes that
	// finish or delete things. A small disk reserves a tenth of itself.
	diskReserve = 256 << 20
)

// A quotaCheck is the leader's judgement of whether new data fits. It goes into each
// entry, so that all servers refuse the same writes.
type quotaCheck struct {
	checked     time.Time
	free, total int64
	full        bool
}

// check returns why new data is refused, or "" if it is not.
func (q *quotaCheck) check(r *Replica, now time.Time) (why string) {
	if now.Sub(q.checked) >= diskCheckGap {
		q.checked = now
		q.free, q.total, _ = r.store.Space() // a disk that cannot say is judged by its writes
	}
	switch used := r.stateBytes(); {
	case used >= r.cfg.QuotaBytes:
		why = fmt.Sprintf("the state has reached its quota of %d bytes; delete jobs or keys, or raise --quota", r.cfg.QuotaBytes)
	case q.total > 0 && q.free < neededFree(used, q.total):
		why = fmt.Sprintf("the disk of the server %q is nearly full; free some space there", r.cfg.Name)
	}
	if why != "" && !q.full {
		r.log.Warn("refusing new data: " + why)
	}
	q.full = why != ""
	return why
}

func neededFree(stateBytes, diskBytes int64) int64 {
	return stateBytes + min(diskReserve, diskBytes/10)
}

// CheckRoom refuses to let anything else put that many bytes on the server's disk, unless
// twice as much stays free as the server needs to take new data.
func (r *Replica) CheckRoom(bytes int64) error {
	free, total, _ := r.store.Space()
	if needed := 2 * neededFree(r.stateBytes(), total); total > 0 && free-bytes < needed {
		return fmt.Errorf("that disk is nearly full: the server keeps %d bytes of it free, and %d are left", needed, free)
	}
	return nil
}
