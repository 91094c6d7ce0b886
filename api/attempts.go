package api

import "cmp"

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
}

// OpName implements [Op].
func (ClaimTasks) OpName() string { return "claim_tasks" }

// Validate implements [Op].
func (op ClaimTasks) Validate() error {
	return cmp.Or(
		CheckName("member", op.Member),
		checkGiven("incarnation", op.Incarnation),
		checkRange("max", op.Max, 1, MaxBatch),
	)
}

// A Claim is the tasks that a worker now holds. Shutdown tells it to stop.
type Claim struct {
	Tasks    []Attempt `json:"tasks"`
	Shutdown bool      `json:"shutdown"`
	// NoSpace, if not empty, says which quota keeps the waiting tasks from being claimed.
	NoSpace string `json:"no_space,omitzero" codec:"no_space,omitempty"`
}

// An Attempt is one claim of one task.
type Attempt struct {
	Task    uint64 `json:"task"`
	Attempt uint64 `json:"attempt"`
	Payload []byte `json:"payload"`
}

// CompleteTask records the result of the running attempt. The reply is a [TaskStatus].
type CompleteTask struct {
	Job     uint32 `json:"job"             codec:"job"  in:"path"`
	Task    uint64 `json:"task"            codec:"task" in:"path"`
	Attempt uint64 `json:"attempt"         codec:"attempt"`
	Result  []byte `json:"result,omitzero" codec:"result,omitempty"`
}

// OpName implements [Op].
func (CompleteTask) OpName() string { return "complete_task" }

// Validate implements [Op].
func (op CompleteTask) Validate() error {
	return cmp.Or(checkGiven("attempt", op.Attempt), checkSize("result", len(op.Result), MaxValueBytes))
}

// FailTask spends the running attempt. The reply is a [TaskStatus].
type FailTask struct {
	Job     uint32 `json:"job"              codec:"job"  in:"path"`
	Task    uint64 `json:"task"             codec:"task" in:"path"`
	Attempt uint64 `json:"attempt"          codec:"attempt"`
	Message string `json:"message,omitzero" codec:"message,omitempty"`
}

// OpName implements [Op].
func (FailTask) OpName() string { return "fail_task" }

// Validate implements [Op].
func (op FailTask) Validate() error {
	return cmp.Or(checkGiven("attempt", op.Attempt), checkText("message", op.Message, MaxMessageBytes))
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
