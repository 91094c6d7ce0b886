package table_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

type key = table.Pair[int, int]

func check(t rapid.TB, got *table.Table[key, int], model map[key]int, from key) {
	var values, wantUnder, under []int
	var weight int64
	for _, k := range slices.SortedFunc(maps.Keys(model), table.ComparePairs) {
		values, weight = append(values, model[k]), weight+int64(model[k])
		if k.A == from.A && k.B >= from.B {
			wantUnder = append(wantUnder, k.B)
		}
	}
	for b := range table.Under(got, from.A, from.B) {
		under = append(under, b)
	}
	if all := slices.Collect(got.Values()); !slices.Equal(all, values) || got.Len() != len(values) {
		t.Fatalf("values: got %v, want %v", all, values)
	}
	if !slices.Equal(under, wantUnder) || got.Bytes() != weight {
		t.Fatalf("got %v under %v and %d bytes, want %v and %d", under, from, got.Bytes(), wantUnder, weight)
	}
}

func TestTableAndItsClonesFollowAMap(t *testing.T) {
	aKey := rapid.Custom(func(t *rapid.T) key {
		return table.PairOf(rapid.IntRange(0, 2).Draw(t, "a"), rapid.IntRange(0, 4).Draw(t, "b"))
	})
	rapid.Check(t, func(t *rapid.T) {
		weigh := func(_ key, v int) int { return v }
		tables := []*table.Table[key, int]{
			table.New(table.ComparePairs, weigh),
			table.NewGrouped(table.ComparePairs, weigh, func(k key) int64 { return int64(k.A) }),
		}
		models := []map[key]int{{}, {}}
		for value := range 60 {
			i, k := rapid.IntRange(0, len(tables)-1).Draw(t, "table"), aKey.Draw(t, "key")
			switch _, had := models[i][k]; rapid.SampledFrom([]string{"put", "put", "put", "delete", "clone", "under", "run"}).Draw(t, "step") {
			case "put":
				tables[i].Put(k, value)
				models[i][k] = value
			case "delete":
				if delete(models[i], k); tables[i].Delete(k) != had {
					t.Fatalf("Delete(%v) is not %v", k, had)
				}
			case "under":
				table.DeleteUnder(tables[i], k.A)
				maps.DeleteFunc(models[i], func(m key, _ int) bool { return m.A == k.A })
			case "run":
				tables[i].DeleteWhile(k, func(m key, _ int) bool { return m.A == k.A })
				maps.DeleteFunc(models[i], func(m key, _ int) bool { return m.A == k.A && m.B >= k.B })
			case "clone":
				tables, models = append(tables, tables[i].Clone()), append(models, maps.Clone(models[i]))
			}
		}
		for i := range tables {
			check(t, tables[i], models[i], aKey.Draw(t, "from"))
		}
	})
}

// The B-tree has its own code for a run of rows, which only a deep tree reaches.
func TestDeleteWhileRemovesARunAndSparesAClone(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		got, model := table.New(table.ComparePairs, func(_ key, v int) int { return v }), map[key]int{}
		const size = 5000
		for _, b := range random.Perm(size) {
			got.Put(table.PairOf(0, b), b)
			model[table.PairOf(0, b)] = b
		}
		clone, before := got.Clone(), maps.Clone(model)
		for range 3 {
			from, to := table.PairOf(0, random.IntN(size)), random.IntN(size+size/4)
			got.DeleteWhile(from, func(k key, _ int) bool { return k.B < to })
			maps.DeleteFunc(model, func(k key, _ int) bool { return from.B <= k.B && k.B < to })
			check(t, got, model, from)
		}
		check(t, clone, before, key{})
	}
}

func TestClonesOfManyGroupsStayApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	got, model := table.NewGrouped(table.ComparePairs, func(_ key, v int) int { return v }, func(k key) int64 { return int64(k.A) }), map[key]int{}
	for range 10 {
		clone, before := got.Clone(), maps.Clone(model)
		for value := range 3000 {
			if k := table.PairOf(random.IntN(3000), random.IntN(2)); random.IntN(3) > 0 {
				got.Put(k, value)
				model[k] = value
			} else {
				got.Delete(k)
				delete(model, k)
			}
		}
		check(t, got, model, key{})
		check(t, clone, before, key{})
	}
}
