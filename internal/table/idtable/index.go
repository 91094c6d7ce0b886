package idtable

// An index finds IDs by the hashes of their names. Filling it is most of a restart,
// and it takes one cache miss for each name where a Go map takes several. Its shards
// grow one by one, so that no name has to wait for all the others to move.
type index []shard

// manyShards, a power of two, is for a table of several pages. A smaller one has one shard.
const manyShards = 1 << 10

// A shard is an open-addressed table, whose size is a power of two.
type shard struct {
	slots []slot
	used  int
}

type slot struct{ mark, id uint32 } // a free one has the mark 0

func (x index) locate(hash uint64) (s *shard, mark uint32) {
	return &x[hash>>32&uint64(len(x)-1)], uint32(hash) | 1<<31
}

// find returns the ID under hash that matches.
func (x index) find(hash uint64, matches func(id uint32) bool) (id uint32, found bool) {
	s, mark := x.locate(hash)
	for i := mark; s.used > 0 && s.at(i).mark != 0; i++ {
		if at := s.at(i); at.mark == mark && matches(at.id) {
			return at.id, true
		}
	}
	return 0, false
}

func (x index) add(hash uint64, id uint32) {
	s, mark := x.locate(hash)
	if s.used++; s.used > len(s.slots)*3/4 {
		s.grow()
	}
	s.place(slot{mark, id})
}

func (s *shard) at(i uint32) *slot { return &s.slots[i&uint32(len(s.slots)-1)] }

func (s *shard) place(entry slot) {
	i := entry.mark
	for s.at(i).mark != 0 {
		i++
	}
	*s.at(i) = entry
}

func (s *shard) grow() {
	old := s.slots
	s.slots = make([]slot, max(2*len(old), 4))
	for _, entry := range old {
		if entry.mark != 0 {
			s.place(entry)
		}
	}
}
