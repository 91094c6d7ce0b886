// Package idempotency is the retry table: it remembers the first results of each
// keyed command that changed the state.
package idempotency

import (
	"cmp"
	"errors"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/record"
)

const (
	// KeepMs is five minutes, and a margin: an entry's time is read before the
	// entry commits, and so before the first reply.
	KeepMs = (5*60 + 10) * 1000
	// MaxBytes bounds each namespace's table. A full one refuses keys and drops none early.
	MaxBytes  = 512 << 20
	entryCost = 160     // bytes of a row, apart from its key and results
	rowBytes  = 1 << 20 // of results in one row of a snapshot
	// ExpireBatch bounds the pause when many keys expire at once.
	ExpireBatch = 4096
)

// A Table drops no key before its time.
type Table struct {
	byKey    *table.Table[string, *Entry]
	byExpiry *table.Table[expiry, struct{}]
}

type expiry = table.Pair[int64, string] // time, key

// A Fingerprint tells a retry from another request under the same key.
type Fingerprint [16]byte

// An Entry is the first try under a key.
type Entry struct {
	Key         string      `codec:"key"`
	Fingerprint Fingerprint `codec:"fingerprint"`
	ExpiresMs   int64       `codec:"expires_ms"`
	Results     []byte      `codec:"results"`
}

// Bytes estimates the entry's memory.
func (r *Entry) Bytes() int { return entryCost + len(r.Key) + len(r.Results) }

// New returns an empty table.
func New() *Table {
	return &Table{
		byKey:    table.New(cmp.Compare, func(_ string, r *Entry) int { return r.Bytes() }),
		byExpiry: table.New(table.ComparePairs, table.Flat[expiry, struct{}](0)),
	}
}

// Find returns the first try under key, or nil if there was none.
func (t *Table) Find(key string, request Fingerprint) (*Entry, error) {
	first, ok := t.byKey.Get(key)
	if ok && first.Fingerprint != request {
		return nil, api.KeyReused.Errorf("the idempotency key %q was used for another request; give each request its own", key)
	}
	return first, nil
}

// Has reports whether key is in use.
func (t *Table) Has(key string) bool {
	_, ok := t.byKey.Get(key)
	return ok
}

// CheckSpace refuses a new key if the table is full.
func (t *Table) CheckSpace() error {
	if t.Bytes() >= MaxBytes {
		return api.Overloaded.Errorf("the table of idempotency keys is full (%d MiB); retry as older keys expire",
			MaxBytes>>20)
	}
	return nil
}

// Put adds an entry.
func (t *Table) Put(r *Entry) {
	t.byKey.Put(r.Key, r)
	t.byExpiry.Put(table.PairOf(r.ExpiresMs, r.Key), struct{}{})
}

// Expire drops keys whose time is up, always more than an entry with so many
// commands can add.
func (t *Table) Expire(nowMs int64, commands int) {
	for range ExpireBatch + commands {
		oldest, _, ok := t.byExpiry.First()
		if !ok || oldest.A > nowMs {
			return
		}
		t.byExpiry.Delete(oldest)
		t.byKey.Delete(oldest.B)
	}
}

// NextExpiry returns when the next key is due to go.
func (t *Table) NextExpiry() (atMs int64, ok bool) {
	oldest, _, ok := t.byExpiry.First()
	return oldest.A, ok
}

// Clone returns an independent copy in constant time.
func (t *Table) Clone() *Table { return &Table{t.byKey.Clone(), t.byExpiry.Clone()} }

// Bytes estimates the table's memory.
func (t *Table) Bytes() int64 { return t.byKey.Bytes() }

// Save writes large results as several rows with one key, since a frame is bounded.
func (t *Table) Save(put record.Put) {
	record.Write(put, "retries", func(yield func(Entry) bool) {
		for r := range t.byKey.Values() {
			row := *r
			for row.Results = range slices.Chunk(r.Results, rowBytes) {
				if !yield(row) {
					return
				}
			}
		}
	})
}

// Load fills an empty table with what Save wrote.
func (t *Table) Load(next record.Next) error {
	return record.Read(next, "retries", func(row Entry) error {
		if start, ok := t.byKey.Get(row.Key); ok {
			if start.Fingerprint != row.Fingerprint || start.ExpiresMs != row.ExpiresMs || len(start.Results)%rowBytes != 0 {
				return errors.New("a key is there twice")
			}
			row.Results = append(start.Results, row.Results...)
		}
		t.Put(&row)
		return nil
	})
}
