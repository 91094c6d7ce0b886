package storage

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/table/record"
)

const identityKey = "identity"

// An Identity says who a server is. It is stored with the log and the votes, so a
// server that loses those is new to its cluster, and cannot vote twice.
type Identity struct {
	Name     string `codec:"name"`
	Instance string `codec:"instance"` // random, and new with each empty folder
	Cluster  string `codec:"cluster"`  // empty until the server has found one
	// Founders is the first entry of the cluster's log, if this server is one of them.
	Founders []byte `codec:"founders"`
	// Admitted says that the server has been a voter. If its cluster no longer lists
	// it, it was removed, and must not join again by itself.
	Admitted bool `codec:"admitted"`
	// Format, if not 0, is the format that all founders read. The first leader
	// raises the cluster to it.
	Format int `codec:"format,omitempty"`
}

// ID returns the server's ID in Raft.
func (id Identity) ID() raft.ServerID { return raft.ServerID(id.Name + "/" + id.Instance) }

// RandomID returns a new instance or cluster ID.
func RandomID() string { return strings.ToLower(rand.Text()[:16]) }

// Identity returns the folder's identity, and gives a new folder one with name.
func (s *Store) Identity(name string) (Identity, error) {
	id, err := get[Identity](s.Stable, identityKey)
	switch {
	case err != nil:
		return id, err
	case id.Name == name:
	case id.Name != "":
		return id, fmt.Errorf("the data folder %s belongs to the server %q, not %q; start it with --id %s",
			s.dir, id.Name, name, id.Name)
	default:
		if used, err := raft.HasExistingState(s.Log, s.Stable, s.Snapshots); err != nil || used || s.has(formatFile) {
			return id, s.disk.explain("open it", fmt.Errorf("it is %w: it has lost its identity", record.ErrDamaged))
		}
		id = Identity{Name: name, Instance: RandomID()}
		if err := s.SaveIdentity(id); err != nil {
			return id, err
		}
	}
	// This also syncs the folder, and so the name of a new database.
	return id, s.RaiseFormat(1)
}

// SaveIdentity stores a change to the identity.
func (s *Store) SaveIdentity(id Identity) error { return s.Stable.put(identityKey, id) }
