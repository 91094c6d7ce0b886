// Package mpi serves PMI 1.1, through which the ranks of MPICH and its relatives
// find each other.
//
// A [Server] answers the ranks that one launcher runs. It holds their puts, trades
// them with the other launchers through an [Exchange] at each barrier, and answers
// gets from memory. So the cluster's work grows with launchers, and not with ranks.
// [Names] keeps what MPI_Publish_name stores.
package mpi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// Config describes one launcher's ranks of a world.
type Config struct {
	World World
	// Values are stored from the start.
	Values map[string]string
	// Ranks is how many run here. If there are more elsewhere, Exchange is set.
	Ranks    int
	Exchange *Exchange
	Names    *Names
	// Spawn returns once the new job's ranks have started.
	Spawn func(ctx context.Context, rank int, req Spawn) error
	// Fail is told why the world cannot go on, maybe more than once.
	Fail func(rank int, err error)
	// Warn is told why a request was refused, which PMI has no room for.
	Warn func(error)
	// Leftover is told of a file to remove once the ranks are gone.
	Leftover func(path string)
	// Stopping is closed once the ranks have been told to stop.
	Stopping <-chan struct{}
}

// An AbortError is a call of MPI_Abort.
type AbortError struct{ Code int }

func (e AbortError) Error() string { return fmt.Sprintf("called MPI_Abort with the code %d", e.Code) }

// A Server answers the ranks of one world on one launcher.
type Server struct {
	Config
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	serving sync.WaitGroup
	broken  chan struct{} // closed once no further barrier can fill
	breakUp func()

	mu       sync.Mutex
	values   map[string]string
	unsent   map[string]string // put since the last barrier
	arrived  int
	released chan struct{} // of the barrier that is filling
	spoke    bool          // some rank has sent init
	exited   *Rank         // the first that has
}

// NewServer returns a server with no rank connected.
func NewServer(cfg Config) *Server {
	s := &Server{Config: cfg, values: map[string]string{}, unsent: map[string]string{}, released: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.broken = make(chan struct{})
	s.breakUp = sync.OnceFunc(func() { close(s.broken) })
	maps.Copy(s.values, cfg.Values)
	if cfg.World.Mapping != "" {
		s.values[mappingKey] = cfg.World.Mapping
	}
	return s
}

// A Rank is the connection to one process.
type Rank struct {
	server      *Server
	number, app int
	conn        *net.UnixConn
	cancel      context.CancelFunc
	served      chan struct{} // closed when all that it sent has been handled

	initialized bool // and not finalized since
	keys        int  // that it has added
}

// Connect starts to serve a rank that runs the program of index app. The file is
// the rank's PMI_FD, which the caller closes once the process has it.
func (s *Server) Connect(number, app int) (*Rank, *os.File, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make a PMI socket: %w", err)
	}
	ctx, cancel := context.WithCancel(s.ctx)
	r := &Rank{server: s, number: number, app: app, conn: conn, cancel: cancel, served: make(chan struct{})}
	context.AfterFunc(ctx, func() { // what was sent can still be read
		_ = conn.CloseRead()
		_ = conn.SetWriteDeadline(time.Now())
	})
	s.serving.Go(func() {
		defer close(r.served)
		defer conn.Close()
		if err := r.serve(ctx); err != nil {
			s.Fail(number, err)
		}
		<-ctx.Done() // the end of its socket would crash the rank before it is stopped
	})
	return r, theirs, nil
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

func (r *Rank) serve(ctx context.Context) error {
	for requests := newReader(r.conn); ; {
		req, err := requests.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answer, err := r.answer(ctx, req)
		if err != nil {
			return err
		}
		_, _ = io.WriteString(r.conn, answer) // a rank that has gone may have sent an abort first
	}
}

// Drain handles the last requests of a rank whose process has ended. Call it before
// judging the exit status, which says less than an abort does.
func (r *Rank) Drain() {
	r.cancel()
	<-r.served
	r.server.breakUp()
}

// Succeeded notes that a drained rank has exited with 0, and fails the world if
// that leaves others waiting for it.
func (r *Rank) Succeeded() {
	s := r.server
	s.mu.Lock()
	if s.exited == nil {
		s.exited = r
	}
	awaited := s.arrived > 0
	s.mu.Unlock()
	if awaited {
		s.Fail(r.number, errAwaited)
	}
}

var errAwaited = errors.New("exited while the other ranks wait for it in MPI_Init or MPI_Finalize")

// Unfinalized reports whether a drained rank has begun to speak PMI and not ended.
func (r *Rank) Unfinalized() bool { return r.initialized }

// Finish waits, once all ranks here have succeeded, until those of the other
// launchers have too, and reports whether any of them spoke PMI. After an error
// the generation is over, or Fail has been called.
func (s *Server) Finish(ctx context.Context) (spoke bool, err error) {
	s.mu.Lock()
	first, spoke := s.exited.number, s.spoke
	s.mu.Unlock()
	if s.Exchange == nil {
		return spoke, nil
	}
	if spoke, err = s.Exchange.depart(ctx, spoke); err != nil && ctx.Err() == nil && !GenerationOver(err) {
		s.Fail(first, err)
	}
	return spoke, err
}

// Close ends all connections.
func (s *Server) Close() {
	s.cancel()
	s.serving.Wait()
}
