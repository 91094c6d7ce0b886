package idtable

import (
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/nsd/nsd/internal/table/record"
)

// A Table gives each name one ID for good. It only grows, so names are packed
// into pages that clones can share, and the collector has next to nothing to scan.
type Table struct {
	space Space
	next  uint32
	full  []page // never change again
	open  page   // takes new names, past the lengths that a clone sees
	bytes int64

	// The seed differs between nodes, but nothing that they show depends on it.
	seed      maphash.Seed
	index     index // nil until it is needed
	indexOnce sync.Once
}

// A page holds the names of consecutive IDs. An unnamed ID has an empty name.
type page struct {
	First uint32   `codec:"first"`
	Text  []byte   `codec:"text"`
	Ends  []uint32 `codec:"ends"` // where each name ends in Text
}

const (
	pageNames = 4096
	pageBytes = 256 << 10
	nameCost  = 20 // bytes of Ends and index for each name
)

func (p *page) end() uint32 { return p.First + uint32(len(p.Ends)) }

func (p *page) name(id uint32) []byte {
	i := id - p.First
	if i == 0 {
		return p.Text[:p.Ends[0]]
	}
	return p.Text[p.Ends[i-1]:p.Ends[i]]
}

// New returns an empty table of a space.
func New(space Space) *Table {
	return &Table{space: space, next: space.First, seed: maphash.MakeSeed()}
}

// Lookup returns the ID of a name.
func (t *Table) Lookup(name string) (uint32, bool) {
	t.needIndex()
	_, id, found := t.probe(name)
	return id, found
}

// probe returns the hash of a name, and its ID if it has one.
func (t *Table) probe(name string) (hash uint64, id uint32, found bool) {
	hash = maphash.String(t.seed, name)
	id, found = t.index.find(hash, func(id uint32) bool { return string(t.page(t.pageOf(id)).name(id)) == name })
	return hash, id, found
}

// needIndex indexes a new table or a clone. Concurrent lookups may call it.
func (t *Table) needIndex() {
	t.indexOnce.Do(func() {
		if t.index == nil {
			_ = t.buildIndex() // only a load can bring a name twice
		}
	})
}

func (t *Table) shards() int {
	if len(t.full) == 0 {
		return 1
	}
	return manyShards
}

func (t *Table) buildIndex() error {
	t.index = make(index, t.shards())
	for p := range t.pages {
		for id := p.First; id < p.end(); id++ {
			if name := p.name(id); len(name) > 0 {
				hash, _, found := t.probe(string(name))
				if found {
					return fmt.Errorf("%s.names: a name has two IDs", t.space.Noun)
				}
				t.index.add(hash, id)
			}
		}
	}
	return nil
}

// pages yields the pages that are not empty.
func (t *Table) pages(yield func(page) bool) {
	for i := 0; i <= len(t.full); i++ {
		if p := t.page(i); len(p.Ends) == 0 || !yield(*p) {
			return
		}
	}
}

// pageOf returns the number of the first page that may hold id or a higher one.
func (t *Table) pageOf(id uint32) int {
	return sort.Search(len(t.full), func(i int) bool { return t.full[i].end() > id })
}

func (t *Table) page(i int) *page {
	if i == len(t.full) {
		return &t.open
	}
	return &t.full[i]
}

// Assign returns the ID of a name, and whether it is new. The empty name is new
// every time.
func (t *Table) Assign(name string, limit uint32) (id uint32, fresh bool, err error) {
	t.needIndex()
	hash, id, found := t.probe(name)
	if found {
		return id, false, nil
	}
	if id, err = t.space.Take(&t.next, 1, limit); err != nil {
		return 0, false, err
	}
	if id != t.open.end() || len(t.open.Ends) >= pageNames || len(t.open.Text) >= pageBytes {
		if t.startPage(page{First: id}); len(t.index) != t.shards() {
			_ = t.buildIndex() // only a load can bring a name twice
		}
	}
	t.open.Text = append(t.open.Text, name...)
	t.open.Ends = append(t.open.Ends, uint32(len(t.open.Text)))
	t.bytes += int64(len(name) + nameCost)
	if name != "" {
		t.index.add(hash, id)
	}
	return id, true, nil
}

// CheckLeft refuses names unless every one can have an ID under limit.
func (t *Table) CheckLeft(names []string, limit uint32) error {
	if len(names) <= int(t.space.Left(t.next, limit)) {
		return nil
	}
	next, wanted, seen := t.next, uint32(0), map[string]bool{}
	for _, name := range names {
		if _, known := t.Lookup(name); !known && !seen[name] {
			seen[name] = name != ""
			wanted++
		}
	}
	_, err := t.space.Take(&next, wanted, limit)
	return err
}

func (t *Table) startPage(next page) {
	if len(t.open.Ends) > 0 {
		t.full = append(t.full, t.open)
	}
	t.open = next
}

// List yields what convert makes of t's IDs and their names in order, starting at from.
func List[T any](t *Table, from uint32, convert func(id uint32, name string) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := t.pageOf(from); i <= len(t.full); i++ {
			p := t.page(i)
			for id := max(from, p.First); id < p.end(); id++ {
				if !yield(convert(id, string(p.name(id)))) {
					return
				}
			}
		}
	}
}

// Next returns the ID that the next new name gets.
func (t *Table) Next() uint32 { return t.next }

// Skip gives up the next n IDs.
func (t *Table) Skip(n uint64) { t.next = t.space.Skip(t.next, n) }

// Bytes estimates the table's memory.
func (t *Table) Bytes() int64 { return t.bytes }

// Clone returns an independent copy in constant time. Most clones are only listed
// or saved, so one has no index until its first lookup or assignment.
func (t *Table) Clone() *Table {
	open := page{t.open.First, slices.Clip(t.open.Text), slices.Clip(t.open.Ends)}
	return &Table{space: t.space, next: t.next, full: slices.Clip(t.full), open: open, bytes: t.bytes, seed: t.seed}
}

// Save writes the table.
func (t *Table) Save(put record.Put) {
	put(t.space.Noun+".next", t.next)
	record.Write(put, t.space.Noun+".names", t.pages)
}

// Load fills an empty table with what Save wrote.
func (t *Table) Load(next record.Next) error {
	next(t.space.Noun+".next", &t.next)
	if err := record.Read(next, t.space.Noun+".names", t.loadPage); err != nil {
		return err
	}
	return t.buildIndex()
}

func (t *Table) loadPage(p page) error {
	count := len(p.Ends)
	if count == 0 || !slices.IsSorted(p.Ends) || int(p.Ends[count-1]) != len(p.Text) ||
		p.First < t.open.end() || uint64(p.First)+uint64(count) > uint64(t.next) {
		return errors.New("a page is out of bounds")
	}
	t.startPage(p)
	t.bytes += int64(len(p.Text) + count*nameCost)
	return nil
}
