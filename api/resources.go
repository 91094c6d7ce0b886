package api

import (
	"cmp"
	"fmt"
)

// MaxSizes is how many different [NewTask.Needs] a job's pending tasks may have.
const MaxSizes = 256

// Resources is what a task needs, or what a worker has. A CPU is one of a worker's slots,
// and each GPU comes with one, so CPUs counts as at least GPUs.
type Resources struct {
	GPUs uint32 `json:"gpus,omitzero" codec:"gpus,omitempty"`
	CPUs uint32 `json:"cpus,omitzero" codec:"cpus,omitempty"`
}

// Slots returns how many slots a task with these needs takes.
func (r Resources) Slots() uint32 { return max(r.CPUs, r.GPUs, 1) }

// Covers reports whether r is enough for a task with the needs.
func (r Resources) Covers(needs Resources) bool {
	return needs.GPUs <= r.GPUs && needs.Slots() <= max(r.CPUs, r.GPUs)
}

// String returns text such as "2 GPUs and 8 slots".
func (r Resources) String() string {
	count := func(n uint32, thing string) string {
		if n != 1 {
			thing += "s"
		}
		return fmt.Sprint(n, " ", thing)
	}
	return count(r.GPUs, "GPU") + " and " + count(r.Slots(), "slot")
}

func checkResources(field string, r *Resources) error {
	if r == nil {
		return nil
	}
	return cmp.Or(checkRange(field+".gpus", &r.GPUs, 0, MaxSlots), checkRange(field+".cpus", &r.CPUs, 0, MaxSlots))
}

// Unrunnable is the pending tasks that need more than any live worker has.
type Unrunnable struct {
	Tasks uint64 `json:"tasks"`
	// Sizes has the next task of each size.
	Sizes []TaskSize `json:"sizes"`
}

// A TaskSize is a task and what it needs.
type TaskSize struct {
	Task  uint64    `json:"task"`
	Needs Resources `json:"needs"`
}

// String names the first few of the tasks.
func (u *Unrunnable) String() string {
	text, shown := "no live worker can run", u.Sizes[:min(len(u.Sizes), 3)]
	for i, size := range shown {
		if i > 0 {
			text += " or"
		}
		text += fmt.Sprintf(" task %d (it needs %v)", size.Task, size.Needs)
	}
	if more := u.Tasks - uint64(len(shown)); more > 0 {
		text += fmt.Sprintf(", or %d more", more)
	}
	return text
}
