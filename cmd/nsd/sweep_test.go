package main

import (
	"testing"
	"time"

	"github.com/nsd/nsd/api"
)

func TestSweepBarMeasuresFromTheFirstWork(t *testing.T) {
	var bar sweepBar
	start := time.Now()
	for _, step := range []struct {
		second time.Duration
		queue  api.Queue
		want   string
	}{
		{0, api.Queue{Pending: 100}, "[                    ] 0 of 100 done, 0 running, 0 dead, no workers"},
		{600, api.Queue{Pending: 100, IdleWorkers: 1}, "[                    ] 0 of 100 done, 0 running, 0 dead"},
		{601, api.Queue{Pending: 98, Running: 2, BusyWorkers: 1}, "[                    ] 0 of 100 done, 2 running, 0 dead"},
		{630, api.Queue{Pending: 73, Running: 2, Done: 24, Dead: 1, BusyWorkers: 1}, "[#####               ] 24 of 100 done, 2 running, 1 dead, 1m30s left"},
		{640, api.Queue{Pending: 50, Done: 49, Dead: 1, Draining: true}, "[##########          ] 49 of 100 done, 0 running, 1 dead, draining"},
		{700, api.Queue{Done: 99, Dead: 1}, "[####################] 99 of 100 done, 0 running, 1 dead"},
		{701, api.Queue{}, "[                    ] 0 of 0 done, 0 running, 0 dead"},
	} {
		if got := bar.line(step.queue, start.Add(step.second*time.Second)); got != step.want {
			t.Errorf("got  %s\nwant %s", got, step.want)
		}
	}
}
