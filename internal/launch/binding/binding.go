// Package binding shares the CPUs that a launcher may use among its ranks.
package binding

import (
	"cmp"
	"fmt"
	"slices"
)

// A Unit is a kind of part of a machine.
type Unit string

// The units that a rank can be bound to.
const (
	Thread Unit = "hwthread"
	Core   Unit = "core"
	NUMA   Unit = "numa"
	Socket Unit = "socket"
)

// A Binding says what each rank is confined to. The zero one binds nothing.
type Binding struct {
	Unit     Unit
	Count    int  // of those units for each rank
	Overload bool // ranks may share cores
}

// A cpu is a hardware thread, with a name for each unit that it is in.
type cpu struct {
	id int
	in map[Unit]string
}

// Assign returns the CPUs of each of this node's ranks, which are nil for the zero Binding.
func (b Binding) Assign(ranks int) ([][]int, error) {
	if b.Unit == "" {
		return make([][]int, ranks), nil
	}
	cpus, err := allowedCPUs()
	if err != nil {
		return nil, fmt.Errorf("cannot bind ranks: %w", err)
	}
	return b.assign(cpus, ranks)
}

// assign gives ranks the units in turn. Sockets and NUMA nodes go round again, as under other launchers.
func (b Binding) assign(cpus []cpu, ranks int) ([][]int, error) {
	units := group(cpus, b.Unit)
	if shared := b.Overload || b.Unit == Socket || b.Unit == NUMA; b.Count > len(units) || !shared && ranks*b.Count > len(units) {
		return nil, fmt.Errorf("cannot bind %d ranks to %d %s each, as this node's launcher may use only %d; run fewer, or give --bind-to none",
			ranks, b.Count, b.Unit, len(units))
	}
	sets := make([][]int, ranks)
	for i := range ranks * b.Count {
		sets[i/b.Count] = append(sets[i/b.Count], units[i%len(units)]...)
	}
	return sets, nil
}

// group returns the CPUs of each unit, with neighbors side by side, which their IDs need not be.
func group(cpus []cpu, unit Unit) (units [][]int) {
	first := map[Unit]map[string]int{Socket: {}, NUMA: {}, Core: {}}
	for _, c := range slices.Backward(cpus) {
		for u, ids := range first {
			ids[c.in[u]] = c.id
		}
	}
	sorted := slices.SortedStableFunc(slices.Values(cpus), func(a, b cpu) int {
		by := func(u Unit) int { return first[u][a.in[u]] - first[u][b.in[u]] }
		return cmp.Or(by(Socket), by(NUMA), by(Core))
	})
	index := map[string]int{}
	for _, c := range sorted {
		i, known := index[c.in[unit]]
		if !known {
			i, units = len(units), append(units, nil)
			index[c.in[unit]] = i
		}
		units[i] = append(units[i], c.id)
	}
	return units
}
