package client

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/queue"
)

// The cluster's own rules give the tasks, so this also shows that both count alike.
func TestNoSlotOrDeviceIsShared(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &worker{WorkConfig: WorkConfig{Devices: rapid.SliceOfN(rapid.SampledFrom([]string{"0", "1", "2", "3"}), 0, 5).Draw(t, "devices")}}
		if len(w.Devices) == 0 {
			w.Devices = nil
		}
		w.Slots = len(w.Devices) + rapid.IntRange(1-min(1, len(w.Devices)), 3).Draw(t, "more slots")
		w.capacity = resourcesOf(w.newSlots())
		l, e := newWorkerLoop(w, nil), queue.New().Edit(0, 3, 1)
		var running []placed
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(t *rapid.T) {
				needs := &api.Resources{GPUs: rapid.Uint32Range(0, 3).Draw(t, "gpus"), CPUs: rapid.Uint32Range(0, 4).Draw(t, "cpus")}
				e.Submit([]api.NewTask{{Needs: rapid.SampledFrom([]*api.Resources{needs, nil}).Draw(t, "needs")}})
			},
			"claim": func(t *rapid.T) {
				op := api.ClaimTasks{Member: "w", Max: new(uint32(9)), Capacity: &w.capacity, Free: new(l.toFill())}
				for _, a := range e.Claim(queue.Worker{Member: "w", Incarnation: 1}, op) {
					want := api.Resources{GPUs: min(uint32(len(w.Devices)), 1)}
					if a.Needs != nil {
						want = *a.Needs
					}
					p, _ := l.takeSlots(a)
					got := p.placement()
					if distinct := slices.Compact(slices.Sorted(slices.Values(got.Devices))); len(distinct) != int(want.GPUs) ||
						slices.Contains(distinct, "") || len(got.Slots) != int(want.Slots()) {
						t.Fatalf("a task that needs %v got %+v", want, got)
					}
					running = append(running, p)
				}
			},
			"end": func(t *rapid.T) {
				if len(running) > 0 {
					i := rapid.IntRange(0, len(running)-1).Draw(t, "task")
					l.free = append(l.free, running[i].slots...)
					running = slices.Delete(running, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				numbers := placed{slots: l.free}.placement().Slots
				for _, p := range running {
					numbers = append(numbers, p.placement().Slots...)
				}
				if slices.Sort(numbers); len(numbers) != w.Slots || len(slices.Compact(numbers)) != w.Slots {
					t.Fatalf("the slots are %v", numbers)
				}
			},
		})
	})
}
