package fsm

import (
	"cmp"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

func (t *tx) createJob(op api.CreateJob) (api.Job, error) {
	if job, ok := knownJob(t, op); ok {
		return t.DescribeJob(job), cmp.Or(checkSamePlace(job, op), t.Members.CheckSame(job.Job, op))
	}
	former, renewed := t.Jobs.Named(*cmp.Or(op.Name, new("")))
	var job api.Job
	err := t.takeJobID(func() (err error) {
		job, err = t.Jobs.Create(op, t.Cells, t.Shared.MaxJob)
		return err
	})
	if err != nil {
		return api.Job{}, err
	}
	if renewed {
		if t.Format() >= 2 {
			t.History.SetLabel(former.Job, former.Name)
		}
		t.reindex(former.Job)
	}
	t.addJob(job.Job, job.Cell, op)
	return t.DescribeJob(job), nil
}

// takeJobID lets create have the cluster's next job ID, and counts it if that succeeds.
func (t *tx) takeJobID(create func() error) error {
	if err := t.checkJobShare(); err != nil {
		return err
	}
	if err := t.Jobs.CreateFrom(t.NextJob(), create); err != nil {
		return err
	}
	if t.CountJobs(); t.Format() >= 3 {
		t.JobIDs++
	}
	return nil
}

func (t *tx) addJob(job, cell uint32, op api.CreateJob) {
	t.Members.Add(job, cell, op)
	t.reindex(job)
	message := "it was created"
	if owner := t.command.Owner; owner != "" {
		t.History.SetOwner(job, owner)
		message += " by " + owner
	}
	t.record(job, api.Event{Kind: api.EventCreated, Generation: 1, Message: message})
	t.note(true)
}

// knownJob returns the job that answers op, unless op needs a new one.
func knownJob(t *tx, op api.CreateJob) (api.Job, bool) {
	if op.Name == nil {
		return api.Job{}, false
	}
	job, ok := t.Jobs.Named(*op.Name)
	return job, ok && (!op.Renew || !t.Members.Ended(job.Job))
}

// checkSamePlace refuses op if it gives a cell or a parent that the job does not have.
func checkSamePlace(j api.Job, op api.CreateJob) error {
	const differs = "job %d is named %q and has %s %v, not %d; ask for the same, or use another name"
	switch {
	case op.Cell != nil && *op.Cell != j.Cell:
		return api.Conflict.Errorf(differs, j.Job, j.Name, "cell", j.Cell, *op.Cell)
	case op.Parent != nil && j.Parent == nil:
		return api.Conflict.Errorf(differs, j.Job, j.Name, "parent", "none", *op.Parent)
	case op.Parent != nil && *op.Parent != *j.Parent:
		return api.Conflict.Errorf(differs, j.Job, j.Name, "parent", *j.Parent, *op.Parent)
	}
	return nil
}

func jobIsNew(t *tx, op api.CreateJob) bool {
	_, known := knownJob(t, op)
	return !known
}

func (t *tx) deleteJob(op api.DeleteJob) (api.Empty, error) {
	if err := t.Members.CheckDelete(op); err != nil {
		return api.Empty{}, err
	}
	if err := t.Jobs.Delete(op.Job); err != nil {
		return api.Empty{}, err
	}
	t.Members.Drop(op.Job)
	t.Meta.Drop(op.Job)
	t.Tasks.Drop(op.Job)
	t.History.Drop(op.Job)
	t.JobIndex.Drop(op.Job)
	t.feed.DropJob(t.Name, op.Job)
	t.changes.Offers = append(t.changes.Offers, state.Offer{In: t.Namespace, Job: op.Job})
	t.note(true, notify.Job(op.Job)) // which every wait within the job watches
	return api.Empty{}, nil
}

// cancelJob also stops the tasks that an earlier abort has left running.
func (t *tx) cancelJob(op api.CancelJob) (api.Job, error) {
	if err := t.Members.Cancel(membershipEnv{t}, op.Job, t.command.Owner); err != nil {
		return api.Job{}, err
	}
	job, err := t.Job(op.Job)
	if job.State == api.Failed && t.Tasks.HadTasks(op.Job) { // or it would add a queue, outside any quota
		t.cancelQueue(op.Job)
	}
	return job, err
}

func (t *tx) reserveVpids(op api.ReserveVpids) (api.VpidRange, error) {
	first, err := t.Jobs.Reserve(op.Job, op.Count, t.Shared.MaxVpid)
	t.note(err == nil)
	return api.VpidRange{Job: op.Job, Start: first, Count: op.Count}, err
}

func (t *tx) createName(api.CreateName) (process api.Process, err error) {
	err = t.takeJobID(func() (err error) {
		process, err = t.Jobs.NewProcess(t.Shared.MaxJob)
		return err
	})
	if err == nil {
		t.addJob(process.Job, process.Cell, api.CreateJob{})
	}
	return process, err
}
