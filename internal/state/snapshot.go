package state

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/record"
)

// Save writes the state as a snapshot, which is also the form of a backup. It
// starts as one of format 1 does, with the default namespace. The rest follows.
func (s *State) Save(to io.Writer) error {
	w, first, h := record.NewWriter(to, s.Format()), s.Default(), s.head
	h.Shared, h.DefaultQuota, h.DefaultJobIDs = first.Limits(), first.QuotaBytes, first.JobIDs
	w.Put("head", h)
	s.Cells.Save(w.Put)
	first.save(w)
	s.Tokens.Save(w.Put)
	record.Write(w.Put, "namespaces.deleted", s.deleted.Values())
	for _, n := range s.namespaces {
		if n != first {
			w.Put("namespace", n.settings)
			n.save(w)
		}
	}
	return w.Close()
}

func (n *Namespace) save(w *record.Writer) {
	for _, p := range n.parts() {
		p.Save(w.Put)
	}
}

// Load reads all of a snapshot.
func Load(from io.Reader) (*State, error) {
	s, r := New(), record.NewReader(from)
	first := s.Default()
	record.ReadAll(r.Next, "head", func(h head) { s.head = h })
	first.SetLimits(s.Shared)
	first.QuotaBytes, s.DefaultQuota = s.DefaultQuota, 0
	first.JobIDs, s.DefaultJobIDs = s.DefaultJobIDs, 0
	r.Load(s.Cells.Load)
	s.loadTables(first, r)
	r.Load(s.Tokens.Load)
	record.ReadAll(r.Next, "namespaces.deleted", func(name string) { s.deleted.Put(name, name) })
	r.Load(func(next record.Next) error {
		return record.Read(next, "namespace", func(row settings) error {
			if _, found := s.search(row.Name); found {
				return fmt.Errorf("the namespace %q is there twice", row.Name)
			}
			n := newNamespace(s.Cluster, row.Name)
			n.settings = row
			s.insert(n)
			s.loadTables(n, r)
			return nil
		})
	})
	if err := r.Close(); err != nil {
		return nil, err
	}
	if r.Format != s.Format() {
		return nil, fmt.Errorf("%w: it starts with format %d, and holds format %d", record.ErrDamaged, r.Format, s.Format())
	}
	return s, nil
}

func (s *State) loadTables(n *Namespace, r *record.Reader) {
	for _, p := range n.parts() {
		r.Load(p.Load)
	}
	for job := range n.Jobs.List(0) {
		n.Reindex(job.Job)
	}
	s.Recount(n)
}

// Hash returns the SHA-256 of the state's snapshot.
func (s *State) Hash() api.Hash {
	h := sha256.New()
	_ = s.Save(h) // a hash never fails a write
	return api.Hash{Index: s.Index, Hash: hex.EncodeToString(h.Sum(nil))}
}
