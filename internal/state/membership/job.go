package membership

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// A job is never changed once it is stored. An edit changes a copy.
type job struct {
	ID       uint32        `codec:"id"`
	Cell     uint32        `codec:"cell,omitempty"`
	Roles    []role        `codec:"roles,omitempty"` // by name
	TTLMs    int64         `codec:"ttl_ms"`
	SettleMs int64         `codec:"settle_ms"`
	RejoinMs int64         `codec:"rejoin_ms"`
	Ports    api.PortBlock `codec:"ports"`

	State            api.JobState `codec:"state"`
	Generation       uint64       `codec:"generation"`
	Epoch            uint64       `codec:"epoch"`
	Restarts         uint64       `codec:"restarts,omitempty"`
	LastFailure      *api.Failure `codec:"last_failure,omitempty"`
	FailedGeneration uint64       `codec:"failed_generation,omitempty"` // the last that had a failure
	AbortMessage     string       `codec:"abort_message,omitempty"`
	// These are zero at format 1.
	Canceled bool     `codec:"canceled,omitempty"`
	Excluded []string `codec:"excluded,omitempty"` // sorted
	Blame    *blame   `codec:"blame,omitempty"`    // for LastFailure

	Incarnations uint64 `codec:"incarnations,omitempty"` // the last one handed out
	Rounds       uint64 `codec:"rounds,omitempty"`       // the last barrier round handed out
	HadMembers   bool   `codec:"had_members,omitempty"`
	NewcomerMs   int64  `codec:"newcomer_ms,omitempty"` // when the last new ID came
	ReformedMs   int64  `codec:"reformed_ms,omitempty"`

	// Counts of members, kept by edit.count.
	Alive    int `codec:"alive,omitempty"`
	TimedOut int `codec:"timed_out,omitempty"`
	Lost     int `codec:"lost,omitempty"` // ranked, and gone with their work not done
}

type role struct {
	Name string `codec:"name"`
	Min  int    `codec:"min"`
	Max  int    `codec:"max"`

	// Counts of live members, kept by edit.count.
	Seated  int `codec:"seated"`
	Awaited int `codec:"awaited"` // seated, but not yet registered for this generation
	Spares  int `codec:"standing"`

	// Set by the seal.
	Size      uint32 `codec:"size"`
	WorldSize uint64 `codec:"world_size"`
	Root      string `codec:"root"`
}

// cancelBytes pays in advance for the message of a cancel, which no quota can refuse.
const cancelBytes = 96

func (j *job) bytes() int {
	total := 4*rowCost + max(len(j.AbortMessage), cancelBytes)
	for _, r := range j.Roles {
		total += 2*rowCost + len(r.Name)
	}
	if j.LastFailure != nil {
		total += len(j.LastFailure.Host) + len(j.LastFailure.Message)
	}
	if j.Blame != nil {
		total += rowCost + len(j.Blame.Member)
	}
	for _, name := range j.Excluded {
		total += rowCost/4 + len(name)
	}
	return total
}

// role returns nil if the job has none of that name.
func (j *job) role(name string) *role {
	if i := slices.IndexFunc(j.Roles, func(r role) bool { return r.Name == name }); i >= 0 {
		return &j.Roles[i]
	}
	return nil
}

func (j *job) every(test func(role) bool) bool {
	return !slices.ContainsFunc(j.Roles, func(r role) bool { return !test(r) })
}

func (j *job) sealed() bool { return j.State == api.Ready || j.State == api.Degraded }

// hasMinimum reports whether a forming job has the members that it needs to seal.
func (j *job) hasMinimum() bool {
	return j.every(func(r role) bool { return r.Awaited == 0 && r.Seated >= r.Min })
}

func (j *job) maySeal(nowMs int64) bool {
	full := j.every(func(r role) bool { return r.Seated == r.Max })
	return j.hasMinimum() && (full || nowMs >= j.NewcomerMs+j.SettleMs)
}

// waiting counts the spares that a reform would admit.
func (j *job) waiting() (n int) {
	if !j.sealed() {
		return 0
	}
	for _, r := range j.Roles {
		n += min(r.Spares, r.Max-r.Seated)
	}
	return n
}

// ranksDone counts the ranked members of a sealed job that have left with their work done.
func (j *job) ranksDone() int {
	gone := 0
	for _, r := range j.Roles {
		gone += int(r.Size) - r.Seated
	}
	return gone - j.Lost
}

func (j *job) pulse() api.Pulse {
	return api.Pulse{
		State: j.State, Generation: j.Generation, Epoch: j.Epoch,
		Alive: uint32(j.Alive), TimedOut: uint32(j.TimedOut), Waiting: uint32(j.waiting()),
	}
}

func (ms *Members) storeJob(j *job) {
	if old, ok := ms.jobs.Get(j.ID); ok {
		ms.deadlines.remove(old.deadline())
	}
	ms.jobs.Put(j.ID, j)
	ms.deadlines.add(j.deadline())
}

func (ms *Members) find(id uint32) (*job, error) {
	j, ok := ms.jobs.Get(id)
	if !ok {
		return nil, api.NotFound.Errorf("there is no job %d; it was deleted, or never created", id)
	}
	return j, nil
}

// Describe completes the reply for a job with its settings and its state.
func (ms *Members) Describe(reply api.Job) api.Job {
	j, err := ms.find(reply.Job)
	if err != nil {
		return reply
	}
	if len(j.Roles) > 0 {
		reply.Roles = map[string]api.Role{}
	}
	for _, r := range j.Roles {
		reply.Roles[r.Name] = api.Role{Min: uint32(r.Min), Max: uint32(r.Max)}
	}
	reply.TTLMs, reply.SettleMs, reply.RejoinMs, reply.Ports = j.TTLMs, j.SettleMs, j.RejoinMs, j.Ports
	reply.Pulse, reply.Restarts = j.pulse(), j.Restarts
	reply.LastFailure, reply.AbortMessage = j.LastFailure, j.AbortMessage
	reply.Canceled, reply.Excluded = j.Canceled, j.Excluded
	return reply
}

// Pulse returns a job's state and its counts of members.
func (ms *Members) Pulse(id uint32) (api.Pulse, error) {
	j, err := ms.find(id)
	if err != nil {
		return api.Pulse{}, err
	}
	return j.pulse(), nil
}

// Ended reports whether a job may give up its name: it is closed, or it once had
// members and has no live one.
func (ms *Members) Ended(id uint32) bool {
	j, err := ms.find(id)
	return err == nil && (j.State.Closed() || j.HadMembers && j.Alive == 0)
}

// EverJoined reports whether anybody has ever registered in a job.
func (ms *Members) EverJoined(id uint32) bool {
	j, err := ms.find(id)
	return err == nil && j.HadMembers
}

// CheckDelete refuses to delete a job that has live members, unless by force.
func (ms *Members) CheckDelete(op api.DeleteJob) error {
	if j, ok := ms.jobs.Get(op.Job); ok && j.Alive > 0 && !op.Force {
		return api.Conflict.Errorf("job %d has live members (%d); wait for them, or delete it with ?force=true or --force", j.ID, j.Alive)
	}
	return nil
}

// Drop frees all that the membership of a deleted job holds.
func (ms *Members) Drop(id uint32) {
	table.DeleteUnder(ms.members, id)
	table.DeleteUnder(ms.index, id)
	ms.byHost.DeleteGroup(hostKey{job: id})
	table.DeleteUnder(ms.groups, id)
	table.DeleteUnder(ms.links, id)
	ms.cleanups.drop(id)
	ms.deadlines.drop(id)
	ms.dropBarriers(id)
	ms.jobs.Delete(id)
}
