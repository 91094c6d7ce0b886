package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nsd/nsd/api"
)

// Usage splits [Namespace.Bytes] by kind, and lists up to limit of the jobs that hold
// the most. It visits every job, so it belongs on a view.
func (n *Namespace) Usage(limit int) api.NamespaceUsage {
	events := n.History.EventBytes()
	usage := api.NamespaceUsage{Namespace: n.Describe(), Kinds: withoutZeros(api.KindBytes{
		"tags": n.Tags.Bytes(), "types": n.Types.Bytes(), "jobs": n.Jobs.Bytes() + n.JobIndex.Bytes() + n.History.Bytes() - events,
		"members": n.Members.Bytes(), "keys": n.Meta.Bytes(), "tasks": n.Tasks.Bytes(), "events": events,
		"locks": n.Locks.Bytes(), "replies": n.Retries.Bytes(),
	})}
	for job := range n.Jobs.List(0) {
		members, keys, tasks, events := n.Members.BytesOf(job.Job), n.Meta.BytesOf(job.Job), n.Tasks.BytesOf(job.Job), n.History.BytesOf(job.Job)
		used := members + keys + tasks + events
		// Among equals, the older job comes first.
		at, _ := slices.BinarySearchFunc(usage.Jobs, used, func(j api.JobUsage, used int64) int { return cmp.Or(cmp.Compare(used, j.UsedBytes), -1) })
		if used == 0 || at >= limit {
			continue
		}
		usage.Jobs = slices.Insert(usage.Jobs[:min(len(usage.Jobs), limit-1)], at, api.JobUsage{
			Job: job.Job, Label: n.History.Label(job), UsedBytes: used,
			Kinds: withoutZeros(api.KindBytes{"members": members, "keys": keys, "tasks": tasks, "events": events}),
		})
	}
	return usage
}

func withoutZeros(kinds api.KindBytes) api.KindBytes {
	maps.DeleteFunc(kinds, func(_ string, bytes int64) bool { return bytes == 0 })
	return kinds
}
