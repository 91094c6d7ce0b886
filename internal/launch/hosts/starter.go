package hosts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/launch/run"
)

// Config describes a job on many hosts.
type Config struct {
	Hosts      []Host
	Reach      Reach
	Version    string // of nsd, which the hosts must have too
	Connection Connection
	// Launcher is what every host runs, with that host's slots and IP.
	Launcher run.Spec
	Files    proc.Files // the starter's
}

// A starter is the command that the user has typed.
type starter struct {
	Config
	*proc.Console
	client    *client.Client
	program   string // the path of nsd
	job       uint32
	following atomic.Bool // the launchers are in the job, and the user wants to know how they end

	links        []*link // those that have not ended, in the order of the hosts
	ready, ended chan *link
	signals      chan os.Signal
	readerGone   chan struct{}
}

// Run starts a launcher on each host, and prints and returns the job's outcome.
func Run(ctx context.Context, cl *client.Client, cfg Config) (err error) {
	s := &starter{
		Config: cfg, Console: proc.NewConsole(cfg.Files), client: cl, signals: make(chan os.Signal, 8), readerGone: make(chan struct{}, 1),
		ready: make(chan *link, len(cfg.Hosts)), ended: make(chan *link, len(cfg.Hosts)),
	}
	// SIGHUP is left out: the job must outlive a terminal that closes.
	signal.Notify(s.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(s.signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signal.Ignore(syscall.SIGTTIN) // in the background, a terminal's input ends instead of suspending us

	s.OnReaderGone = func(error) { s.readerGone <- struct{}{} }
	stopping, release := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer release()
	defer func() { err = s.Close(stopping, err) }()
	defer s.hangUpAll()
	if err := s.connect(ctx); err != nil {
		return err
	}
	if err := s.awaitReady(); err != nil {
		return err
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	return s.follow(ctx)
}

// connect starts the remote shells.
func (s *starter) connect(ctx context.Context) (err error) {
	if s.program, err = os.Executable(); err != nil {
		return err
	}
	common := setup{Env: sharedEnvironment(), Launcher: s.Launcher}
	if common.Dir, err = os.Getwd(); err != nil {
		return err
	}
	firstRank := 0
	for i, h := range s.Hosts {
		own := common
		own.HasInput, own.Launcher.Procs, own.Launcher.IP = i == 0 && s.hasInput(), uint32(h.Slots), h.IP
		if s.isWholeJob() {
			own.Launcher.Rank = new(uint32(i))
			if mpiexec := s.Launcher.MPIExec; mpiexec != nil {
				own.Launcher.MPIExec = new(*mpiexec)
				own.Launcher.MPIExec.FirstRank = new(firstRank)
			}
		}
		firstRank += h.Slots
		ctx, hangUp := context.WithCancel(ctx)
		l := &link{
			starter: s, host: h, hangUp: hangUp,
			orders: make(chan order, 16), tookInput: make(chan struct{}, 1), closed: make(chan struct{}),
		}
		s.links = append(s.links, l)
		go func() {
			if l.err = l.run(ctx, own); l.err != nil && l.wasReady && s.following.Load() && !isAboutJob(l.err) {
				s.Notef("%s: %v", l.host.Name, l.err)
			}
			close(l.closed)
			s.ended <- l
		}()
	}
	return nil
}

// isWholeJob reports whether the job has just the nodes that this command starts.
func (s *starter) isWholeJob() bool {
	return s.Launcher.MinNodes == s.Launcher.MaxNodes && int(s.Launcher.MinNodes) == len(s.Hosts)
}

func (s *starter) hasInput() bool {
	input, errInput := s.Files.Stdin.Stat()
	null, errNull := os.Stat(os.DevNull)
	return errInput == nil && errNull == nil && !os.SameFile(input, null)
}

// awaitReady goes on without a host only if the job needs fewer than are left.
func (s *starter) awaitReady() error {
	waiting := slices.Clone(s.links)
	slow, late := time.After(heartbeatInterval), time.After(s.Launcher.JoinTimeout)
	for len(waiting) > 0 {
		select {
		case l := <-s.ready:
			waiting = without(waiting, l)
		case l := <-s.ended:
			waiting, s.links = without(waiting, l), without(s.links, l)
			err := fmt.Errorf("cannot start the job on %s: %w", l.host.Name, l.err)
			if len(s.links) < int(s.Launcher.MinNodes) {
				return err
			}
			s.Notef("%v; going on without it", err)
		case <-slow:
			s.Notef("waiting for %s", names(waiting))
		case <-late:
			return fmt.Errorf("cannot start the job on %s: no answer within the join timeout of %v", names(waiting), s.Launcher.JoinTimeout)
		case sig := <-s.signals:
			if asksToStop(sig) {
				return errors.New("stopped before the job was started")
			}
		}
	}
	return nil
}

// start creates the job, and tells the launchers to join it.
func (s *starter) start(ctx context.Context) error {
	job, err := run.CreateJob(ctx, s.client, s.Launcher)
	if err != nil {
		return err
	}
	if s.isWholeJob() && job.Alive > 0 {
		return fmt.Errorf("job %q is running already; end it with nsd job cancel, or use another name", s.Launcher.Job)
	}
	s.job = job.Job
	s.following.Store(true)
	for _, l := range s.links {
		l.send(order{Join: &job.Job})
	}
	if first := s.links[0]; first.host.Name == s.Hosts[0].Name && s.hasInput() {
		go first.sendInput(s.Files.Stdin)
	}
	return nil
}

// hangUpAll leaves no remote shell behind. It does not wait for a reader of the output that is stuck.
func (s *starter) hangUpAll() {
	s.following.Store(false)
	for _, l := range s.links {
		l.hangUp()
	}
	late := time.After(3 * hangUpTime)
	for range s.links {
		select {
		case <-s.ended:
		case <-late:
			return
		}
	}
}

func asksToStop(sig os.Signal) bool { return sig != syscall.SIGUSR1 && sig != syscall.SIGUSR2 }

func without(links []*link, l *link) []*link {
	return slices.DeleteFunc(links, func(other *link) bool { return other == l })
}

func names(links []*link) string {
	const most = 5
	var hosts []string
	for _, l := range links[:min(len(links), most)] {
		hosts = append(hosts, l.host.Name)
	}
	if len(links) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(hosts, ", "), len(links)-most)
	}
	return strings.Join(hosts, ", ")
}
