package api

import "cmp"

// Limits on a lock.
const (
	MaxLockLimit      = 10_000
	MaxLockValueBytes = 1 << 10
)

// GrantLease begins a lease. The reply is a [Lease].
type GrantLease struct {
	// TTLMs is how long it lasts without a renewal. The default is [DefaultTTLMs].
	TTLMs *int64 `json:"ttl_ms,omitzero" codec:"ttl_ms,omitempty"`
}

// OpName implements [Op].
func (GrantLease) OpName() string { return "grant_lease" }

// Validate implements [Op].
func (op GrantLease) Validate() error { return checkRange("ttl_ms", op.TTLMs, MinTTLMs, MaxPeriodMs) }

// A Lease is the proof of life of whoever holds locks or keys with it. Its number is given once.
type Lease struct {
	Lease uint64 `json:"lease"`
	TTLMs int64  `json:"ttl_ms"`
}

// RevokeLease ends a lease, which frees its locks and deletes its keys. The reply is [Empty].
type RevokeLease struct {
	Lease uint64 `json:"lease" codec:"lease" in:"path"`
}

// OpName implements [Op].
func (RevokeLease) OpName() string { return "revoke_lease" }

// Validate implements [Op].
func (op RevokeLease) Validate() error { return checkGiven("lease", op.Lease) }

// AcquireLock gives a lease the lock, or the last place in its queue. A lease that has
// either keeps it, with its first value. The reply is [Acquired].
type AcquireLock struct {
	Name  string `json:"name"  codec:"name" in:"path"`
	Lease uint64 `json:"lease" codec:"lease"`
	// Value is shown to those who read the lock, while the lease holds it.
	Value string `json:"value,omitzero" codec:"value,omitempty"`
	// Limit is how many may hold the lock, 1 by default. All its users must agree.
	Limit *uint32 `json:"limit,omitzero" codec:"limit,omitempty"`
	// Try takes the lock only if it has room, and does not queue.
	Try bool `json:"try,omitzero" codec:"try,omitempty"`
}

// OpName implements [Op].
func (AcquireLock) OpName() string { return "acquire_lock" }

// Validate implements [Op].
func (op AcquireLock) Validate() error {
	return cmp.Or(
		CheckName("name", op.Name),
		checkGiven("lease", op.Lease),
		checkText("value", op.Value, MaxLockValueBytes),
		checkRange("limit", op.Limit, 1, MaxLockLimit),
	)
}

// Acquired says whether a lease holds a lock. Each grant has a higher fencing token than all before it.
type Acquired struct {
	Held         bool   `json:"held"`
	FencingToken uint64 `json:"fencing_token,omitzero"`
}

// ReleaseLock frees a lock, or leaves its queue. The reply is [Deleted], which is 0 if the
// lease neither held it nor waited.
type ReleaseLock struct {
	Name  string `json:"name"  codec:"name"  in:"path"`
	Lease uint64 `json:"lease" codec:"lease" in:"query"`
}

// OpName implements [Op].
func (ReleaseLock) OpName() string { return "release_lock" }

// Validate implements [Op].
func (op ReleaseLock) Validate() error {
	return cmp.Or(CheckName("name", op.Name), checkGiven("lease", op.Lease))
}

// A Lock is who holds a name, oldest first, and how many wait for it.
type Lock struct {
	Name    string   `json:"name"`
	Limit   uint32   `json:"limit"`
	Holders []Holder `json:"holders"`
	Waiting uint64   `json:"waiting"`
}

// A Holder is a lease that holds a lock.
type Holder struct {
	Lease        uint64 `json:"lease"`
	FencingToken uint64 `json:"fencing_token"`
	Value        string `json:"value,omitzero"`
}
