package mpiexec

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nsd/nsd/internal/launch/hosts"
	"github.com/nsd/nsd/internal/launch/mpi"
)

// A Placement says where the ranks run.
type Placement struct {
	Hosts              []hosts.Host // nil if launchers are started one by one
	MinNodes, MaxNodes uint32       // 0 is one for each host
	RanksPerNode       uint16       // 0 leaves it to -ppn, or to the hosts' slots
}

// Place works out how many of the ranks run on each host, or on this node, from what the flags say.
func (l *Line) Place(p Placement) (Placement, error) {
	p, err := l.share(p)
	several := p.RanksPerNode > 1 || slices.ContainsFunc(p.Hosts, func(h hosts.Host) bool { return h.Slots > 1 })
	if err == nil && l.given("round-robin") && (len(p.Hosts) > 1 || p.MaxNodes > 1) && (several || p.Hosts == nil) {
		err = errRoundRobin // with one host, or one rank on each, the order is the same
	}
	return p, err
}

func (l *Line) share(p Placement) (_ Placement, err error) {
	ranks, nodes := mpi.CountRanks(l.Programs), int(p.MaxNodes)
	switch {
	case nodes == 0 && p.Hosts == nil:
		p.MinNodes, p.MaxNodes, nodes = 1, 1, 1
	case nodes == 0 && ranks > 0:
		p.Hosts, err = hosts.Deal(p.Hosts, ranks)
		return p, err
	case nodes == len(p.Hosts) && p.MinNodes == p.MaxNodes && ranks > 0:
		if dealt, err := hosts.Deal(p.Hosts, ranks); len(dealt) == nodes || err != nil {
			p.Hosts = dealt
			return p, err
		}
	}
	switch {
	case nodes > 1 && !l.given("job") && p.Hosts == nil:
		return p, errors.New("--nodes needs --job, by which the nodes find each other")
	case ranks == 0 || nodes > 1 && l.given("procs-per-node"):
		return p, nil
	case p.MinNodes != p.MaxNodes || ranks%nodes != 0:
		return p, fmt.Errorf("%d ranks cannot be shared evenly among the --nodes; give each node its -ppn", ranks)
	case ranks/nodes > math.MaxUint16:
		return p, fmt.Errorf("a node runs at most %d ranks", math.MaxUint16)
	}
	p.RanksPerNode = uint16(ranks / nodes)
	return p, nil
}
