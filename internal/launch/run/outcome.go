package run

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"

	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/proc"
)

// A Kind is what ended a generation or a job.
type Kind string

// The zero Kind is any other cause, such as a lost node or a user's abort.
const (
	Exited    Kind = "exited" // a child ended with an exit code or a signal
	Stalled   Kind = "stalled"
	Canceled  Kind = "canceled"
	NotFormed Kind = "not_formed" // within the join timeout
	TimedOut  Kind = "timed_out"  // it has reached its time limit
)

// An Outcome is why a generation or a job has not succeeded. It is plain data. Text is
// made from it, and never parsed, since users' text is part of that.
type Outcome struct {
	Job        string         `json:"-" codec:"job"`
	Kind       Kind           `json:"kind,omitzero"`
	Generation uint64         `json:"generation,omitzero"` // of a stall
	Rank       *uint32        `json:"rank,omitzero"`
	Host       string         `json:"host,omitzero"`
	ExitCode   int            `json:"exit_code,omitzero"`
	Signal     syscall.Signal `json:"signal,omitzero"`
	Message    string         `json:"message"`
	// MaxRestarts is set if the job has failed because that many were spent.
	MaxRestarts *uint64 `json:"max_restarts,omitzero"`
}

func (o *Outcome) Error() string {
	switch o.Kind {
	case Canceled:
		return fmt.Sprintf("job %q was canceled", o.Job)
	case NotFormed:
		return fmt.Sprintf("job %q has not formed %s", o.Job, o.Message)
	}
	return fmt.Sprintf("job %q failed: %s", o.Job, o.Cause())
}

// Cause says what went wrong, and where.
func (o *Outcome) Cause() string {
	text := o.Message
	switch {
	case o.Rank != nil:
		text = fmt.Sprintf("rank %d on %s: %.1000s", *o.Rank, o.Host, text)
	case o.Host != "":
		text = fmt.Sprintf("on %s: %.1000s", o.Host, text)
	case o.MaxRestarts != nil:
		text = fmt.Sprintf("%.1000s", text)
	}
	if o.MaxRestarts != nil {
		text += fmt.Sprint("; no restart is left of ", *o.MaxRestarts)
	}
	return text
}

// Status returns, from 1 to 255, the exit status of the child whose end is the cause, or else 1.
func (o *Outcome) Status() int {
	exit := proc.ExitError{Code: o.ExitCode, Signal: o.Signal}
	return max(exit.Status()&0xff, 1) // an MPI_Abort with 0 or 256 is no success
}

// Fatal marks a failure that no restart would mend, so that it fails the job.
func Fatal(err error) error { return fatalError{err} }

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// A failure is what ends a generation, as the node that has seen it knows it.
type failure struct {
	Outcome
	own    bool   // it is of this node's children
	fatal  bool   // no restart would mend it
	output string // the end of the child's standard error
}

// childFailure describes err, which befell a child of the node on host. rank may be nil.
func childFailure(host string, rank *uint32, err error, output string) failure {
	f := failure{Outcome{Rank: rank, Host: host, Message: err.Error()}, true, errors.As(err, new(fatalError)), output}
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		f.Kind, f.ExitCode, f.Signal = Exited, exit.Code, exit.Signal
	}
	return f
}

// outcomeKey is where the outcome with that cause is recorded. The cluster keeps only the text of a
// failure, and only of the first that reaches it. So each is recorded first, under the text's digest.
func outcomeKey(cause string) string {
	return fmt.Sprintf("nsd/outcome/%.12x", sha256.Sum256([]byte(cause)))
}

// record tells the other launchers what text cannot. Without it they still have the text.
func (j *job) record(ctx context.Context, o Outcome) {
	if o.Kind == "" && o.MaxRestarts == nil {
		return
	}
	j.recorded = append(j.recorded[max(len(j.recorded)-1, 0):], o)
	value, _ := json.Marshal(o) // plain data
	_, _ = launch.UntilAnswered(ctx, j.notef, func() (uint64, error) { return j.keys().Put(ctx, outcomeKey(o.Cause()), value) })
}

// lookUp returns the recorded outcome that has the same cause as o, or else o.
func (j *job) lookUp(ctx context.Context, o Outcome) Outcome {
	for _, own := range j.recorded {
		if own.Cause() == o.Cause() {
			return own
		}
	}
	var recorded Outcome
	if meta, err := j.keys().Get(ctx, outcomeKey(o.Cause())); err != nil || json.Unmarshal(meta.Value, &recorded) != nil {
		return o
	}
	return recorded
}

// lastFailure returns as much of the job's last failure as the cluster keeps.
func (j *job) lastFailure() Outcome {
	if f := j.LastFailure; f != nil {
		return Outcome{Rank: f.Rank, Host: f.Host, Message: f.Message}
	}
	return Outcome{}
}
