// Package jobstate holds what readers conclude about a job, beyond the state that the cluster keeps.
package jobstate

import (
	"time"

	"github.com/nsd/nsd/api"
)

// Deserted reports whether a job that is not closed has had ranked members, and has no live one.
func Deserted(job api.Job) bool {
	ranked := job.State == api.Ready || job.State == api.Degraded || job.State == api.Forming && job.Generation > 1
	return ranked && job.Alive == 0
}

// Abandoned reports whether a job has been deserted for its ttl. quiet is the time since its
// last event, as the loss of each member is one.
func Abandoned(job api.Job, quiet time.Duration) bool {
	return Deserted(job) && quiet.Milliseconds() >= job.TTLMs
}
