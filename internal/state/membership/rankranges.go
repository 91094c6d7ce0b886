package membership

import (
	"errors"
	"iter"
	"strings"

	"github.com/nsd/nsd/internal/table"
)

// A rankRange is ranks of one role that are missing from a barrier. So opening a
// barrier costs the same in a job of any size. A snapshot has a link for each rank.
type rankRange struct {
	barrier, role string
	first, last   uint32
}

func (r rankRange) key(job uint32) key {
	return table.PairOf(job, r.barrier+sep+listOrder(r.role, &r.last, ""))
}

func rangeOf(barrier string, m *member) rankRange {
	return rankRange{barrier, m.Role, m.Placement.Rank, m.Placement.Rank}
}

func (ms *Members) putMissing(job uint32, r rankRange) { ms.missingRanks.Put(r.key(job), r) }

// findMissing returns the range that holds a ranked member, if it is missing.
func (ms *Members) findMissing(barrier string, m *member) (rankRange, bool) {
	for k, r := range ms.missingRanks.From(rangeOf(barrier, m).key(m.Job)) {
		return r, k.A == m.Job && r.barrier == barrier && r.role == m.Role && r.first <= m.Placement.Rank
	}
	return rankRange{}, false
}

// markMissing reports whether the member was not missing before.
func (ms *Members) markMissing(barrier string, m *member) bool {
	_, missing := ms.findMissing(barrier, m)
	if !missing {
		ms.putMissing(m.Job, rangeOf(barrier, m))
	}
	return !missing
}

// strikeMissing notes an arrival, and reports whether the member was missing.
func (ms *Members) strikeMissing(barrier string, m *member) bool {
	r, missing := ms.findMissing(barrier, m)
	if !missing {
		return false
	}
	rank := m.Placement.Rank
	if r.first < rank {
		ms.putMissing(m.Job, rankRange{r.barrier, r.role, r.first, rank - 1})
	}
	if r.first = rank + 1; rank < r.last {
		ms.putMissing(m.Job, r)
	} else {
		ms.missingRanks.Delete(r.key(m.Job))
	}
	return true
}

func (ms *Members) clearMissing(job uint32, barrier string) {
	ms.missingRanks.DeleteWhile(table.PairOf(job, barrier+sep), func(_ key, r rankRange) bool { return r.barrier == barrier })
}

// missingLinks yields a link for each missing member, at the barriers whose keys have the prefix.
func (ms *Members) missingLinks(job uint32, prefix string) iter.Seq[link] {
	return func(yield func(link) bool) {
		for _, r := range table.Prefixed(ms.missingRanks, job, prefix, "") {
			for rank := r.first; rank <= r.last; rank++ {
				order := listOrder(r.role, &rank, "")
				id, _ := ms.index.Get(table.PairOf(job, byOrder+order))
				if !yield(link{job, missingFrom + r.barrier + sep + order, id}) {
					return
				}
			}
		}
	}
}

// savedLinks yields all links in the order of their keys.
func (ms *Members) savedLinks(yield func(link) bool) {
	for j := range ms.jobs.Values() {
		for l := range ms.missingLinks(j.ID, "") {
			if !yield(l) {
				return
			}
		}
		for _, l := range table.Under(ms.links, j.ID, "") {
			if !yield(l) {
				return
			}
		}
	}
}

func (ms *Members) loadLink(l link) error {
	rest, isMissing := strings.CutPrefix(l.Key, missingFrom)
	m := ms.member(l.Job, l.Member)
	switch {
	case m == nil || isMissing && m.Placement == nil:
		return errors.New("a link does not fit its member")
	case isMissing:
		barrier, _, _ := strings.Cut(rest, sep)
		ms.putMissing(l.Job, rangeOf(barrier, m))
	default:
		l.Member = m.ID // one copy of the text, as before the snapshot
		ms.links.Put(table.PairOf(l.Job, l.Key), l)
	}
	return nil
}
