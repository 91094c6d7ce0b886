package api

import "cmp"

// CreateCell asks for the cell of a site and resource, which is new if the pair
// is. The reply is a [Cell].
type CreateCell struct {
	Site     string `json:"site"     codec:"site"`
	Resource string `json:"resource" codec:"resource"`
}

// OpName implements [Op].
func (CreateCell) OpName() string { return "create_cell" }

// Validate implements [Op].
func (op CreateCell) Validate() error {
	return cmp.Or(CheckName("site", op.Site), CheckName("resource", op.Resource))
}

func (CreateCell) dedupes() bool { return true }

// A Cell is a group of machines.
type Cell struct {
	Cell     uint32 `json:"cell"`
	Site     string `json:"site"`
	Resource string `json:"resource"`
}

// AddNodes asks for the IDs of machines in a cell, all or none. The reply is a
// [NodeIDs].
type AddNodes struct {
	Cell  uint32   `json:"cell"  codec:"cell" in:"path"`
	Names []string `json:"names" codec:"names"`
}

// OpName implements [Op].
func (AddNodes) OpName() string { return "add_nodes" }

// Validate implements [Op].
func (op AddNodes) Validate() error { return checkNames(op.Names) }

func (AddNodes) dedupes() bool { return true }

// NodeIDs holds the IDs of nodes in the order of their names in the request.
type NodeIDs struct {
	Nodes []uint32 `json:"nodes"`
}

// A Node is a machine of a cell.
type Node struct {
	Node uint32 `json:"node"`
	Name string `json:"name"`
}
