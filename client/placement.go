package client

import (
	"cmp"
	"slices"

	"github.com/nsd/nsd/api"
)

// A Placement is what an attempt has of its worker. No other running attempt has any of it.
type Placement struct {
	// Slots is one or more numbers below [WorkConfig.Slots].
	Slots []int
	// Devices is those of its first slots, as many as it needs, and all different.
	Devices []string
}

// A placed is an attempt's slots, of which the first few give it their devices.
type placed struct {
	slots   []*slot
	devices int
}

func (p placed) placement() (to Placement) {
	for i, s := range p.slots {
		if to.Slots = append(to.Slots, s.number); i < p.devices {
			to.Devices = append(to.Devices, s.device)
		}
	}
	return to
}

// resourcesOf counts a device once, though several slots may share it.
func resourcesOf(slots []*slot) api.Resources {
	devices, _ := byDevice(slots)
	return api.Resources{GPUs: uint32(len(devices)), CPUs: uint32(len(slots))}
}

// byDevice returns the first slot of each device, and the other slots.
func byDevice(slots []*slot) (firsts, others []*slot) {
	for _, s := range slots {
		if s.device == "" || slices.ContainsFunc(firsts, func(first *slot) bool { return first.device == s.device }) {
			others = append(others, s)
		} else {
			firsts = append(firsts, s)
		}
	}
	return firsts, others
}

// place chooses among the free slots, for a task that has failed on the devices in tried.
// One that needs a single slot is kept from those. A larger one only prefers the others,
// or it would hold up the queue while it waits for them.
func place(free []*slot, needs api.Resources, tried []string) (p placed, ok bool) {
	rank := func(s *slot) int {
		switch {
		case slices.Contains(tried, s.device):
			return 2
		case s.device != "":
			return 1
		}
		return 0
	}
	firsts, others := byDevice(free)
	for _, slots := range [][]*slot{firsts, others} {
		slices.SortStableFunc(slots, func(a, b *slot) int { return cmp.Compare(rank(a), rank(b)) })
	}
	gpus, count := int(needs.GPUs), int(needs.Slots())
	if gpus > len(firsts) || count > len(free) || count == 1 && gpus == 1 && slices.Contains(tried, firsts[0].device) {
		return placed{}, false
	}
	slices.SortFunc(firsts[:gpus], func(a, b *slot) int { return cmp.Compare(a.number, b.number) })
	return placed{slices.Concat(firsts[:gpus], others, firsts[gpus:])[:count], gpus}, true
}

// takeSlots reports whether the free slots are enough for an attempt.
func (l *workerLoop) takeSlots(a api.Attempt) (placed, bool) {
	needs := *cmp.Or(a.Needs, &api.Resources{GPUs: min(l.capacity.GPUs, 1)})
	if count := int(needs.Slots()); l.Devices == nil && count <= len(l.free) { // any will do
		taken := l.free[:count:count]
		l.free = l.free[count:]
		return placed{slots: taken}, true
	}
	p, ok := place(l.free, needs, l.failedOn[a.Task])
	l.free = slices.DeleteFunc(l.free, func(s *slot) bool { return slices.Contains(p.slots, s) })
	for _, s := range p.slots {
		s.passedOver = false
	}
	return p, ok
}
