package api

import (
	"cmp"
	"net/netip"
)

// Limits on a member.
const (
	MaxDataBytes   = 4 << 10
	MaxReasonBytes = 200
	MaxSlots       = 1 << 20
)

// Register makes ID a member of a job. The reply is a [Member].
//
// An ID that is live can register only with its Incarnation, which keeps all that
// it holds, or with Replace, which fences the old incarnation.
type Register struct {
	Job uint32 `json:"job" codec:"job" in:"path"`
	ID  string `json:"id"  codec:"id"  in:"path"`
	// Role may be nil if the job has one role, or none.
	Role *string `json:"role,omitzero" codec:"role,omitempty"`
	// Host defaults to IP, and IP to the address that the request came from.
	Host  string  `json:"host,omitzero"  codec:"host,omitempty"`
	IP    string  `json:"ip,omitzero"    codec:"ip,omitempty"`
	PID   uint32  `json:"pid,omitzero"   codec:"pid,omitempty"`
	Slots *uint32 `json:"slots,omitzero" codec:"slots,omitempty"` // 1 by default
	// Rank asks for a rank below the role's Min, in this generation.
	Rank        *uint32 `json:"rank,omitzero"        codec:"rank,omitempty"`
	Data        *string `json:"data,omitzero"        codec:"data,omitempty"`
	Incarnation uint64  `json:"incarnation,omitzero" codec:"incarnation,omitempty"`
	Replace     bool    `json:"replace,omitzero"     codec:"replace,omitempty"`
}

// OpName implements [Op].
func (Register) OpName() string { return "register" }

// Validate implements [Op].
func (op Register) Validate() error {
	if ip, err := netip.ParseAddr(op.IP); op.IP != "" && (err != nil || ip.Zone() != "") {
		return BadRequest.Errorf("ip %.100q is not an IPv4 or IPv6 address; give a host name as host", op.IP)
	}
	if op.Data != nil {
		if err := checkText("data", *op.Data, MaxDataBytes); err != nil {
			return err
		}
	}
	return cmp.Or(
		CheckName("id", op.ID),
		checkOptionalName("role", op.Role),
		checkHost(op.Host),
		checkRange("slots", op.Slots, 1, MaxSlots),
	)
}

func checkHost(host string) error {
	if host == "" {
		return nil
	}
	return CheckName("host", host)
}

// A MemberState says whether a member is live and, if not, how it went.
type MemberState string

// The states of a member.
const (
	Registered   MemberState = "registered"
	Unregistered MemberState = "unregistered"
	TimedOut     MemberState = "timeout"
)

// A Member is a process that has registered in a job.
type Member struct {
	Job         uint32      `json:"job"`
	ID          string      `json:"id"`
	Role        string      `json:"role"`
	Host        string      `json:"host"`
	IP          string      `json:"ip"`
	PID         uint32      `json:"pid"`
	Slots       uint32      `json:"slots"`
	Data        string      `json:"data"`
	Incarnation uint64      `json:"incarnation"`
	Vpid        uint32      `json:"vpid"`
	Name        ProcessName `json:"name"`
	State       MemberState `json:"state"`
	Generation  uint64      `json:"generation"`
	// Done says that it unregistered with its work done.
	Done bool `json:"done,omitzero"`
	// Resumed says that this incarnation took over the rank of an earlier one.
	Resumed bool `json:"resumed,omitzero"`
	// Reason says how it was lost, if its [Unregister] said so. Only a read has it, as no stored reply does.
	Reason string `json:"reason,omitzero" codec:"-"`
	// Rank and Placement are nil until the member has a rank.
	Rank       *uint32 `json:"rank"`
	*Placement `codec:"placement"`
}

// A Placement is all that comes with a rank.
type Placement struct {
	Size      uint32 `json:"size"`       // members of its role
	FirstSlot uint64 `json:"first_slot"` // slots of the ranks before it
	WorldSize uint64 `json:"world_size"` // slots of its role
	LocalRank uint32 `json:"local_rank"` // among its role on its host
	LocalSize uint32 `json:"local_size"`
	// Ports is nil if its host has more ranked members than the job has ports.
	Ports *PortRange `json:"ports"`
	Root  Root       `json:"root"`
}

// A PortRange is the ports First to Last.
type PortRange struct {
	First uint32 `json:"first"`
	Last  uint32 `json:"last"`
}

// A Root is the member with rank 0 in a role.
type Root struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	IP   string `json:"ip"`
	Data string `json:"data"`
}

// A RankHost says where a rank runs.
type RankHost struct {
	Rank uint32 `json:"rank"`
	Host string `json:"host"`
}

// Heartbeat says that a member is alive. It is not an [Op], as it stays out of
// the log. The reply is a [Pulse].
type Heartbeat struct {
	Job         uint32 `json:"job"         codec:"job" in:"path"`
	ID          string `json:"id"          codec:"id"  in:"path"`
	Incarnation uint64 `json:"incarnation" codec:"incarnation"`
}

// Validate refuses what is wrong whatever the state.
func (h Heartbeat) Validate() error {
	return cmp.Or(CheckName("id", h.ID), checkGiven("incarnation", h.Incarnation))
}

// Unregister ends a membership. The reply is the [Member] as it was left.
type Unregister struct {
	Job uint32 `json:"job" codec:"job" in:"path"`
	ID  string `json:"id"  codec:"id"  in:"path"`
	// Incarnation, if not 0, must be the member's.
	Incarnation uint64 `json:"incarnation,omitzero" codec:"incarnation,omitempty" in:"query"`
	// Done says that the member's work succeeded.
	Done bool `json:"done,omitzero" codec:"done,omitempty" in:"query"`
	// Reason says that the member was lost, and how. It then outranks the failures
	// that its peers have reported, as their cause.
	Reason string `json:"reason,omitzero" codec:"reason,omitempty" in:"query"`
}

// OpName implements [Op].
func (Unregister) OpName() string { return "unregister" }

// Validate implements [Op].
func (op Unregister) Validate() error {
	if op.Done && op.Reason != "" {
		return BadRequest.Errorf("a member that is done was not lost; give done or reason, not both")
	}
	return cmp.Or(CheckName("id", op.ID), checkText("reason", op.Reason, MaxReasonBytes))
}
