package idtable

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

var space = Space{Noun: "tag", First: 2000, Highest: math.MaxUint32 - 1}

func TestCountersNeverWrap(t *testing.T) {
	edge := rapid.OneOf(rapid.Uint32Range(0, 5), rapid.Uint32Range(math.MaxUint32-5, math.MaxUint32))
	rapid.Check(t, func(t *rapid.T) {
		start, count := edge.Draw(t, "next"), max(1, edge.Draw(t, "count"))
		limit, next := min(edge.Draw(t, "limit"), space.Highest), start
		first, err := space.Take(&next, count, limit)
		end := uint64(start) + uint64(count)
		if fits := end-1 <= uint64(limit); fits && (err != nil || first != start || uint64(next) != end) ||
			!fits && (!errors.Is(err, api.Exhausted) || next != start) {
			t.Fatalf("Take gave %d and %v, and left the counter at %d", first, err, next)
		}
		if got := space.Skip(start, uint64(count)); uint64(got) != min(end, math.MaxUint32) {
			t.Fatalf("Skip gave %d", got)
		}
	})
}

func saved(save func(record.Put)) []byte {
	var buf bytes.Buffer
	w := record.NewWriter(&buf, record.Format)
	save(w.Put)
	_ = w.Close() // a buffer never fails a write
	return buf.Bytes()
}

func load(data []byte) (*Table, error) {
	table, r := New(space), record.NewReader(bytes.NewReader(data))
	r.Load(table.Load)
	return table, r.Close()
}

func TestPagesSurviveSkipsAndLoads(t *testing.T) {
	steady, loaded := New(space), New(space)
	var ids []uint32
	var names []string
	for _, run := range []struct{ skip, count, bytes int }{
		{0, pageNames, 5}, {0, 1, 0}, {7, 3, 0}, {0, 2, 9}, {1, 300, 1024}, {0, pageNames, 0}, {0, 2, 9},
	} {
		steady.Skip(uint64(run.skip))
		loaded.Skip(uint64(run.skip))
		for range run.count {
			name := (fmt.Sprint(len(ids)) + strings.Repeat(" ", run.bytes))[:run.bytes]
			id, _, _ := steady.Assign(name, space.Highest)
			if same, fresh, err := loaded.Assign(name, space.Highest); same != id || !fresh || err != nil {
				t.Fatalf("Assign(%q) = %d, %v, %v; want a new %d", name, same, fresh, err, id)
			}
			ids, names = append(ids, id), append(names, name)
		}
		var err error
		if loaded, err = load(saved(loaded.Save)); err != nil || !bytes.Equal(saved(loaded.Save), saved(steady.Save)) {
			t.Fatalf("after %+v the tables differ (load: %v)", run, err)
		}
	}
	for i, name := range names {
		for _, table := range []*Table{steady, loaded} {
			if id, ok := table.Lookup(name); ok != (name != "") || ok && id != ids[i] {
				t.Fatalf("Lookup(%q) = %d, %v; want %d", name, id, ok, ids[i])
			}
		}
	}
	for from := space.First - 1; from <= ids[len(ids)-1]+1; from++ {
		start, _ := slices.BinarySearch(ids, from)
		i, end := start, min(start+2, len(ids))
		for tag := range List(loaded, from, func(id uint32, name string) api.Tag { return api.Tag{Tag: id, Name: name} }) {
			if tag.Tag != ids[i] || tag.Name != names[i] {
				t.Fatalf("List(%d) gave %v, want %d %q", from, tag, ids[i], names[i])
			}
			if i++; i == end {
				break
			}
		}
		if i != end {
			t.Fatalf("List(%d) ended early", from)
		}
	}
}

func TestACloneIsIndependent(t *testing.T) {
	table := New(space)
	shared, _, _ := table.Assign("a", space.Highest)
	tables := map[string]*Table{"b": table, "c": table.Clone()}
	for own, table := range tables {
		_, _, _ = table.Assign(own, space.Highest)
	}
	for own, table := range tables {
		a, _ := table.Lookup("a")
		if id, _ := table.Lookup(own); a != shared || id != shared+1 {
			t.Errorf("a is %d and %s is %d", a, own, id)
		}
	}
}

func TestASmallTableTakesLittleMemory(t *testing.T) {
	const tables = 1000
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range tables {
		_, _, _ = New(space).Assign("a", space.Highest)
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / tables; each > 512 {
		t.Errorf("a table with one name takes %d bytes", each)
	}
}

func TestCollidingNamesKeepTheirOwnIDs(t *testing.T) {
	table := New(space)
	other, _, _ := table.Assign("other", space.Highest)
	table.index.add(maphash.String(table.seed, "name"), other) // as if the two had one hash
	for i, name := range []string{"name", "other", "name"} {
		if id, fresh, err := table.Assign(name, space.Highest); id != other+uint32(1-i%2) || fresh != (i == 0) {
			t.Fatalf("call %d: Assign(%q) = %d, %v, %v", i, name, id, fresh, err)
		}
	}
}

func TestTheIndexFindsWhatWasAdded(t *testing.T) {
	// Few hashes, at both ends of one shard, so that they collide and wrap around.
	aHash := rapid.OneOf(rapid.Uint64Range(0, 3), rapid.Uint64Range(math.MaxUint32-3, math.MaxUint32), rapid.Uint64())
	rapid.Check(t, func(t *rapid.T) {
		x, hashes := make(index, manyShards), rapid.SliceOfN(aHash, 0, 100).Draw(t, "hashes")
		for added := range hashes {
			x.add(hashes[added], uint32(added))
			for i, hash := range hashes {
				id, found := x.find(hash, func(id uint32) bool { return id == uint32(i) })
				if found != (i <= added) || found && id != uint32(i) {
					t.Fatalf("with %d added, find of %d gave %d, %v", added+1, i, id, found)
				}
			}
		}
	})
}

func TestLoadRefusesBadPages(t *testing.T) {
	ab := []byte("ab")
	for what, pages := range map[string][]page{
		"no names":         {{First: 2000}},
		"past its text":    {{2000, ab, []uint32{3}}},
		"backwards":        {{2000, ab, []uint32{2, 1, 2}}},
		"past the counter": {{2009, ab, []uint32{1, 2}}},
		"overlap":          {{2000, ab, []uint32{1, 2}}, {2001, ab, []uint32{2}}},
		"a name twice":     {{2000, ab, []uint32{2}}, {2001, ab, []uint32{2}}},
	} {
		_, err := load(saved(func(put record.Put) {
			put("tag.next", 2010)
			record.Write(put, "tag.names", slices.Values(pages))
		}))
		if !errors.Is(err, record.ErrDamaged) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}
