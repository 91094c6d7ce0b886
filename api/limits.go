package api

import (
	"cmp"
	"math"
)

// The bounds of the ID spaces.
const (
	FirstTag   = 2000                       // lower tags are static
	HighestTag = uint32(math.MaxUint32 - 1) // the next value means invalid
	HighestID  = uint32(math.MaxInt32 - 1)  // of every other space
)

// Limits holds the highest ID that each space may hand out.
type Limits struct {
	MaxTag  uint32 `json:"max_tag"`
	MaxType uint32 `json:"max_type"`
	MaxCell uint32 `json:"max_cell"`
	MaxNode uint32 `json:"max_node"`
	MaxJob  uint32 `json:"max_job"`
	MaxVpid uint32 `json:"max_vpid"`
}

// SetLimits changes the limits that are not nil, all or none. The reply is the
// new [Limits].
type SetLimits struct {
	MaxTag  *uint32 `json:"max_tag,omitzero"  codec:"max_tag,omitempty"`
	MaxType *uint32 `json:"max_type,omitzero" codec:"max_type,omitempty"`
	MaxCell *uint32 `json:"max_cell,omitzero" codec:"max_cell,omitempty"`
	MaxNode *uint32 `json:"max_node,omitzero" codec:"max_node,omitempty"`
	MaxJob  *uint32 `json:"max_job,omitzero"  codec:"max_job,omitempty"`
	MaxVpid *uint32 `json:"max_vpid,omitzero" codec:"max_vpid,omitempty"`
}

// OpName implements [Op].
func (SetLimits) OpName() string { return "set_limits" }

// Validate implements [Op].
func (op SetLimits) Validate() error {
	return cmp.Or(
		checkRange("max_tag", op.MaxTag, FirstTag, HighestTag),
		checkRange("max_type", op.MaxType, 0, HighestID),
		checkRange("max_cell", op.MaxCell, 0, HighestID),
		checkRange("max_node", op.MaxNode, 0, HighestID),
		checkRange("max_job", op.MaxJob, 0, HighestID),
		checkRange("max_vpid", op.MaxVpid, 0, HighestID),
	)
}
