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

// room is the leader's judgement of whether new data fits. It goes into each
// entry, so that all nodes refuse the same writes.
type room struct {
	checked     time.Time
	free, total int64
	full        bool
}

// check returns why new data is refused, or "" if it is not.
func (m *room) check(r *Replica, now time.Time) (why string) {
	if now.Sub(m.checked) >= diskCheckGap {
		m.checked = now
		m.free, m.total, _ = r.store.Space() // a disk that cannot say is judged by its writes
	}
	switch used := r.stateBytes(); {
	case used >= r.cfg.QuotaBytes:
		why = fmt.Sprintf("the state has reached its quota of %d bytes; delete jobs or keys, or raise --quota", r.cfg.QuotaBytes)
	case m.total > 0 && m.free < used+min(diskReserve, m.total/10):
		why = fmt.Sprintf("the disk of the server %q is nearly full; free some space there", r.cfg.Name)
	}
	if why != "" && !m.full {
		r.log.Warn("refusing new data: " + why)
	}
	m.full = why != ""
	return why
}
