package table

import (
	"cmp"

	"github.com/tidwall/btree"
)

// NewGrouped is [New] for a table whose rows belong to groups, such as jobs, that can
// each be deleted at once. A higher key must not have a lower group.
func NewGrouped[K, V any](compare func(a, b K) int, weigh func(K, V) int, groupOf func(K) int64) *Table[K, V] {
	return &Table[K, V]{tree: &groupedTree[K, V]{groups: newGroups(), compare: compare, weigh: weigh, groupOf: groupOf}, weigh: weigh}
}

// NewPairs returns a table whose keys are pairs, grouped by their first part.
func NewPairs[A ~uint32 | ~int64, B cmp.Ordered, V any](weigh func(Pair[A, B], V) int) *Table[Pair[A, B], V] {
	return NewGrouped(ComparePairs, weigh, func(key Pair[A, B]) int64 { return int64(key.A) })
}

// DeleteGroup removes the group that key would be in, in a time that does not depend
// on its size. The table must be a grouped one.
func (t *Table[K, V]) DeleteGroup(key K) {
	t.bytes -= t.tree.(grouper[K]).DeleteGroup(key)
}

// GroupBytes returns the weight of the group that key would be in. The table must be a grouped one.
func (t *Table[K, V]) GroupBytes(key K) int64 { return t.tree.(grouper[K]).GroupBytes(key) }

// A grouper is a [groupedTree]. It is an interface for the reason that [tree] is.
type grouper[K any] interface {
	DeleteGroup(K) (bytes int64)
	GroupBytes(K) int64
}

// A groupedTree has a table for each group that has a row.
type groupedTree[K, V any] struct {
	groups  groupTree
	compare func(a, b K) int
	weigh   func(K, V) int
	groupOf func(K) int64
	rows    int
}

// A group holds a *Table. Its type is erased, so that the B-tree of groups is compiled once.
type group struct {
	id    int64
	table groupTable
}

type groupTable interface{ cloneGroup() groupTable }

func (t *Table[K, V]) cloneGroup() groupTable { return t.Clone() }

// Copy is called by the B-tree before it changes a node that a clone shares.
func (g group) Copy() group { return group{g.id, g.table.cloneGroup()} }

type groupTree interface {
	tree[group]
	GetMut(group) (group, bool)
}

//go:noinline
func newGroups() groupTree {
	return bTree[group]{btree.NewBTreeGOptions(func(a, b group) bool { return a.id < b.id }, btree.Options{NoLocks: true})}
}

func (t *groupedTree[K, V]) probe(key K) group { return group{id: t.groupOf(key)} }

func (*groupedTree[K, V]) open(g group) *Table[K, V] { return g.table.(*Table[K, V]) }

func (t *groupedTree[K, V]) Get(r row[K, V]) (row[K, V], bool) {
	if g, ok := t.groups.Get(t.probe(r.key)); ok {
		return t.open(g).tree.Get(r)
	}
	return row[K, V]{}, false
}

func (t *groupedTree[K, V]) Set(r row[K, V]) (row[K, V], bool) {
	g, ok := t.groups.GetMut(t.probe(r.key))
	if !ok {
		g = group{t.groupOf(r.key), New(t.compare, t.weigh)}
		t.groups.Set(g)
	}
	old, had := t.open(g).tree.Set(r)
	if t.count(g, r, +1); had {
		t.count(g, old, -1)
	}
	return old, had
}

func (t *groupedTree[K, V]) Delete(r row[K, V]) (old row[K, V], had bool) {
	t.shrink(r.key, func(g group) {
		if old, had = t.open(g).tree.Delete(r); had {
			t.count(g, old, -1)
		}
	})
	return old, had
}

// DeleteWhile stops at the end of the group.
func (t *groupedTree[K, V]) DeleteWhile(from row[K, V], match func(row[K, V]) bool) {
	t.shrink(from.key, func(g group) {
		t.open(g).tree.DeleteWhile(from, func(r row[K, V]) bool {
			matches := match(r)
			if matches {
				t.count(g, r, -1)
			}
			return matches
		})
	})
}

func (t *groupedTree[K, V]) DeleteGroup(key K) (bytes int64) {
	g, ok := t.groups.Delete(t.probe(key))
	if !ok {
		return 0
	}
	t.rows -= t.open(g).Len()
	return t.open(g).Bytes()
}

func (t *groupedTree[K, V]) GroupBytes(key K) int64 {
	if g, ok := t.groups.Get(t.probe(key)); ok {
		return t.open(g).Bytes()
	}
	return 0
}

func (t *groupedTree[K, V]) shrink(key K, remove func(group)) {
	if g, ok := t.groups.GetMut(t.probe(key)); ok {
		if remove(g); t.open(g).Len() == 0 {
			t.groups.Delete(g)
		}
	}
}

func (t *groupedTree[K, V]) count(g group, r row[K, V], n int) {
	t.rows += n
	t.open(g).bytes += int64(n * t.weigh(r.key, r.value))
}

func (t *groupedTree[K, V]) Min() (row[K, V], bool) {
	if g, ok := t.groups.Min(); ok {
		return t.open(g).tree.Min()
	}
	return row[K, V]{}, false
}

func (t *groupedTree[K, V]) Ascend(from row[K, V], yield func(row[K, V]) bool) {
	more := true
	t.groups.Ascend(t.probe(from.key), func(g group) bool {
		t.open(g).tree.Ascend(from, func(r row[K, V]) bool { more = yield(r); return more })
		return more
	})
}

func (t *groupedTree[K, V]) Descend(from row[K, V], yield func(row[K, V]) bool) {
	more := true
	t.groups.Descend(t.probe(from.key), func(g group) bool {
		t.open(g).tree.Descend(from, func(r row[K, V]) bool { more = yield(r); return more })
		return more
	})
}

func (t *groupedTree[K, V]) Scan(yield func(row[K, V]) bool) {
	if first, ok := t.Min(); ok {
		t.Ascend(first, yield)
	}
}

func (t *groupedTree[K, V]) Len() int { return t.rows }

func (t *groupedTree[K, V]) Clone() tree[row[K, V]] {
	return &groupedTree[K, V]{t.groups.Clone().(groupTree), t.compare, t.weigh, t.groupOf, t.rows}
}
