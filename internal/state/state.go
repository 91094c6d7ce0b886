// Package state holds all that the log has built, and answers questions about it.
// Only package fsm changes it.
package state

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/locks"
	"github.com/nsd/nsd/internal/state/tokens"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/naming"
)

// State is all that the log has built.
type State struct {
	*Cluster
	Tokens *tokens.Tokens

	namespaces []*Namespace                 // by name
	deleted    *table.Table[string, string] // the names that can never be used again
	// namespaceBytes sums the namespaces, each as of its last [State.Recount].
	namespaceBytes int64
}

// Cluster is the part of the state that all namespaces share.
type Cluster struct {
	head
	Cells *naming.Cells
}

// head is the part of a cluster that is not a table. Fields with omitempty stay
// zero at format 1.
type head struct {
	Index  uint64     `codec:"index"`  // of the last entry applied
	NowMs  int64      `codec:"now_ms"` // the sum of the entries' ElapsedMs: the only clock
	Shared api.Limits `codec:"limits"` // but for MaxTag and MaxType; see [Namespace.Limits]

	Raised int `codec:"format,omitempty"` // see [Cluster.Format]
	// JobsUsed is how many job IDs all namespaces have used. At format 1 the one
	// namespace counts them alone.
	JobsUsed uint32 `codec:"jobs_used,omitempty"`
	// SkippedIDs and SkippedTypes sum all skips. A new namespace starts past them,
	// since one of its name may have been lost.
	SkippedIDs   uint64 `codec:"skipped_ids,omitempty"`
	SkippedTypes uint64 `codec:"skipped_types,omitempty"`
	// Restores counts those skips, from format 3 on.
	Restores uint64 `codec:"restores,omitempty"`
	// Origin is the ID of the cluster that raised the state to format 3, and stays
	// through restores. It is empty if a restore raised it.
	Origin string `codec:"origin,omitempty"`
	locks.Counters
	// These are set only in a snapshot, where the default namespace has no row.
	DefaultQuota  int64  `codec:"default_quota,omitempty"`
	DefaultJobIDs uint32 `codec:"default_job_ids,omitempty"`
}

// Format returns the cluster's format: what may be logged, stored and sent. What a format
// changed stands behind a plain comparison, such as Format() >= 3.
func (c *Cluster) Format() int { return max(c.Raised, 1) }

// New returns the state of an empty log.
func New() *State {
	s := &State{
		Cluster: &Cluster{head: head{Shared: defaultLimits}, Cells: naming.NewCells()},
		Tokens:  tokens.New(),
		deleted: table.New(cmp.Compare, func(name, _ string) int { return deletedCost + len(name) }),
	}
	s.insert(newNamespace(s.Cluster, api.DefaultNamespace))
	return s
}

// Clone returns an independent copy, in constant time for each namespace.
func (s *State) Clone() *State {
	c := &State{Cluster: s.clone(), Tokens: s.Tokens.Clone(), deleted: s.deleted.Clone(), namespaceBytes: s.namespaceBytes}
	for _, n := range s.namespaces {
		c.namespaces = append(c.namespaces, n.cloneIn(c.Cluster))
	}
	return c
}

func (c *Cluster) clone() *Cluster { return &Cluster{c.head, c.Cells.Clone()} }

// Estimates of memory that no table counts.
const (
	namespaceCost = 4 << 10
	deletedCost   = 48
)

// Bytes estimates the state's memory, for the quota. Apply depends on it, so every
// table's estimate is part of the format, and is the same after a snapshot.
func (s *State) Bytes() int64 {
	return s.Cells.Bytes() + s.Tokens.Bytes() + s.deleted.Bytes() + s.namespaceBytes + int64(len(s.namespaces)-1)*namespaceCost
}

// BytesWith is [State.Bytes] while a namespace is being changed, and has that size.
func (s *State) BytesWith(n *Namespace, bytes int64) int64 {
	if n.deleted {
		return s.Bytes()
	}
	return s.Bytes() + bytes - n.countedBytes
}

// Recount must follow a change of a namespace, before [State.Bytes] or [State.Due]
// is asked. It spares those a visit to every namespace's tables.
func (s *State) Recount(n *Namespace) {
	if !n.deleted {
		bytes := n.Bytes()
		s.namespaceBytes += bytes - n.countedBytes
		n.countedBytes, n.timers = bytes, n.nextTimers()
	}
}

func (s *State) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s.namespaces, name, func(n *Namespace, name string) int { return strings.Compare(n.Name, name) })
}

func (s *State) insert(n *Namespace) {
	i, _ := s.search(n.Name)
	s.namespaces = slices.Insert(s.namespaces, i, n)
	s.Recount(n)
}

// Default returns the namespace that always exists.
func (s *State) Default() *Namespace {
	i, _ := s.search(api.DefaultNamespace)
	return s.namespaces[i]
}

// Namespace returns a namespace. The empty name is the default one.
func (s *State) Namespace(name string) (*Namespace, error) {
	if i, found := s.search(cmp.Or(name, api.DefaultNamespace)); found {
		return s.namespaces[i], nil
	}
	if _, deleted := s.deleted.Get(name); deleted {
		return nil, api.NotFound.Errorf("the namespace %q was deleted", name)
	}
	return nil, api.NotFound.Errorf("there is no namespace %q; an admin can create it with `nsd namespace create`", name)
}

// Namespaces yields the namespaces by name, starting at from.
func (s *State) Namespaces(from string) iter.Seq[*Namespace] {
	i, _ := s.search(from)
	return slices.Values(s.namespaces[i:])
}

// HasSeveralNamespaces reports whether there is one besides the default.
func (s *State) HasSeveralNamespaces() bool { return len(s.namespaces) > 1 }

// CreateNamespace adds a namespace that does not exist.
func (s *State) CreateNamespace(name string) (*Namespace, error) {
	if _, deleted := s.deleted.Get(name); deleted {
		return nil, api.Conflict.Errorf("the namespace %q was deleted, and a new one would repeat its IDs; choose another name", name)
	}
	if len(s.namespaces) >= api.MaxNamespaces {
		return nil, api.Exhausted.Errorf("the cluster has %d namespaces, which is the limit; delete one", api.MaxNamespaces)
	}
	n := newNamespace(s.Cluster, name)
	n.Tags.Skip(s.SkippedIDs)
	n.Types.Skip(s.SkippedTypes)
	n.Meta.Skip(s.SkippedIDs)
	n.Meta.Skip(s.Restores * versionsPerRestore)
	s.insert(n)
	return n, nil
}

// DeleteNamespace frees a namespace that has no live member, and revokes its tokens.
func (s *State) DeleteNamespace(name string) error {
	n, err := s.Namespace(name)
	if err != nil {
		return err
	}
	if n.Name == api.DefaultNamespace {
		return api.Conflict.Errorf("the namespace %q cannot be deleted", n.Name)
	}
	if job, ok := n.Members.JobWithLiveMembers(); ok {
		return api.Conflict.Errorf("the namespace %q has live members in job %d; stop its jobs first", name, job)
	}
	i, _ := s.search(name)
	s.namespaces = slices.Delete(s.namespaces, i, i+1)
	s.namespaceBytes -= n.countedBytes
	n.deleted = true
	s.deleted.Put(name, name)
	s.Tokens.DeleteAllOf(name)
	return nil
}
