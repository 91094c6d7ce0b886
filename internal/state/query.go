package state

import (
	"iter"

	"github.com/nsd/nsd/api"
)

// Job returns a job, with its settings and its state.
func (n *Namespace) Job(id uint32) (api.Job, error) {
	job, err := n.Jobs.Get(id)
	if err != nil {
		return api.Job{}, err
	}
	return n.DescribeJob(job), nil
}

// MetaGet returns a key of a job or, if job is nil, of the namespace.
func (n *Namespace) MetaGet(job *uint32, key string) (api.Meta, error) {
	if err := n.CheckScope(job); err != nil {
		return api.Meta{}, err
	}
	return n.Meta.Get(job, key)
}

// MetaList yields in order the keys that start with prefix, from the key from on.
func (n *Namespace) MetaList(job *uint32, prefix, from string) (iter.Seq[api.Meta], error) {
	if err := n.CheckScope(job); err != nil {
		return nil, err
	}
	return n.Meta.List(job, prefix, from), nil
}

// CheckScope refuses a job that does not exist. Nil stands for the namespace.
func (n *Namespace) CheckScope(job *uint32) (err error) {
	if job != nil {
		_, err = n.Jobs.Get(*job)
	}
	return err
}

// Task returns a task of a job.
func (n *Namespace) Task(job uint32, id uint64) (api.Task, error) {
	if _, err := n.Jobs.Get(job); err != nil {
		return api.Task{}, err
	}
	return n.Tasks.Get(job, id)
}

// TaskList yields a job's tasks in a state, or all if that is empty, starting at from.
func (n *Namespace) TaskList(job uint32, state api.TaskState, from uint64) (iter.Seq[api.Task], error) {
	if _, err := n.Jobs.Get(job); err != nil {
		return nil, err
	}
	return n.Tasks.List(job, state, from)
}

// Queue returns the counts of a job's tasks and workers.
func (n *Namespace) Queue(job uint32) (api.Queue, error) {
	pulse, err := n.Members.Pulse(job)
	if err != nil {
		return api.Queue{}, err
	}
	q := n.Tasks.Counts(job, pulse.Alive)
	q.Unrunnable = n.Tasks.Unrunnable(job)
	return q, nil
}
