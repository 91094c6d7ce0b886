package api

import (
	"cmp"
	"math"
	"strings"
)

// ClaimTasks takes pending tasks, in queue order, for a live member. The reply is
// a [Claim]. It cannot be part of a batch.
type ClaimTasks struct {
	Job         uint32  `json:"job"          codec:"job" in:"path"`
	Member      string  `json:"member"       codec:"member"`
	Incarnation uint64  `json:"incarnation"  codec:"incarnation"`
	Max         *uint32 `json:"max,omitzero" codec:"max,omitempty"` // 1 by default
	// Holding, if not nil, is all the tasks that the member knows it has. Its other
	// running tasks go back unspent, so a claim whose reply was lost strands none.
	Holding []uint64 `json:"holding,omitzero" codec:"holding"`
	// SkipFailed leaves a task that has failed on this member to the other workers,
	// until it has failed on them all.
	SkipFailed bool `json:"skip_failed,omitzero" codec:"skip_failed,omitempty"`
	// Ahead says that the tasks will wait for a slot. If the member is lost, they spend
	// no attempt, and are not given ahead again. A reject returns them to their places.
	Ahead bool `json:"ahead,omitzero" codec:"ahead,omitempty"`
	// Capacity is all that the member has; tasks that need more are left to others. The default is one slot.
	Capacity *Resources `json:"capacity,omitzero" codec:"capacity,omitempty"`
	// Free is what the tasks of this claim may need together. The default is Capacity or, without that, no limit.
	Free *Resources `json:"free,omitzero" codec:"free,omitempty"`
}

// OpName implements [Op].
func (ClaimTasks) OpName() string { return "claim_tasks" }

// Validate implements [Op].
func (op ClaimTasks) Validate() error {
	if op.Free != nil && op.Capacity == nil {
		return BadRequest.Errorf("free is a part of capacity; give that too")
	}
	return cmp.Or(
		CheckName("member", op.Member),
		checkGiven("incarnation", op.Incarnation),
		checkRange("max", op.Max, 1, MaxBatch),
		checkResources("capacity", op.Capacity),
		checkResources("free", op.Free),
	)
}

// A Claim is the tasks that a worker now holds. Shutdown tells it to stop.
type Claim struct {
	Tasks    []Attempt `json:"tasks"`
	Shutdown bool      `json:"shutdown"`
	// NoSpace, if not empty, says which quota keeps the waiting tasks from being claimed.
	NoSpace string `json:"no_space,omitzero" codec:"no_space,omitempty"`
	// NoRoom says that the claim got no task because the next one needs more than is free.
	NoRoom bool `json:"no_room,omitzero" codec:"no_room,omitempty"`
}

// An Attempt is one claim of one task.
type Attempt struct {
	Task    uint64     `json:"task"`
	Attempt uint64     `json:"attempt"`
	Payload []byte     `json:"payload"`
	Needs   *Resources `json:"needs,omitzero" codec:"needs,omitempty"`
}

// CompleteTask records the result of the running attempt. The reply is a [TaskStatus].
type CompleteTask struct {
	Job     uint32 `json:"job"             codec:"job"  in:"path"`
	Task    uint64 `json:"task"            codec:"task" in:"path"`
	Attempt uint64 `json:"attempt"         codec:"attempt"`
	Result  []byte `json:"result,omitzero" codec:"result,omitempty"`
	// ResultFile, if set, holds the result, and Result should say so.
	ResultFile *ResultFile `json:"result_file,omitzero" codec:"result_file,omitempty"`
	// TookMs is how long the attempt ran, by its worker's clock.
	TookMs *int64 `json:"took_ms,omitzero" codec:"took_ms,omitempty"`
}

// A ResultFile is a result that is too large for the cluster, which never reads it.
type ResultFile struct {
	Path   string `json:"path"   codec:"path"`
	SHA256 string `json:"sha256" codec:"sha256"` // in lower-case hex
	Bytes  int64  `json:"bytes"  codec:"bytes"`
}

func checkResultFile(f *ResultFile) error {
	const maxPathBytes = 4096
	switch {
	case f == nil:
		return nil
	case !strings.HasPrefix(f.Path, "/"):
		return BadRequest.Errorf("result_file.path is %.100q; give an absolute path", f.Path)
	case len(f.SHA256) != 64 || strings.Trim(f.SHA256, "0123456789abcdef") != "":
		return BadRequest.Errorf("result_file.sha256 is %.100q; give 64 lower-case hex digits", f.SHA256)
	}
	return cmp.Or(checkText("result_file.path", f.Path, maxPathBytes), checkRange("result_file.bytes", &f.Bytes, 0, math.MaxInt64))
}

func checkTook(ms *int64) error {
	const tenYears = 10 * 366 * 24 * 3600 * 1000
	return checkRange("took_ms", ms, 0, tenYears)
}

// OpName implements [Op].
func (CompleteTask) OpName() string { return "complete_task" }

// Validate implements [Op].
func (op CompleteTask) Validate() error {
	return cmp.Or(checkGiven("attempt", op.Attempt), checkSize("result", len(op.Result), MaxValueBytes),
		checkResultFile(op.ResultFile), checkTook(op.TookMs))
}

// FailTask spends the running attempt. The reply is a [TaskStatus].
type FailTask struct {
	Job     uint32 `json:"job"              codec:"job"  in:"path"`
	Task    uint64 `json:"task"             codec:"task" in:"path"`
	Attempt uint64 `json:"attempt"          codec:"attempt"`
	Message string `json:"message,omitzero" codec:"message,omitempty"`
	// TookMs is as in [CompleteTask].
	TookMs *int64 `json:"took_ms,omitzero" codec:"took_ms,omitempty"`
}

// OpName implements [Op].
func (FailTask) OpName() string { return "fail_task" }

// Validate implements [Op].
func (op FailTask) Validate() error {
	return cmp.Or(checkGiven("attempt", op.Attempt), checkText("message", op.Message, MaxMessageBytes), checkTook(op.TookMs))
}

// RejectTask sends the running attempt's task to the back of the queue, with
// nothing spent. The reply is a [TaskStatus].
type RejectTask struct {
	Job     uint32 `json:"job"     codec:"job"  in:"path"`
	Task    uint64 `json:"task"    codec:"task" in:"path"`
	Attempt uint64 `json:"attempt" codec:"attempt"`
}

// OpName implements [Op].
func (RejectTask) OpName() string { return "reject_task" }

// Validate implements [Op].
func (op RejectTask) Validate() error { return checkGiven("attempt", op.Attempt) }

// A TaskStatus is the state in which the end of an attempt left its task.
type TaskStatus struct {
	Task    uint64    `json:"task"`
	State   TaskState `json:"state"`
	Attempt uint64    `json:"attempt"`
}
