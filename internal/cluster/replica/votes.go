package replica

import (
	"cmp"

	"github.com/hashicorp/raft"
)

// A position is the place of an entry in the log.
type position struct{ term, index uint64 }

// compare orders the ends of two logs as Raft's votes do: by term, and then by length.
func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.term, other.term), cmp.Compare(p.index, other.index))
}

// lastPosition returns the end of the log. Its term is 0 if the entry has just gone.
func (r *Replica) lastPosition() position {
	index := r.raft.LastIndex()
	entry, _ := r.entryAt(index)
	return position{entry.Term, index}
}

func (r *Replica) entryAt(index uint64) (entry raft.Log, ok bool) {
	if r.store.Log.GetLog(index, &entry) != nil {
		return raft.Log{}, false
	}
	return entry, true
}

// admitCandidate lets a candidate whose log is ahead have this server's vote, even
// if it was added or promoted in the entries that this server lacks. Raft refuses
// one that it does not list as a voter, so the two could be a majority and never elect
// a leader. It uses the header's ID for that check alone, and votes for the address.
//
// A server that was removed and does not know it is behind, and is still refused.
func (t *transport) admitCandidate(header *raft.RPCHeader, last position) {
	servers := t.r.servers()
	if listed, _ := servers.byID(raft.ServerID(header.ID)); listed.Voter || last.compare(t.r.lastPosition()) <= 0 {
		return
	}
	if voter, ok := servers.find(func(s server) bool { return s.Voter }); ok {
		header.ID = []byte(voter.ID)
	}
}
