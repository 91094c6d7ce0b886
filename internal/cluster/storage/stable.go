package storage

import (
	"errors"
	"fmt"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/nsd/nsd/internal/table/record"
)

// Raft's keys, and the one under which its two keys for a vote are stored.
const (
	termKey          = "CurrentTerm"
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
	voteKey          = "vote"
)

const commitKey = "bookmark" // as the release stored it

const refusalKey = "refusal"

var stableKeys = []string{identityKey, termKey, voteKey, commitKey, refusalKey, lapKey}

// stable holds the term and the vote, each with a checksum.
//
// Raft stores a vote as its term and then its candidate. A crash between the two
// would pair the new term with the old candidate, who then gets the vote without
// a look at its log. So the term waits here, and both are written at once.
type stable struct {
	db       keys
	disk     *disk
	voteTerm uint64
}

type vote struct {
	Term      uint64 `codec:"term"`
	Candidate []byte `codec:"candidate"`
}

func (s *stable) SetUint64(key []byte, value uint64) error {
	if string(key) == voteTermKey {
		s.voteTerm = value
		return nil
	}
	return s.put(string(key), value)
}

func (s *stable) Set(key, value []byte) error {
	if string(key) == voteCandidateKey {
		return s.put(voteKey, vote{s.voteTerm, value})
	}
	return s.put(string(key), value)
}

func (s *stable) GetUint64(key []byte) (uint64, error) {
	if string(key) == voteTermKey {
		v, err := get[vote](s, voteKey)
		return v.Term, err
	}
	return get[uint64](s, string(key))
}

func (s *stable) Get(key []byte) ([]byte, error) {
	if string(key) == voteCandidateKey {
		v, err := get[vote](s, voteKey)
		return v.Candidate, err
	}
	return get[[]byte](s, string(key))
}

func (s *stable) put(key string, value any) error {
	return s.disk.write("store "+key, func() error { return s.db.Set([]byte(key), record.Seal(value)) })
}

// get returns the value of key, or the zero value if it has none.
func get[T any](s *stable, key string) (value T, err error) {
	err = safely(func() error {
		data, err := s.db.Get([]byte(key))
		if errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if err := record.Unseal(data, &value); err != nil {
			return fmt.Errorf("it is %w", err)
		}
		return nil
	})
	return value, s.disk.fail("read "+key, err)
}

// undoHalfBootstrap lets a founder start over if it died after Raft stored the
// first term and before it stored the first entry. Nobody votes in that term.
func (s *Store) undoHalfBootstrap() error {
	term, err := get[uint64](s.Stable, termKey)
	if err != nil || term != 1 {
		return err
	}
	if last, err := s.Log.LastIndex(); err != nil || last > 0 {
		return err
	}
	return s.Stable.put(termKey, uint64(0))
}

// CommitIndex returns an index up to which the log is known to be committed.
func (s *Store) CommitIndex() (uint64, error) { return get[uint64](s.Stable, commitKey) }

// SetCommitIndex notes that the log is committed up to index.
func (s *Store) SetCommitIndex(index uint64) error { return s.Stable.put(commitKey, index) }

// Refuse keeps every server from starting on the folder, which can still be read and recovered.
func (s *Store) Refuse(why error) error { return s.Stable.put(refusalKey, why.Error()) }

// Refusal returns what [Store.Refuse] was given, or nil.
func (s *Store) Refusal() error {
	why, err := get[string](s.Stable, refusalKey)
	if why != "" {
		return errors.New(why)
	}
	return err
}
