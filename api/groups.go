package api

import "cmp"

// JoinGroup puts a live member into a group of its job. The reply is the [Group].
type JoinGroup struct {
	Job   uint32 `json:"job"   codec:"job"   in:"path"`
	Group string `json:"group" codec:"group" in:"path"`
	ID    string `json:"id"    codec:"id"    in:"path"`
	// Incarnation, if not 0, must be the member's.
	Incarnation uint64 `json:"incarnation,omitzero" codec:"incarnation,omitempty" in:"query"`
}

// OpName implements [Op].
func (JoinGroup) OpName() string { return "join_group" }

// Validate implements [Op].
func (op JoinGroup) Validate() error {
	return cmp.Or(CheckName("group", op.Group), CheckName("id", op.ID))
}

// LeaveGroup takes a member out of a group. The reply is the [Group].
type LeaveGroup JoinGroup

// OpName implements [Op].
func (LeaveGroup) OpName() string { return "leave_group" }

// Validate implements [Op].
func (op LeaveGroup) Validate() error { return JoinGroup(op).Validate() }

// A Group is a set of live members.
type Group struct {
	Count  uint32 `json:"count"`
	Drains uint64 `json:"drains"` // times that it went from occupied to empty
}

// Arrive brings a ranked member to a barrier. The reply is a [Barrier]. It cannot
// be part of a batch.
type Arrive struct {
	Job         uint32 `json:"job"         codec:"job"  in:"path"`
	Name        string `json:"name"        codec:"name" in:"path"`
	Member      string `json:"member"      codec:"member"`
	Incarnation uint64 `json:"incarnation" codec:"incarnation"`
	Generation  uint64 `json:"generation"  codec:"generation"`
}

// OpName implements [Op].
func (Arrive) OpName() string { return "arrive" }

// Validate implements [Op].
func (op Arrive) Validate() error {
	return cmp.Or(
		CheckName("name", op.Name),
		CheckName("member", op.Member),
		checkGiven("incarnation", op.Incarnation),
		checkGiven("generation", op.Generation),
	)
}

// MaxMissing is how many absent members a [Barrier] names.
const MaxMissing = 100

// A Barrier is released once every ranked member has arrived.
type Barrier struct {
	Released bool     `json:"released"`
	Missing  []string `json:"missing"`
}

// An OpenBarrier is a barrier at which some have arrived and others have not.
type OpenBarrier struct {
	Name    string   `json:"name"`
	Absent  uint32   `json:"absent"`
	Missing []string `json:"missing"`
}

// DeleteBarrier makes a barrier's name ready for another use. The reply is [Empty].
type DeleteBarrier struct {
	Job  uint32 `json:"job"  codec:"job"  in:"path"`
	Name string `json:"name" codec:"name" in:"path"`
}

// OpName implements [Op].
func (DeleteBarrier) OpName() string { return "delete_barrier" }

// Validate implements [Op].
func (op DeleteBarrier) Validate() error { return CheckName("name", op.Name) }
