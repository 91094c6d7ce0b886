package membership

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"slices"
	"strings"

	"github.com/nsd/nsd/internal/table"
)

// The starts of the index's keys, and what follows each.
const (
	byOrder    = "o" // listOrder
	byVpid     = "v" // vpid
	byArrival  = "a" // role, sep, arrival; of spares
	byWanted   = "w" // role, sep, rank
	byNonSpare = "n" // ID; of the members that a seal or a reform concerns
)

// number writes n so that it sorts as text.
func number[T uint32 | uint64](n T) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n)))
}

// listOrder sorts by role, then by rank, with the unranked last and by ID.
func listOrder(role string, rank *uint32, id string) string {
	if rank != nil {
		return role + sep + number(*rank)
	}
	return role + sep + "~" + id
}

func (m *member) order() string { return listOrder(m.Role, m.rank(), m.ID) }

func (m *member) indexKeys() []string {
	keys := []string{byOrder + m.order(), byVpid + number(m.Vpid)}
	if m.Seat == spare {
		keys = append(keys, byArrival+m.Role+sep+number(m.Arrival))
	} else if m.Role != "" {
		keys = append(keys, byNonSpare+m.ID)
	}
	if m.Wanted != nil {
		keys = append(keys, byWanted+m.Role+sep+number(*m.Wanted))
	}
	return keys
}

// indexed yields the members whose index key starts with prefix.
func (ms *Members) indexed(job uint32, prefix, from string) iter.Seq[*member] {
	return table.Map(table.Prefixed(ms.index, job, prefix, from), func(id string) *member { return ms.member(job, id) })
}

// first returns the first of those, or nil.
func (ms *Members) first(job uint32, prefix string) *member {
	for m := range ms.indexed(job, prefix, "") {
		return m
	}
	return nil
}

// nonSpares returns by ID the members of a job with roles that have a seat or are
// gone. Spares may be any number, and cost a seal or a reform nothing.
func (e *edit) nonSpares() []*member { return slices.Collect(e.indexed(e.ID, byNonSpare, "")) }

// A hostKey shares its strings with its member, which has paid for the row.
type hostKey struct {
	job      uint32
	host, id string
}

func (m *member) hostKey() hostKey { return hostKey{m.Job, m.Host, m.ID} }

func newHostIndex() *table.Table[hostKey, struct{}] {
	compare := func(a, b hostKey) int {
		if c := cmp.Or(cmp.Compare(a.job, b.job), strings.Compare(a.host, b.host)); c != 0 {
			return c
		}
		return strings.Compare(a.id, b.id)
	}
	return table.NewGrouped(compare, table.Flat[hostKey, struct{}](0), func(k hostKey) int64 { return int64(k.job) })
}

// withIDOrHost returns by ID the members that have name as their ID or their host.
func (e *edit) withIDOrHost(name string) (found []*member) {
	for k := range e.byHost.From(hostKey{job: e.ID, host: name}) {
		if k.job != e.ID || k.host != name {
			break
		}
		found = append(found, e.member(e.ID, k.id))
	}
	if m := e.member(e.ID, name); m != nil && m.Host != name {
		found = append(found, m)
		slices.SortFunc(found, func(a, b *member) int { return strings.Compare(a.ID, b.ID) })
	}
	return found
}
