// Package hold runs a program for as long as a lease holds a lock or a key for it.
package hold

import (
	"context"
	"encoding/json"
	"errors"
	"syscall"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
)

const (
	// stopGrace is how long a program may take to act on a signal to stop.
	stopGrace = 30 * time.Second
	// revokePatience is short, since the lease would time out anyway.
	revokePatience = 5 * time.Second
)

// A Program is what to run, and where.
type Program struct {
	Client    *client.Client
	Cluster   []byte // lets the guardian reach the same cluster
	Args, Env []string
	Files     proc.Files
}

// A holder runs one program.
type holder struct {
	Program
	*proc.Supervisor
	signals chan syscall.Signal // that ask it to stop
}

// supervise calls work with a context that a signal to stop ends. It prints the error that
// it returns, unless that is a [proc.ExitError].
func (p Program) supervise(ctx context.Context, work func(context.Context, *holder) error) error {
	h := &holder{p, proc.NewSupervisor(p.Files, p.Env), make(chan syscall.Signal, 1)}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := h.Open(func(sig syscall.Signal, _ bool) {
		stop(&proc.ExitError{Signal: sig})
		select {
		case h.signals <- sig:
		default:
		}
	})
	if err == nil {
		err = proc.FindProgram(p.Args[0])
	}
	if err == nil {
		err = work(ctx, h)
	}
	if errors.As(err, new(*proc.ExitError)) {
		_ = h.Close(nil) // the program writes its own output
		return err
	}
	return h.Close(err)
}

// start gives the program this process's own standard streams.
func (h *holder) start(env ...string) (*proc.Child, error) {
	return h.Start(proc.Command{
		Args: h.Args, Env: env, Stdin: h.Files.Stdin,
		Stdout: proc.Output{Show: h.Stdout}, Stderr: proc.Output{Show: h.Stderr},
	})
}

// await passes signals on until the program, and all that it has started, is dead.
func (h *holder) await(child *proc.Child) error {
	for {
		select {
		case sig := <-h.signals:
			child.Stop(sig, stopGrace)
		case <-child.Gone:
			child.AwaitDeath()
			return child.Err
		}
	}
}

func (h *holder) revoke(lease *client.Lease) {
	ctx, cancel := context.WithTimeout(context.Background(), revokePatience)
	defer cancel()
	_ = lease.Revoke(ctx) // failing that, it times out
}

// A will spares others the ttl, once the guardian has killed the program.
type will struct {
	Cluster     []byte
	RevokeLease uint64
}

func (h *holder) revokeOnDeath(lease *client.Lease) {
	encoded, _ := json.Marshal(will{h.Cluster, lease.ID()}) // plain data
	h.SetWill(encoded)
}

// ExecuteWill does what a holder has left with its guardian, and reports false for another's will.
func ExecuteWill(ctx context.Context, connect func(cluster []byte) (*client.Client, error), encoded []byte) bool {
	var w will
	if json.Unmarshal(encoded, &w) != nil || w.RevokeLease == 0 {
		return false
	}
	if cl, err := connect(w.Cluster); err == nil {
		_ = cl.RevokeLease(ctx, w.RevokeLease) // nobody is left to hear of an error
	}
	return true
}
