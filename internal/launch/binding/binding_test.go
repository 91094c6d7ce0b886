package binding

import (
	"fmt"
	"testing"
)

func TestRanksGetWholeUnits(t *testing.T) {
	var cpus []cpu // two sockets whose IDs alternate, each with two cores of two threads; one thread is not allowed
	for id := range 7 {
		cpus = append(cpus, cpu{id, map[Unit]string{Thread: fmt.Sprint(id), Core: fmt.Sprint(id % 4), NUMA: fmt.Sprint(id % 2), Socket: fmt.Sprint(id % 2)}})
	}
	for _, c := range []struct {
		Binding
		ranks int
		want  string
	}{
		{Binding{Core, 1, false}, 4, "[[0 4] [2 6] [1 5] [3]]"},
		{Binding{Core, 2, false}, 2, "[[0 4 2 6] [1 5 3]]"},
		{Binding{Core, 1, true}, 5, "[[0 4] [2 6] [1 5] [3] [0 4]]"},
		{Binding{Thread, 1, false}, 3, "[[0] [4] [2]]"},
		{Binding{Socket, 1, false}, 3, "[[0 4 2 6] [1 5 3] [0 4 2 6]]"},
		{Binding{NUMA, 1, false}, 2, "[[0 4 2 6] [1 5 3]]"},
		{Binding{Core, 1, false}, 5, "[]"},
		{Binding{Core, 2, false}, 3, "[]"},
		{Binding{Socket, 3, false}, 1, "[]"},
	} {
		if sets, err := c.assign(cpus, c.ranks); fmt.Sprint(sets) != c.want || (err != nil) != (c.want == "[]") {
			t.Errorf("%+v: got %v, %v", c, sets, err)
		}
	}
}
