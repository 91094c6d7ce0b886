package state

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/dtypes"
	"github.com/nsd/nsd/internal/table/idtable"
	"github.com/nsd/nsd/tags"
)

var defaultLimits = api.Limits{
	MaxTag:  tags.DefaultLimit,
	MaxType: dtypes.DefaultLimit,
	MaxCell: api.HighestID,
	MaxNode: api.HighestID,
	MaxJob:  api.HighestID,
	MaxVpid: api.HighestID,
}

// Limits returns the namespace's own limits on tags and types, and the cluster's others.
func (n *Namespace) Limits() api.Limits {
	limits := n.Shared
	limits.MaxTag, limits.MaxType = n.MaxTag, n.MaxType
	return limits
}

// SetLimits stores what [Namespace.Limits] returns.
func (n *Namespace) SetLimits(limits api.Limits) {
	n.Shared, n.MaxTag, n.MaxType = limits, limits.MaxTag, limits.MaxType
}

// MaxNextVpid returns the next vpid of the job that has the most, in any namespace.
func (s *State) MaxNextVpid() (highest uint32) {
	for _, n := range s.namespaces {
		highest = max(highest, n.Jobs.MaxNextVpid())
	}
	return highest
}

// IDsLeft returns how many IDs each space may still hand out: for nodes in the
// fullest cell, and for vpids in the fullest job. It visits all cells and jobs.
func (n *Namespace) IDsLeft() map[string]uint32 {
	left := n.OwnIDsLeft()
	left["cell"] = idtable.Cells.Left(n.Cells.Next(), n.Shared.MaxCell)
	left["node"] = idtable.Nodes.Left(n.Cells.MaxNextNode(), n.Shared.MaxNode)
	left["job"] = idtable.Jobs.Left(n.NextJob(), n.Shared.MaxJob)
	return left
}

// OwnIDsLeft is the part of [Namespace.IDsLeft] in which namespaces differ.
func (n *Namespace) OwnIDsLeft() map[string]uint32 {
	return map[string]uint32{
		"tag":  idtable.Tags.Left(n.Tags.Next(), n.MaxTag),
		"type": idtable.Types.Left(n.Types.Next(), n.MaxType),
		"vpid": idtable.Vpids.Left(n.Jobs.MaxNextVpid(), n.Shared.MaxVpid),
	}
}
