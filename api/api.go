// Package api holds the requests, replies and errors of nsd's HTTP API.
//
// A write is an [Op]. Its json tags are its form on the wire and its codec tags
// its form in the Raft log, so neither may change. A field tagged in:"path" or
// in:"query" travels there on the operation's own route, and as an ordinary
// field in a batch.
package api

import "time"

// Limits on one request.
const (
	MaxBodyBytes = 1 << 20
	MaxNameBytes = 1024
	MaxKeyBytes  = 128  // of an Idempotency-Key
	MaxBatch     = 1000 // operations or tasks
	MaxWait      = 10 * time.Minute

	DefaultPageItems = 1000
	MaxPageItems     = 10000
	MaxPageBytes     = 4 << 20
)

// An Op is one write.
type Op interface {
	// OpName names the operation in a batch and in the log.
	OpName() string
	// Validate refuses what is wrong whatever the state, with an [*Error].
	Validate() error
}

// Dedupes reports whether op is safe to send twice without an idempotency key.
func Dedupes(op Op) bool {
	d, ok := op.(interface{ dedupes() bool })
	return ok && d.dedupes()
}

// A Page is one part of a list. Next is the cursor of the following part, and
// is empty on the last.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero"`
}
