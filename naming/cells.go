package naming

import (
	"cmp"
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/idtable"
	"github.com/nsd/nsd/internal/table/record"
)

// Cells is every cell, with its nodes.
type Cells struct {
	byID        idtable.Owners[cell]
	byPlace     *table.Table[place, uint32]
	nodes       *table.Table[nodeID, node]
	nodesByName *table.Table[nodeName, uint32]
}

type place = table.Pair[string, string] // site, resource

type cell struct {
	ID       uint32 `codec:"id"`
	Site     string `codec:"site"`
	Resource string `codec:"resource"`
	NextNode uint32 `codec:"next_node"`
}

func (c cell) Counter() (id, next uint32)   { return c.ID, c.NextNode }
func (c cell) WithCounter(next uint32) cell { c.NextNode = next; return c }

func (c cell) reply() api.Cell { return api.Cell{Cell: c.ID, Site: c.Site, Resource: c.Resource} }

// NewCells returns a set with no cells.
func NewCells() *Cells {
	weigh := func(_ uint32, c cell) int { return rowCost + len(c.Site) + len(c.Resource) }
	return &Cells{
		byID:        idtable.NewOwners(idtable.Cells, idtable.Nodes, weigh),
		byPlace:     table.New(table.ComparePairs, table.Flat[place, uint32](rowCost)),
		nodes:       table.New(table.ComparePairs, func(_ nodeID, n node) int { return rowCost + len(n.Name) }),
		nodesByName: table.New(table.ComparePairs, table.Flat[nodeName, uint32](rowCost)),
	}
}

// Lookup returns the cell of a resource at a site.
func (cs *Cells) Lookup(site, resource string) (uint32, bool) {
	return cs.byPlace.Get(table.PairOf(site, resource))
}

// Create returns the cell of a resource at a site, and whether it is new.
func (cs *Cells) Create(site, resource string, limit uint32) (id uint32, fresh bool, err error) {
	if id, ok := cs.Lookup(site, resource); ok {
		return id, false, nil
	}
	if id, err = cs.byID.Take(limit); err != nil {
		return 0, false, err
	}
	cs.insert(cell{ID: id, Site: site, Resource: resource})
	return id, true, nil
}

func (cs *Cells) insert(c cell) {
	cs.byID.Put(c.ID, c)
	cs.byPlace.Put(table.PairOf(c.Site, c.Resource), c.ID)
}

func (cs *Cells) find(id uint32) (cell, error) {
	c, ok := cs.byID.Get(id)
	if !ok {
		return c, api.NotFound.Errorf("there is no cell %d; create it first", id)
	}
	return c, nil
}

// Get returns a cell.
func (cs *Cells) Get(id uint32) (api.Cell, error) {
	c, err := cs.find(id)
	return c.reply(), err
}

// List yields the cells in order, starting at from.
func (cs *Cells) List(from uint32) iter.Seq[api.Cell] {
	return table.Map(cs.byID.From(from), cell.reply)
}

// Next returns the ID that the next new cell gets.
func (cs *Cells) Next() uint32 { return cs.byID.Next }

// Skip gives up the next n cells, and the next n nodes of each cell.
func (cs *Cells) Skip(n uint64) { cs.byID.Skip(n) }

// Bytes estimates the memory of the cells and nodes.
func (cs *Cells) Bytes() int64 {
	return cs.byID.Bytes() + cs.byPlace.Bytes() + cs.nodes.Bytes() + cs.nodesByName.Bytes()
}

// Clone returns an independent copy in constant time.
func (cs *Cells) Clone() *Cells {
	return &Cells{cs.byID.Clone(), cs.byPlace.Clone(), cs.nodes.Clone(), cs.nodesByName.Clone()}
}

// Save writes the cells and nodes.
func (cs *Cells) Save(put func(section string, row any)) {
	cs.byID.Save(put)
	record.Write(put, "nodes", cs.nodes.Values())
}

// Load fills an empty set with what Save wrote.
func (cs *Cells) Load(next func(section string, row any) bool) error {
	err := cs.byID.Load(next, func(c cell) error {
		cs.insert(c)
		return nil
	})
	return cmp.Or(err, record.Read(next, "nodes", func(n node) error {
		cs.insertNode(n)
		c, _ := cs.byID.Get(n.Cell)
		return idtable.Nodes.CheckIssued(n.ID, c.NextNode)
	}))
}
