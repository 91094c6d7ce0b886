package proc

import (
	"slices"
	"time"
)

// stackTimeout is how long a process has to print its stacks.
const stackTimeout = 3 * time.Second

// PrintStacks makes the Python processes among the children and their descendants
// print their stacks, which ends them.
func PrintStacks(children []*Child) {
	var pids []int
	for _, c := range children {
		if !Closed(c.Exited) {
			pids = append(pids, abortForStacks(c.pid)...)
		}
	}
	for end := time.Now().Add(stackTimeout); slices.ContainsFunc(pids, alive) && time.Now().Before(end); {
		time.Sleep(orphanPoll)
	}
	for _, c := range children {
		c.Drain()
	}
}
