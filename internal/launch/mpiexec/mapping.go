package mpiexec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/nsd/nsd/internal/launch/binding"
)

// mapBy takes slot, core, node or ppr:N:node, and qualifiers after colons.
func (l *Line) mapBy(value string) error {
	lacked := setting{value, l.source}.lacked("it has slot and ppr:N:node, with :PE=n and :OVERSUBSCRIBE")
	words := strings.Split(strings.ReplaceAll(strings.ToLower(value), ",", ":"), ":")
	err := l.set(l.job, "map-by", strings.Join(words, ":"))
	switch policy := words[0]; {
	case policy == "ppr" && len(words) >= 3 && words[2] == "node":
		err, words = cmp.Or(err, l.set(l.job, "procs-per-node", words[1])), words[2:]
	case policy == "node":
		err = cmp.Or(err, l.set(l.job, "round-robin", "node"))
	case policy != "" && policy != "slot" && policy != "core":
		return lacked
	}
	for _, qualifier := range words[1:] {
		switch count, isPE := strings.CutPrefix(qualifier, "pe="); {
		case isPE:
			err = cmp.Or(err, l.set(l.job, "PE", count))
		case qualifier == "hwtcpus":
			err = cmp.Or(err, l.set(l.job, "hwthreads", ""))
		case qualifier != "oversubscribe":
			return lacked
		}
	}
	return err
}

var units = map[string]binding.Unit{
	"none": "", "hwthread": binding.Thread, "core": binding.Core, "numa": binding.NUMA, "socket": binding.Socket, "package": binding.Socket,
}

// bindTo takes a unit and, after colons, Hydra's count or Open MPI's qualifiers.
func (l *Line) bindTo(value string) (err error) {
	lacked := setting{value, l.source}.lacked("it has none, hwthread, core, numa and socket")
	words := strings.Split(strings.ReplaceAll(strings.ToLower(value), ",", ":"), ":")
	unit, known := units[words[0]]
	if l.Binding.Unit = unit; !known {
		return lacked
	}
	for _, qualifier := range words[1:] {
		switch {
		case qualifier == "overload-allowed":
			l.Binding.Overload = true
		case qualifier != "" && strings.Trim(qualifier, "0123456789") == "":
			l.Binding.Count, err = setting{qualifier, l.source}.count(words[0] + "s")
		case qualifier != "if-supported":
			return lacked
		}
	}
	return cmp.Or(err, l.set(l.job, "bind-to", strings.Join(words, ":")))
}

// settleBinding lets :PE=n say how many cores each rank is bound to.
func (l *Line) settleBinding() (err error) {
	b := &l.Binding
	if !l.given("PE") {
		b.Count = max(b.Count, 1)
		return nil
	}
	switch {
	case !l.given("bind-to") && l.given("hwthreads"):
		b.Unit = binding.Thread
	case !l.given("bind-to"):
		b.Unit = binding.Core
	case b.Count != 0 || b.Unit != binding.Core && b.Unit != binding.Thread:
		return fmt.Errorf("%s binds each rank to a number of cores, and %s disagrees; give one of them", l.job["PE"].source, l.job["bind-to"].source)
	}
	b.Count, err = l.job["PE"].count("cores for each rank")
	return err
}

var errRoundRobin = errors.New("nsd lacks --map-by node, as it gives a host only consecutive ranks; give -N with the ranks of each host, or --map-by slot")
