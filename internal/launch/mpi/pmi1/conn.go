// Package pmi1 is the wire protocol PMI 1.1, which MPICH and its relatives speak.
package pmi1

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// descriptor is the number of a rank's socket. Wrapper scripts take 3 to 9 for themselves, shells
// those from 10 up and from 63 down, and lock files round numbers.
const descriptor = 43

// A Conn is the connection to one rank.
type Conn struct {
	// Files are the rank's descriptors from 3 up. The caller closes them once the process has them.
	Files []*os.File

	rank     *mpi.Rank
	leftover func(path string)
	cancel   context.CancelFunc
	served   chan struct{} // closed when all that it sent has been handled
	keys     int           // that it has added
}

// Serve answers a rank that has yet to start, until ctx ends. leftover is told of
// files to remove once the ranks are gone.
func Serve(ctx context.Context, r *mpi.Rank, leftover func(path string)) (*Conn, error) {
	socket, theirs, err := socketPair()
	if err != nil {
		return nil, fmt.Errorf("cannot make a PMI socket: %w", err)
	}
	if r.Local == 0 {
		leftover(sharedMemory("shm", r.World))
		leftover(sharedMemory("vci", r.World))
	}
	c := &Conn{Files: append(make([]*os.File, descriptor-3), theirs), rank: r, leftover: leftover, served: make(chan struct{})}
	ctx, c.cancel = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { // what was sent can still be read
		_ = socket.CloseRead()
		_ = socket.SetWriteDeadline(time.Now())
	})
	go func() {
		defer close(c.served)
		defer socket.Close()
		if err := c.serve(ctx, socket); err != nil {
			r.Fail(err)
		}
		<-ctx.Done() // the end of its socket would crash the rank before it is stopped
	}()
	return c, nil
}

// Variables returns those by which the rank finds its launcher, and those that Hydra and MVAPICH's launcher add.
func (c *Conn) Variables() map[string]any {
	r, w := c.rank, c.rank.World
	env := map[string]any{
		"PMI_FD": descriptor, "PMI_RANK": r.Number, "PMI_SIZE": w.Size(),
		"MPI_LOCALRANKID": r.Local, "MPI_LOCALNRANKS": len(w.Ranks),
		"GFORTRAN_UNBUFFERED_PRECONNECTED": "y",
		"MPIR_CVAR_PMI_VERSION":            1, // or MPICH 5 would refuse to choose between this and PMIx
	}
	for _, mvapich := range []string{"MV2", "MVP"} { // before and from its version 3
		env[mvapich+"_COMM_WORLD_RANK"], env[mvapich+"_COMM_WORLD_SIZE"] = r.Number, w.Size()
		env[mvapich+"_COMM_WORLD_LOCAL_RANK"], env[mvapich+"_COMM_WORLD_LOCAL_SIZE"] = r.Local, len(w.Ranks)
	}
	if w.Spawned {
		env["PMI_SPAWNED"] = 1
	}
	return env
}

// socketPair leaves their end blocking, or MPI_Init would fail.
func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "pmi"), os.NewFile(uintptr(fds[1]), "pmi")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

func (c *Conn) serve(ctx context.Context, socket io.ReadWriter) error {
	for requests := newReader(socket); ; {
		req, err := requests.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answer, err := c.answer(ctx, req)
		if err != nil {
			return err
		}
		_, _ = io.WriteString(socket, answer) // a rank that has gone may have sent an abort first
	}
}

// Close handles the last requests of a rank whose process has ended. Call it before
// judging the exit status, which says less than an abort does.
func (c *Conn) Close() {
	c.cancel()
	<-c.served
	c.Files[descriptor-3].Close() // if it has never started
}
