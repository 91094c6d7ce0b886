package state

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/membership"
)

// These are the operations that only a leader logs. No client can send them.

// Silence is a leader's finding that members or leases have been silent, which times out
// those who have been so for their ttl.
type Silence struct {
	Members []Silent      `codec:"members"`
	Leases  []SilentLease `codec:"leases,omitempty"`
}

// SilentLease is one lease's part of a [Silence].
type SilentLease struct {
	Lease uint64 `codec:"lease"`
	ForMs int64  `codec:"for_ms"`
}

// Silent is one member's part of a [Silence].
type Silent struct {
	Who   membership.Ref `codec:"who"`
	ForMs int64          `codec:"for_ms"`
}

// OpName implements [api.Op].
func (Silence) OpName() string { return "silence" }

// Validate implements [api.Op].
func (Silence) Validate() error { return nil }

// Heard is a heartbeat that must go through the log, behind a [Silence].
type Heard membership.Ref

// OpName implements [api.Op].
func (Heard) OpName() string { return "heard" }

// Validate implements [api.Op].
func (Heard) Validate() error { return nil }

// RenewLease is [Heard] for a lease.
type RenewLease struct {
	Lease uint64 `codec:"lease"`
}

// OpName implements [api.Op].
func (RenewLease) OpName() string { return "renew_lease" }

// Validate implements [api.Op].
func (RenewLease) Validate() error { return nil }

// Upgrade raises the cluster's format, once every server reads the new one.
type Upgrade struct {
	Format  int    `codec:"format"`
	Cluster string `codec:"cluster,omitempty"` // its ID, from format 3 on
}

// OpName implements [api.Op].
func (Upgrade) OpName() string { return "upgrade" }

// Validate implements [api.Op].
func (Upgrade) Validate() error { return nil }

// NeedsUpgrade refuses what the cluster's format does not have yet.
func NeedsUpgrade(what string) error {
	return api.Conflict.Errorf("%s needs a newer format than this cluster's; "+
		"once every server runs this release, run `nsd cluster upgrade`", what)
}
