package replica

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

// The gauges of what the state holds: for the whole cluster, and for each namespace.
var (
	jobsDesc     = gaugeDesc("nsd_jobs", "Jobs in each state.", "state")
	membersDesc  = gaugeDesc("nsd_members", "Members that are live, or have timed out and are still listed.", "state")
	tasksDesc    = gaugeDesc("nsd_tasks", "Tasks in each state, over all jobs.", "state")
	metaKeysDesc = gaugeDesc("nsd_meta_keys", "Metadata keys, of all namespaces and jobs.")
	idsLeftDesc  = gaugeDesc("nsd_ids_left", "IDs that a space may still hand out; in the fullest namespace, cell or job.", "space")

	// The label is not "namespace", which Prometheus takes for its own in Kubernetes.
	nsBytesDesc   = gaugeDesc("nsd_namespace_bytes", "Estimated size of a namespace.", "name")
	nsQuotaDesc   = gaugeDesc("nsd_namespace_quota_bytes", "Size at which a namespace is refused new data, if it has one.", "name")
	nsJobsDesc    = gaugeDesc("nsd_namespace_jobs", "Jobs of a namespace.", "name")
	nsMembersDesc = gaugeDesc("nsd_namespace_members", "Live members of a namespace.", "name")
	nsTasksDesc   = gaugeDesc("nsd_namespace_tasks", "Tasks of a namespace in each state.", "name", "state")
)

func collectContents(s *state.State, gauge func(*prometheus.Desc, float64, ...string)) {
	var keys, alive, timedOut int
	jobs, tasks, idsLeft := map[string]int{}, map[string]uint64{}, s.Default().IDsLeft()
	for n := range s.Namespaces("") {
		stats, allJobs := n.Members.Stats(), 0
		for jobState, count := range stats.Jobs {
			jobs[string(jobState)] += count
			allJobs += count
		}
		for taskState, count := range countTasks(n) {
			tasks[string(taskState)] += count
			gauge(nsTasksDesc, float64(count), n.Name, string(taskState))
		}
		for space, left := range n.OwnIDsLeft() {
			idsLeft[space] = min(idsLeft[space], left)
		}
		keys, alive, timedOut = keys+n.Meta.Len(), alive+stats.Alive, timedOut+stats.TimedOut
		gauge(nsBytesDesc, float64(n.Bytes()), n.Name)
		gauge(nsJobsDesc, float64(allJobs), n.Name)
		gauge(nsMembersDesc, float64(stats.Alive), n.Name)
		if n.QuotaBytes > 0 {
			gauge(nsQuotaDesc, float64(n.QuotaBytes), n.Name)
		}
	}
	for jobState, count := range jobs {
		gauge(jobsDesc, float64(count), jobState)
	}
	for taskState, count := range tasks {
		gauge(tasksDesc, float64(count), taskState)
	}
	for space, left := range idsLeft {
		gauge(idsLeftDesc, float64(left), space)
	}
	gauge(membersDesc, float64(alive), string(api.Registered))
	gauge(membersDesc, float64(timedOut), string(api.TimedOut))
	gauge(metaKeysDesc, float64(keys))
}

func countTasks(n *state.Namespace) map[api.TaskState]uint64 {
	var all api.Queue
	for job := range n.Jobs.List(0) {
		q := n.Tasks.Counts(job.Job, 0)
		all.Pending += q.Pending
		all.Running += q.Running
		all.Done += q.Done
		all.Dead += q.Dead
	}
	return map[api.TaskState]uint64{api.Pending: all.Pending, api.Running: all.Running, api.Done: all.Done, api.Dead: all.Dead}
}
