package membership

import (
	"github.com/nsd/nsd/internal/table"
)

// A link ties a member to a group or a barrier. Its key says which, and how.
type link struct {
	Job    uint32 `codec:"job"`
	Key    string `codec:"key"`
	Member string `codec:"member"`
}

// The starts of links' keys, and what follows each.
const (
	inGroup     = "g" // group, sep, member
	groupsOf    = "m" // member, sep, group
	missingFrom = "b" // barrier, sep, the member's place in the list; only in a snapshot
)

func (e *edit) link(k, id string) bool {
	_, had := e.links.Get(table.PairOf(e.ID, k))
	e.links.Put(table.PairOf(e.ID, k), link{e.ID, k, id})
	return !had
}

func (e *edit) unlink(k string) bool { return e.links.Delete(table.PairOf(e.ID, k)) }

// linked returns what follows prefix in the keys of a job's links.
func (ms *Members) linked(job uint32, prefix string) (rests []string) {
	for rest := range table.Prefixed(ms.links, job, prefix, "") {
		rests = append(rests, rest)
	}
	return rests
}
