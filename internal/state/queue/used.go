package queue

// HadTasks reports whether a task, or an empty sweep, was ever submitted to a job.
func (qs *Queues) HadTasks(job uint32) bool {
	h := qs.head(job)
	return h.NextPosition > 0 || h.EmptySweep
}
