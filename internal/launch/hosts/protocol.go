// Package hosts starts a job's launchers on many hosts, and gathers their output.
//
// The starter, [Start], runs nsd on each host by some [Reach], and there it calls [Serve].
// All else travels over that process's standard input and output, so that no argument is
// quoted for a shell or shown in a command line. Only the hosts talk to the cluster.
// No launcher takes part before every host has said that it is ready. From then on
// they need only the cluster, and go on without the starter.
package hosts

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/launch/run"
	"github.com/nsd/nsd/internal/launch/work"
)

const (
	// Command is the command of nsd that must call [Serve].
	Command = "__run"
	// greeting, followed by nsd's version, is a line that parts the reports from
	// whatever the user's login scripts have printed.
	greeting = "nsd-launcher "

	heartbeatInterval = 3 * time.Second
	// maxSilence is when either side stops waiting for the other.
	maxSilence = 5 * heartbeatInterval
)

// A Launcher is what a host runs: one of the two.
type Launcher struct {
	Run  *run.Spec
	Work *work.Spec
}

// A setup is the first message to a host, which answers once it can run the programs. Orders follow.
type setup struct {
	Launcher
	Host    string
	Target  private.Target // for the first host
	Dir     string
	Env     []string
	Input   inputKind
	OwnsJob bool // the job has no nodes but the starter's hosts
	Step    *step
}

// An order is a message from the starter. An empty one is a heartbeat.
type order struct {
	// These lead up to the start, in this order, and are answered.
	Open   bool            // the setup's target, which only the first host does
	Use    *private.Target // that host's cluster
	Create bool            // the job, which only the first host does

	Join  *uint32 // the job with this ID, or start the worker
	Spare bool    // with Join: let the other hosts go first

	Cancel bool   // the job; is answered only if that fails
	Abort  string // the job for this reason, unless another node can come
	Kill   bool   // the children, which are being stopped
	Signal syscall.Signal
	Input  *piece

	Dismiss bool // answers the last report
}

// A report is a message from a host. An empty one answers a heartbeat.
type report struct {
	Stdout, Stderr, Notes []byte
	TookInput             bool
	Answer                *answer
	End                   *end // the last
}

// An answer says that an order has been carried out.
type answer struct {
	Others *private.Target // for Use
	Job    uint32
	Err    *remoteError // of a cancel; other failures end the host
}

// An end is how a launcher has ended.
type end struct {
	Err *remoteError
	// Nodes is the size of the generation in which the job has succeeded, if this host was part of it.
	Nodes     uint32
	GaveInput bool // to a child of that generation
	BySlurm   bool // it was stopped, as Slurm is ending the job
}

// A remoteError is an error on its way from a host, with all that the starter decides by.
type remoteError struct {
	Text        string
	Outcome     *run.Outcome // if it is the whole job's
	Unreachable bool         // no server has answered
	OutputLost  bool
}

func newRemoteError(err error) *remoteError {
	if err == nil {
		return nil
	}
	outcome, _ := errors.AsType[*run.Outcome](err)
	unreachable := errors.Is(err, api.Unavailable) || errors.Is(err, api.OutcomeUnknown)
	return &remoteError{err.Error(), outcome, unreachable, errors.Is(err, proc.ErrOutputLost)}
}

func (e *remoteError) Error() string { return e.Text }

func (e *remoteError) Unwrap() error {
	switch {
	case e.Outcome != nil:
		return e.Outcome
	case e.Unreachable:
		return api.Unavailable
	case e.OutputLost:
		return proc.ErrOutputLost
	}
	return nil
}

// msgpack, unlike JSON, keeps text that is not UTF-8 and, unlike gob, a pointer to zero.
var msgpack codec.MsgpackHandle

// newEncoder returns a function that writes one message, and a line end: srun holds back what has none.
func newEncoder(w io.Writer) func(message any) error {
	buffered := bufio.NewWriter(w)
	encoder := codec.NewEncoder(buffered, &msgpack)
	return func(message any) error {
		return cmp.Or(encoder.Encode(message), buffered.WriteByte('\n'), buffered.Flush())
	}
}

// newDecoder returns a function that reads one message.
func newDecoder(r *bufio.Reader) func(message any) error {
	decoder := codec.NewDecoder(r, &msgpack)
	return func(message any) error {
		if err := decoder.Decode(message); err != nil {
			return err
		}
		_, err := r.Discard(1)
		return err
	}
}
