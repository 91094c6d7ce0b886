package api

import (
	"cmp"
	"slices"
	"time"
)

// CreateJob asks for a new job, or for the one that has the name. A field that
// is nil takes its default in a new job and matches anything in a known one.
// The reply is a [Job].
type CreateJob struct {
	Name   *string `json:"name,omitzero"   codec:"name,omitempty"`
	Cell   *uint32 `json:"cell,omitzero"   codec:"cell,omitempty"`
	Parent *uint32 `json:"parent,omitzero" codec:"parent,omitempty"`
	// Renew moves the name to a new job if the one that has it is over.
	Renew bool `json:"renew,omitzero" codec:"renew,omitempty"`

	// Roles, if there are any, make the job one whose members get ranks.
	Roles map[string]Role `json:"roles,omitzero" codec:"roles"`
	// TTLMs is how long a member may be silent.
	TTLMs *int64 `json:"ttl_ms,omitzero" codec:"ttl_ms,omitempty"`
	// SettleMs is how long a job that has its minimum waits for more.
	SettleMs *int64 `json:"settle_ms,omitzero" codec:"settle_ms,omitempty"`
	// RejoinMs is how long a member may take to register again after a reform.
	RejoinMs *int64     `json:"rejoin_ms,omitzero" codec:"rejoin_ms,omitempty"`
	Ports    *PortBlock `json:"ports,omitzero"     codec:"ports,omitempty"`
}

// OpName implements [Op].
func (CreateJob) OpName() string { return "create_job" }

// Validate implements [Op].
func (op CreateJob) Validate() error {
	return cmp.Or(
		checkOptionalName("name", op.Name),
		checkRoles(op.Roles),
		checkRange("ttl_ms", op.TTLMs, MinTTLMs, MaxPeriodMs),
		checkRange("settle_ms", op.SettleMs, 0, MaxPeriodMs),
		checkRange("rejoin_ms", op.RejoinMs, 1, MaxPeriodMs),
		checkPorts(op.Ports),
	)
}

// A Job is a set of processes with one range of vpids.
type Job struct {
	Job      uint32  `json:"job"`
	Name     string  `json:"name,omitzero"`
	Cell     uint32  `json:"cell"`
	Parent   *uint32 `json:"parent,omitzero"`
	Root     uint32  `json:"root"` // the ancestor with no parent, or the job itself
	NextVpid uint32  `json:"next_vpid"`

	Roles    map[string]Role `json:"roles,omitempty"` // each with its Max
	TTLMs    int64           `json:"ttl_ms"`
	SettleMs int64           `json:"settle_ms"`
	RejoinMs int64           `json:"rejoin_ms"`
	Ports    PortBlock       `json:"ports"`

	Pulse       `codec:"pulse"`
	Restarts    uint64   `json:"restarts"`
	LastFailure *Failure `json:"last_failure,omitzero"`
	// AbortMessage is what the abort of a failed job said.
	AbortMessage string `json:"abort_message,omitzero"`

	// Label is the name that it was made with, which stays when Renew moves the name.
	Label     string    `json:"label,omitzero"      codec:"label,omitempty"`
	Owner     string    `json:"owner,omitzero"      codec:"owner,omitempty"` // the name of the token that made it
	CreatedAt time.Time `json:"created_at,omitzero" codec:"created_at,omitempty"`
	EndedAt   time.Time `json:"ended_at,omitzero"   codec:"ended_at,omitempty"` // when it closed
	// Canceled says that a [CancelJob] made it fail.
	Canceled bool `json:"canceled,omitzero" codec:"canceled,omitempty"`
	// Excluded is the member IDs and hosts that may not join; see [Exclude].
	Excluded []string `json:"excluded,omitzero" codec:"excluded,omitempty"`
}

// Excludes reports whether a member with that ID and host may not join.
func (j Job) Excludes(id, host string) bool {
	return slices.Contains(j.Excluded, id) || slices.Contains(j.Excluded, host)
}

// DeleteJob frees a job's name and all that it holds. Its ID is never used
// again. The reply is [Empty].
type DeleteJob struct {
	Job uint32 `json:"job" codec:"job" in:"path"`
	// Force deletes the job even if it has live members.
	Force bool `json:"force,omitzero" codec:"force,omitempty" in:"query"`
}

// OpName implements [Op].
func (DeleteJob) OpName() string { return "delete_job" }

// Validate implements [Op].
func (DeleteJob) Validate() error { return nil }

// Empty is the reply of an operation that has nothing to tell.
type Empty struct{}

// ReserveVpids asks for consecutive vpids of a job. The reply is a [VpidRange].
type ReserveVpids struct {
	Job   uint32 `json:"job"   codec:"job" in:"path"`
	Count uint32 `json:"count" codec:"count"`
}

// OpName implements [Op].
func (ReserveVpids) OpName() string { return "reserve_vpids" }

// Validate implements [Op].
func (op ReserveVpids) Validate() error {
	if op.Count == 0 {
		return BadRequest.Errorf("count is 0 or missing; ask for 1 or more")
	}
	return nil
}

// A VpidRange is Count vpids from Start.
type VpidRange struct {
	Job   uint32 `json:"job"`
	Start uint32 `json:"start"`
	Count uint32 `json:"count"`
}

// A Peer is the process name of one reserved vpid.
type Peer struct {
	Name ProcessName `json:"name"`
}

// CreateName asks for a new job and its first vpid. The reply is a [Process].
type CreateName struct{}

// OpName implements [Op].
func (CreateName) OpName() string { return "create_name" }

// Validate implements [Op].
func (CreateName) Validate() error { return nil }

// A Process is a process name, whole and by field.
type Process struct {
	Name ProcessName `json:"name"`
	Cell uint32      `json:"cell"`
	Job  uint32      `json:"job"`
	Vpid uint32      `json:"vpid"`
}
