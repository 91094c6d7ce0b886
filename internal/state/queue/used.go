package queue

// HadTasks reports whether a task was ever submitted to a job.
func (qs *Queues) HadTasks(job uint32) bool { return qs.head(job).NextPosition > 0 }
