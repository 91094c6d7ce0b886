package jobstate

import (
	"testing"
	"time"

	"github.com/nsd/nsd/api"
)

func TestOnlyAJobThatHasRunAndIsEmptyIsAbandoned(t *testing.T) {
	for pulse, want := range map[api.Pulse]bool{
		{State: api.Degraded, Generation: 1}:           true,
		{State: api.Forming, Generation: 2}:            true,
		{State: api.Degraded, Generation: 1, Alive: 1}: false,
		{State: api.Forming, Generation: 1}:            false,
		{State: api.Open, Generation: 1}:               false,
		{State: api.Failed, Generation: 2}:             false,
	} {
		job := api.Job{Pulse: pulse, TTLMs: 1000}
		if Abandoned(job, time.Second) != want || Abandoned(job, time.Second-1) {
			t.Errorf("%+v: want %v after the ttl, and false before", pulse, want)
		}
	}
}
