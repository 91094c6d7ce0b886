// Package pmix is the wire protocol of OpenPMIx, which Open MPI 4.1 and 5 speak. It offers only
// the dialect v3, to which all their libraries fall back, and whose numbers have fixed widths.
package pmix

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/retry"
	"github.com/nsd/nsd/internal/sockowner"
)

// A Server answers all the ranks of one node, on loopback.
type Server struct {
	node     *mpi.Node
	listener net.Listener
	folder   string // for Open MPI's files; empty if none could be made
	serving  sync.WaitGroup

	claimed sync.Map // the *conn of each *mpi.Rank that has one
	topics  sync.Map // of what has been logged
	refused sync.Once
}

// These name the folder of shared memory, in Open MPI 4.1 and 5, and in 5 alone.
const (
	vaderFolder = "OMPI_MCA_btl_vader_backing_directory"
	smFolder    = "OMPI_MCA_btl_sm_backing_directory"
)

// Serve answers until ctx ends. Its folder goes inside the one that program is told to use for
// shared memory, if any. leftover is told to remove it once the ranks are gone.
func Serve(ctx context.Context, node *mpi.Node, program mpi.Program, leftover func(path string)) (*Server, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot listen for PMIx: %w", err)
	}
	s := &Server{node: node, listener: listener}
	// In /dev/shm itself, two launchers of a job would use the same names, and Open MPI 5 would leave its files.
	for _, parent := range []string{cmp.Or(program.Getenv(smFolder), program.Getenv(vaderFolder), "/dev/shm"), os.TempDir()} {
		parent, _ = filepath.Abs(parent) // a rank may change its folder
		if s.folder, err = os.MkdirTemp(parent, "nsd-mpi-"); err == nil {
			leftover(s.folder)
			break
		}
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	s.serving.Go(func() {
		for ctx.Err() == nil {
			if socket, err := listener.Accept(); err == nil {
				s.serving.Go(func() { s.serve(ctx, socket) })
			} else {
				retry.Sleep(ctx, launch.RetryPause) // descriptors may come free
			}
		}
	})
	return s, nil
}

// Wait returns when all connections have ended.
func (s *Server) Wait() { s.serving.Wait() }

func (s *Server) serve(ctx context.Context, socket net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { socket.Close() })
	c := s.admit(socket)
	if c == nil {
		return // to close is the only refusal that every library heeds
	}
	defer s.claimed.CompareAndDelete(c.rank, c)
	c.rank.Init()
	_, _ = socket.Write(make([]byte, 8)) // success, and an index that nobody uses
	if err := c.serve(ctx); err != nil {
		c.rank.Fail(err)
		<-ctx.Done() // the end of its socket would have the rank print an error of its own
	}
}

// admit fails the generation if it refuses one of its ranks, which would go on alone. Whatever
// else finds the port, and does not know a world's name, can only cause one warning.
func (s *Server) admit(socket net.Conn) *conn {
	var h handshake
	var body []byte
	err := sockowner.Check(socket)
	if err == nil {
		_, body, err = readMessage(socket, binary.NativeEndian, maxHandshakeBytes)
	}
	if err == nil {
		h, err = parseHandshake(body)
	}
	if !s.node.Serves(h.World) {
		if err == nil {
			err = fmt.Errorf("it is of another job, %.100q", h.World)
		}
		if !errors.Is(err, io.EOF) {
			s.refused.Do(func() { s.node.Notef("warning: refused a PMIx connection: %v", err) })
		}
		return nil
	}
	c := &conn{server: s, socket: socket, rank: s.node.Rank(h.Proc), version: h.version}
	if c.rank == nil {
		err = errors.New("this node runs no such rank")
	} else if _, taken := s.claimed.LoadOrStore(c.rank, c); taken {
		err = errors.New("another process has that rank")
	}
	if err != nil {
		s.node.Fail(nil, fmt.Errorf("refused a process that called MPI_Init as rank %d: %w", h.Rank, err))
		return nil
	}
	return c
}

func (s *Server) folderOf(w *mpi.World) string {
	return filepath.Join(s.folder, strconv.FormatUint(uint64(w.Job), 10))
}

// Offer returns the variables by which a rank finds its launcher, and those that mpirun adds.
func (s *Server) Offer(r *mpi.Rank) map[string]any {
	w := r.World
	env := map[string]any{
		"PMIX_NAMESPACE": w.Name, "PMIX_RANK": r.Number, "PMIX_SERVER_URI3": "nsd.0;tcp4://" + s.listener.Addr().String(),
		"PMIX_VERSION": "3.2.0", "PMIX_GDS_MODULE": "hash", "PMIX_SECURITY_MODE": "native", "PMIX_BFROP_BUFFER_TYPE": "PMIX_BFROP_BUFFER_NON_DESC",
		// Open MPI 4 would take itself for a lone rank, or for one that a scheduler has started.
		"OMPI_MCA_schizo": "^orte,slurm,flux,jsm,alps",

		"OMPI_COMM_WORLD_RANK": r.Number, "OMPI_COMM_WORLD_SIZE": w.Size(), "OMPI_UNIVERSE_SIZE": universe(w.Layout),
		"OMPI_COMM_WORLD_LOCAL_RANK": r.Local, "OMPI_COMM_WORLD_NODE_RANK": r.Local, "OMPI_COMM_WORLD_LOCAL_SIZE": len(w.Ranks),
	}
	if s.folder != "" && os.MkdirAll(s.folderOf(w), 0o700) == nil {
		env[vaderFolder], env[smFolder] = s.folderOf(w), s.folderOf(w)
		for _, windows := range []string{"OMPI_MCA_osc_rdma_backing_directory", "OMPI_MCA_osc_sm_backing_directory"} {
			if chosen := r.Program.Getenv(windows); chosen == "" || strings.HasPrefix(chosen, s.folder) { // as a spawned rank's parent has it
				env[windows] = s.folderOf(w)
			}
		}
	}
	const yield = "OMPI_MCA_mpi_yield_when_idle" // ranks spin while they wait, which is ruinous if they share cores
	if r.Program.Getenv(yield) == "" && s.node.RanksOnHost() > runtime.NumCPU() {
		env[yield] = 1
	}
	return env
}

// Forget removes the files of a world whose ranks are gone.
func (s *Server) Forget(w *mpi.World) {
	if s.folder != "" {
		os.RemoveAll(s.folderOf(w))
	}
}

// universe is how many ranks a program should run in all. Spawned ones stay on their parent's node.
func universe(layout mpi.Layout) int {
	if len(layout.Sizes) > 1 {
		return layout.Size()
	}
	return max(layout.Size(), runtime.NumCPU())
}
