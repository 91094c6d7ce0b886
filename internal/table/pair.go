package table

import (
	"cmp"
	"iter"
	"strings"
)

// A Pair is a key of two parts, ordered by the first and then the second.
type Pair[A, B cmp.Ordered] struct {
	A A
	B B
}

// PairOf returns the key (a, b).
func PairOf[A, B cmp.Ordered](a A, b B) Pair[A, B] { return Pair[A, B]{a, b} }

// ComparePairs orders pairs.
func ComparePairs[A, B cmp.Ordered](x, y Pair[A, B]) int {
	if c := cmp.Compare(x.A, y.A); c != 0 {
		return c
	}
	return cmp.Compare(x.B, y.B)
}

// Under yields the rows whose key starts with a, from the second part b on.
func Under[A, B cmp.Ordered, V any](t *Table[Pair[A, B], V], a A, b B) iter.Seq2[B, V] {
	return func(yield func(B, V) bool) {
		for key, value := range t.From(PairOf(a, b)) {
			if key.A != a || !yield(key.B, value) {
				return
			}
		}
	}
}

// AllUnder returns the values whose key starts with a, so that the caller may
// change the table as it goes through them.
func AllUnder[A, B cmp.Ordered, V any](t *Table[Pair[A, B], V], a A) (values []V) {
	var lowest B
	for _, value := range Under(t, a, lowest) {
		values = append(values, value)
	}
	return values
}

// DeleteUnder removes the rows whose key starts with a. In a table from [NewPairs],
// its time does not depend on how many they are.
func DeleteUnder[A, B cmp.Ordered, V any](t *Table[Pair[A, B], V], a A) {
	first := Pair[A, B]{A: a}
	if _, grouped := t.tree.(grouper[Pair[A, B]]); grouped {
		t.DeleteGroup(first)
	} else {
		t.DeleteWhile(first, func(key Pair[A, B], _ V) bool { return key.A == a })
	}
}

// BytesUnder returns the weight of the rows whose key starts with a, in a table from [NewPairs].
func BytesUnder[A, B cmp.Ordered, V any](t *Table[Pair[A, B], V], a A) int64 {
	return t.GroupBytes(Pair[A, B]{A: a})
}

// Prefixed yields the rows under a whose second part starts with prefix, from the
// one that goes on with from. It yields what follows the prefix.
func Prefixed[A cmp.Ordered, V any](t *Table[Pair[A, string], V], a A, prefix, from string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for b, value := range Under(t, a, prefix+from) {
			if rest, ok := strings.CutPrefix(b, prefix); !ok || !yield(rest, value) {
				return
			}
		}
	}
}
