package idtable

import (
	"errors"
	"hash/maphash"
	"iter"
	"slices"
	"sort"

	"github.com/nsd/nsd/internal/record"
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
	index *index
	seed  maphash.Seed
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
	return &Table{space: space, next: space.First, index: new(index), seed: maphash.MakeSeed()}
}

// Lookup returns the ID of a name. A clone finds none.
func (t *Table) Lookup(name string) (uint32, bool) {
	_, id, found := t.probe(name)
	return id, found
}

// probe returns the hash of a name, and its ID if it has one.
func (t *Table) probe(name string) (hash uint64, id uint32, found bool) {
	hash = maphash.String(t.seed, name)
	id, found = t.index.find(hash, func(id uint32) bool { return string(t.page(t.pageOf(id)).name(id)) == name })
	return hash, id, found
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
	hash, id, found := t.probe(name)
	if found {
		return id, false, nil
	}
	if id, err = t.space.Take(&t.next, 1, limit); err != nil {
		return 0, false, err
	}
	if id != t.open.end() || len(t.open.Ends) >= pageNames || len(t.open.Text) >= pageBytes {
		t.turnTo(page{First: id})
	}
	t.open.Text = append(t.open.Text, name...)
	t.open.Ends = append(t.open.Ends, uint32(len(t.open.Text)))
	t.bytes += int64(len(name) + nameCost)
	if name != "" {
		t.index.add(hash, id)
	}
	return id, true, nil
}

// CheckRoom refuses names, none of them empty, unless every one can have an ID under limit.
func (t *Table) CheckRoom(names []string, limit uint32) error {
	if len(names) <= int(t.Usage().Left(limit)) {
		return nil
	}
	unknown := map[string]bool{}
	for _, name := range names {
		if _, known := t.Lookup(name); !known {
			unknown[name] = true
		}
	}
	next := t.next
	_, err := t.space.Take(&next, uint32(len(unknown)), limit)
	return err
}

func (t *Table) turnTo(next page) {
	if len(t.open.Ends) > 0 {
		t.full = append(t.full, t.open)
	}
	t.open = next
}

// From yields IDs and their names in order, starting at id.
func (t *Table) From(id uint32) iter.Seq2[uint32, string] {
	return func(yield func(uint32, string) bool) {
		for i := t.pageOf(id); i <= len(t.full); i++ {
			p := t.page(i)
			for at := max(id, p.First); at < p.end(); at++ {
				if !yield(at, string(p.name(at))) {
					return
				}
			}
		}
	}
}

// Usage returns how many IDs have been handed out.
func (t *Table) Usage() Usage { return t.space.Usage(t.next) }

// Skip gives up the next n IDs.
func (t *Table) Skip(n uint64) { t.next = t.space.Skip(t.next, n) }

// Bytes estimates the table's memory.
func (t *Table) Bytes() int64 { return t.bytes }

// Clone returns, in constant time, a copy that can be listed and saved while t
// goes on growing. It has no index, so it cannot look up or assign.
func (t *Table) Clone() *Table {
	clone := *t
	clone.index = nil
	return &clone
}

// Save writes the table.
func (t *Table) Save(w *record.Writer) {
	record.WriteOne(w, t.space.Noun+".next", t.next)
	record.Write(w, t.space.Noun+".names", func(yield func(page) bool) {
		for i := 0; i <= len(t.full); i++ {
			if p := t.page(i); len(p.Ends) == 0 || !yield(*p) {
				return
			}
		}
	})
}

// Load fills an empty table with what Save wrote.
func (t *Table) Load(r *record.Reader) {
	record.ReadOne(r, t.space.Noun+".next", &t.next)
	record.Read(r, t.space.Noun+".names", t.loadPage)
}

func (t *Table) loadPage(p page) error {
	count := len(p.Ends)
	if count == 0 || !slices.IsSorted(p.Ends) || int(p.Ends[count-1]) != len(p.Text) ||
		p.First < t.open.end() || uint64(p.First)+uint64(count) > uint64(t.next) {
		return errors.New("a page is out of bounds")
	}
	t.turnTo(p)
	t.bytes += int64(len(p.Text) + count*nameCost)
	for id := p.First; id < p.end(); id++ {
		if name := p.name(id); len(name) > 0 {
			hash, _, found := t.probe(string(name))
			if found {
				return errors.New("a name has two IDs")
			}
			t.index.add(hash, id)
		}
	}
	return nil
}
