// Package hosts starts a job's launchers on many hosts, and gathers their output.
//
// The starter, [Run], runs nsd on each host through a remote shell, where it calls
// [Serve]. All else travels over the shell's standard input and output, so that no
// argument is quoted for a shell or shown in the remote shell's command line.
// No launcher takes part before every host has said that it is ready. From then on
// they need only the cluster, and go on without the starter.
package hosts

import (
	"bufio"
	"cmp"
	"io"
	"syscall"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/nsd/nsd/internal/launch/run"
)

const (
	// Command is the command of nsd that must call [Serve].
	Command = "__run"
	// greeting, followed by nsd's version, is a line that parts the reports from
	// whatever the user's login scripts have printed.
	greeting = "nsd-launcher "

	heartbeatInterval = 5 * time.Second
	// maxMissedHeartbeats is when either side stops waiting for the other.
	maxMissedHeartbeats = 3
)

// A setup is the first message to a host. The cluster's connection settings follow, and then orders.
type setup struct {
	Dir      string
	Env      []string
	HasInput bool
	Launcher run.Spec
}

// An order is a message from the starter. An empty one is a heartbeat.
type order struct {
	Join     *uint32 // the ID of the job
	Signal   syscall.Signal
	Input    []byte // the next comes once this is reported as taken
	EndInput bool
}

// A report is a message from a host. An empty one answers a heartbeat.
type report struct {
	Ready                 bool
	Stdout, Stderr, Notes []byte
	TookInput             bool
	Ended                 bool // this is the last
	Error                 string
	Outcome               *run.Outcome // if the error is the whole job's
	Unreachable           bool         // the error is that no server answered
}

// msgpack, unlike JSON, keeps text that is not UTF-8 and, unlike gob, a pointer to zero.
var msgpack codec.MsgpackHandle

// newEncoder returns a function that writes one message.
func newEncoder(w io.Writer) func(message any) error {
	buffered := bufio.NewWriter(w)
	encoder := codec.NewEncoder(buffered, &msgpack)
	return func(message any) error { return cmp.Or(encoder.Encode(message), buffered.Flush()) }
}

// newDecoder returns a function that reads one message.
func newDecoder(r *bufio.Reader) func(message any) error {
	return codec.NewDecoder(r, &msgpack).Decode
}
