// Package table is the ordered, copy-on-write map that the state is built from.
package table

import (
	"iter"

	"github.com/tidwall/btree"
)

// A Table maps keys to values in key order. Clones share values, so a value
// must never be changed in place: put a new one.
type Table[K, V any] struct {
	tree  tree[row[K, V]]
	weigh func(K, V) int
	bytes int64
}

// tree keeps the B-tree's type out of Table's. Otherwise every package that can
// see a table compiles all of the B-tree again, for each kind of row.
type tree[T any] interface {
	Get(T) (T, bool)
	Set(T) (T, bool)
	Delete(T) (T, bool)
	Min() (T, bool)
	Ascend(T, func(T) bool)
	Descend(T, func(T) bool)
	Scan(func(T) bool)
	Len() int
	Clone() tree[T]
	DeleteWhile(T, func(T) bool)
}

type bTree[T any] struct{ *btree.BTreeG[T] }

func (t bTree[T]) Clone() tree[T] { return bTree[T]{t.Copy()} }

func (t bTree[T]) DeleteWhile(from T, match func(T) bool) {
	t.DeleteAscend(from, func(item T) btree.Action {
		if match(item) {
			return btree.Delete
		}
		return btree.Stop
	})
}

type row[K, V any] struct {
	key   K
	value V
}

// New returns an empty table. weigh estimates the memory of one row.
func New[K, V any](compare func(a, b K) int, weigh func(K, V) int) *Table[K, V] {
	less := func(a, b row[K, V]) bool { return compare(a.key, b.key) < 0 }
	return &Table[K, V]{tree: bTree[row[K, V]]{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}, weigh: weigh}
}

// Flat weighs every row at the same number of bytes.
func Flat[K, V any](bytes int) func(K, V) int {
	return func(K, V) int { return bytes }
}

// Get returns the value of key.
func (t *Table[K, V]) Get(key K) (V, bool) {
	r, ok := t.tree.Get(row[K, V]{key: key})
	return r.value, ok
}

// Put sets the value of key.
func (t *Table[K, V]) Put(key K, value V) {
	if old, ok := t.tree.Set(row[K, V]{key, value}); ok {
		t.bytes -= int64(t.weigh(old.key, old.value))
	}
	t.bytes += int64(t.weigh(key, value))
}

// Delete removes key and reports whether it was there.
func (t *Table[K, V]) Delete(key K) bool {
	old, ok := t.tree.Delete(row[K, V]{key: key})
	if ok {
		t.bytes -= int64(t.weigh(old.key, old.value))
	}
	return ok
}

// DeleteWhile removes the rows from key on, up to the first that does not match.
// That is much faster than deleting each. match must not use the table.
func (t *Table[K, V]) DeleteWhile(key K, match func(K, V) bool) {
	t.tree.DeleteWhile(row[K, V]{key: key}, func(r row[K, V]) bool {
		if !match(r.key, r.value) {
			return false
		}
		t.bytes -= int64(t.weigh(r.key, r.value))
		return true
	})
}

// First returns the row with the lowest key.
func (t *Table[K, V]) First() (K, V, bool) {
	r, ok := t.tree.Min()
	return r.key, r.value, ok
}

// From yields the rows from key on. The table must not change meanwhile.
func (t *Table[K, V]) From(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		t.tree.Ascend(row[K, V]{key: key}, func(r row[K, V]) bool { return yield(r.key, r.value) })
	}
}

// DownFrom is [Table.From] in the other direction.
func (t *Table[K, V]) DownFrom(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		t.tree.Descend(row[K, V]{key: key}, func(r row[K, V]) bool { return yield(r.key, r.value) })
	}
}

// Values yields every value. The table must not change meanwhile.
func (t *Table[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		t.tree.Scan(func(r row[K, V]) bool { return yield(r.value) })
	}
}

// Len returns the number of rows.
func (t *Table[K, V]) Len() int { return t.tree.Len() }

// Bytes returns the summed weight of the rows.
func (t *Table[K, V]) Bytes() int64 { return t.bytes }

// BytesOf returns the weight of key's row, or 0 if it has none.
func (t *Table[K, V]) BytesOf(key K) int64 {
	if value, ok := t.Get(key); ok {
		return int64(t.weigh(key, value))
	}
	return 0
}

// Clone returns an independent copy in constant time. It counts as a write.
func (t *Table[K, V]) Clone() *Table[K, V] {
	return &Table[K, V]{tree: t.tree.Clone(), weigh: t.weigh, bytes: t.bytes}
}

// Map yields what convert makes of each row's value.
func Map[K, V, T any](rows iter.Seq2[K, V], convert func(V) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		rows(func(_ K, value V) bool { return yield(convert(value)) })
	}
}
