package fsm

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/naming"
)

func (t *tx) createJob(op api.CreateJob) (api.Job, error) {
	if job, ok := t.knownJob(op); ok {
		return job, naming.CheckSame(job, op)
	}
	job, err := t.Jobs.Create(op, t.Cells, t.Limits.MaxJob)
	t.note(err == nil)
	return job, err
}

// knownJob returns the job that answers op, unless op needs a new one.
func (s *State) knownJob(op api.CreateJob) (api.Job, bool) {
	if op.Name == nil {
		return api.Job{}, false
	}
	return s.Jobs.Named(*op.Name)
}

func jobIsNew(s *State, op api.CreateJob) bool {
	_, known := s.knownJob(op)
	return !known
}

func (t *tx) deleteJob(op api.DeleteJob) (api.Empty, error) {
	err := t.Jobs.Delete(op.Job)
	t.note(err == nil)
	return api.Empty{}, err
}

func (t *tx) reserveVpids(op api.ReserveVpids) (api.VpidRange, error) {
	vpids, err := t.Jobs.Reserve(op, t.Limits.MaxVpid)
	t.note(err == nil)
	return vpids, err
}

func (t *tx) createName(api.CreateName) (api.Process, error) {
	process, err := t.Jobs.NewProcess(t.Limits.MaxJob)
	t.note(err == nil)
	return process, err
}
