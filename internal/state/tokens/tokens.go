// Package tokens holds the rules of stored tokens. It has only the hashes of their secrets.
package tokens

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/record"
)

// rowCost estimates the memory of a row, apart from its names.
const rowCost = 128

// Tokens is every token that has not been revoked.
type Tokens struct {
	byName, byHash *table.Table[string, *token]
}

type token struct {
	Name      string     `codec:"name"`
	Hash      []byte     `codec:"sha256"`
	Access    api.Access `codec:"access"`
	Namespace string     `codec:"namespace,omitempty"`
	CreatedMs int64      `codec:"created_ms"`
	Suspended bool       `codec:"suspended,omitempty"`
}

func (t *token) reply() api.Token {
	return api.Token{
		Name: t.Name, Access: t.Access, Namespace: t.Namespace, CreatedAt: time.UnixMilli(t.CreatedMs).UTC(), Suspended: t.Suspended,
	}
}

// New returns a set with no tokens.
func New() *Tokens {
	return &Tokens{
		byName: table.New(cmp.Compare, func(_ string, t *token) int { return rowCost + len(t.Name) + len(t.Namespace) }),
		byHash: table.New(cmp.Compare, table.Flat[string, *token](rowCost)),
	}
}

// Put adds a token at a time of the wall clock, and reports whether it is new.
func (ts *Tokens) Put(op api.PutToken, wallMs int64) (_ api.Token, fresh bool, _ error) {
	hash, _ := hex.DecodeString(op.SHA256) // it was validated
	t := &token{Name: op.Name, Hash: hash, Access: op.Access, Namespace: op.Namespace, CreatedMs: wallMs}
	if t.Access != api.AdminAccess {
		t.Namespace = cmp.Or(t.Namespace, api.DefaultNamespace)
	}
	named, _ := ts.byName.Get(t.Name)
	hashed, _ := ts.byHash.Get(string(hash))
	switch {
	case named == nil && hashed == nil:
		ts.insert(t)
		return t.reply(), true, nil
	case named == nil:
		return api.Token{}, false, api.Conflict.Errorf("another token has that secret; make a new one")
	case named != hashed || named.Access != t.Access || named.Namespace != t.Namespace:
		return api.Token{}, false, api.Conflict.Errorf("there is another token %q; revoke it, or choose another name", t.Name)
	}
	return named.reply(), false, nil
}

func (ts *Tokens) insert(t *token) {
	ts.byName.Put(t.Name, t)
	ts.byHash.Put(string(t.Hash), t)
}

// Has reports whether a token has the name.
func (ts *Tokens) Has(name string) bool {
	_, ok := ts.byName.Get(name)
	return ok
}

func (ts *Tokens) get(name string) (*token, error) {
	t, ok := ts.byName.Get(name)
	if !ok {
		return nil, api.NotFound.Errorf("there is no token %q; `nsd token list` shows them", name)
	}
	return t, nil
}

// Delete revokes a token.
func (ts *Tokens) Delete(name string) error {
	t, err := ts.get(name)
	if err == nil {
		ts.remove(t)
	}
	return err
}

// SuspendAll marks every token as one to refuse until [Tokens.Resume].
func (ts *Tokens) SuspendAll() {
	for _, t := range slices.Collect(ts.byName.Values()) {
		suspended := *t
		suspended.Suspended = true
		ts.insert(&suspended)
	}
}

// Resume ends a token's suspension, and reports whether it had one.
func (ts *Tokens) Resume(name string) (_ api.Token, changed bool, _ error) {
	t, err := ts.get(name)
	if err != nil {
		return api.Token{}, false, err
	}
	resumed := *t
	resumed.Suspended = false
	ts.insert(&resumed)
	return resumed.reply(), t.Suspended, nil
}

// DeleteAllOf revokes the tokens of a namespace.
func (ts *Tokens) DeleteAllOf(namespace string) {
	for _, t := range slices.Collect(ts.byName.Values()) {
		if t.Namespace == namespace {
			ts.remove(t)
		}
	}
}

func (ts *Tokens) remove(t *token) {
	ts.byName.Delete(t.Name)
	ts.byHash.Delete(string(t.Hash))
}

// Find returns the token whose secret has the hash.
func (ts *Tokens) Find(hash [sha256.Size]byte) (api.Token, bool) {
	t, ok := ts.byHash.Get(string(hash[:]))
	if !ok {
		return api.Token{}, false
	}
	return t.reply(), true
}

// List yields the tokens by name, starting at from.
func (ts *Tokens) List(from string) iter.Seq[api.Token] {
	return table.Map(ts.byName.From(from), (*token).reply)
}

// Bytes estimates the memory of the tokens.
func (ts *Tokens) Bytes() int64 { return ts.byName.Bytes() + ts.byHash.Bytes() }

// Clone returns an independent copy in constant time.
func (ts *Tokens) Clone() *Tokens { return &Tokens{ts.byName.Clone(), ts.byHash.Clone()} }

// Save writes the tokens.
func (ts *Tokens) Save(put record.Put) { record.Write(put, "tokens", ts.byName.Values()) }

// Load fills an empty set with what Save wrote.
func (ts *Tokens) Load(next record.Next) error {
	return record.Read(next, "tokens", func(t token) error {
		if _, known := ts.byHash.Get(string(t.Hash)); known || ts.Has(t.Name) {
			return fmt.Errorf("the token %q is there twice", t.Name)
		}
		ts.insert(&t)
		return nil
	})
}
