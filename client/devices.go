package client

import (
	"slices"

	"github.com/nsd/nsd/api"
)

// maxRemembered bounds the failed tasks that a worker remembers. It never hears of
// those that end on other workers.
const maxRemembered = 1 << 20

// failedDevices has, for each task, the devices of this worker that it has failed on.
// The cluster knows only whole workers.
type failedDevices map[uint64][]string

// failed is a task that has failed on some devices.
type failed struct {
	task    uint64
	devices []string
}

// noteFailure forgets a task that has failed on every device, so that each gets another turn.
func (l *workerLoop) noteFailure(f failed) {
	if len(l.failedOn) >= maxRemembered {
		clear(l.failedOn)
	}
	tried := slices.Concat(l.failedOn[f.task], f.devices)
	if slices.ContainsFunc(l.Devices, func(device string) bool { return !slices.Contains(tried, device) }) {
		l.failedOn[f.task] = tried
	} else {
		delete(l.failedOn, f.task)
	}
}

// notePassedOver marks the free slots whose devices a claimed task has failed on, and clears the others.
func (l *workerLoop) notePassedOver(tried []string) {
	if l.Devices != nil {
		for _, s := range l.free {
			s.passedOver = slices.Contains(tried, s.device)
		}
	}
}

// toFill returns what to claim for. For a slot that was passed over, a claim
// would bring the same tasks again and again.
func (l *workerLoop) toFill() api.Resources {
	if l.Devices == nil {
		return api.Resources{CPUs: uint32(len(l.free))}
	}
	return resourcesOf(slices.DeleteFunc(slices.Clone(l.free), func(s *slot) bool { return s.passedOver }))
}
