package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/launch/proc"
)

const (
	// slowStart is when the starter says which hosts it waits for.
	slowStart = 5 * time.Second
	// workerStart is when it gives up on those of a worker, which has no join timeout.
	workerStart = 10 * time.Minute
)

// Config describes a job on many hosts.
type Config struct {
	Hosts   []Host
	Reach   Reach
	Version string // of nsd, which the hosts must have too
	Target  private.Target
	// Launcher is what every host runs, with that host's IP, and its slots if it has any.
	Launcher
	Files proc.Files // the starter's
}

func (c Config) job() string {
	if c.Work != nil {
		return c.Work.Job
	}
	return c.Run.Job
}

// needed is how many hosts the job cannot do without.
func (c Config) needed() int {
	if c.Work != nil {
		return 1
	}
	return int(c.Run.MinNodes)
}

// A starter is the command that the user has typed.
type starter struct {
	Config
	*proc.Console

	links   []*link // those that have not ended, in the order of the hosts
	first   *link   // which gets standard input
	vital   *link   // which the job cannot start without
	events  chan event
	signals chan os.Signal
	unread  chan struct{} // gets one when the reader of the output has gone
}

// Start starts a launcher on each host, and prints and returns the job's outcome.
func Start(ctx context.Context, cfg Config) error {
	s := &starter{
		Config: cfg, Console: proc.NewConsole(cfg.Files),
		events: make(chan event, 2*len(cfg.Hosts)), signals: make(chan os.Signal, 8), unread: make(chan struct{}, 1),
	}
	s.OnReaderGone = func(error) { s.unread <- struct{}{} }
	// SIGHUP is left out: the job must outlive a terminal that closes.
	stopSignals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	stopping, release := signal.NotifyContext(ctx, stopSignals...)
	defer release()
	signal.Notify(s.signals, append(stopSignals, syscall.SIGUSR1, syscall.SIGUSR2)...)
	defer signal.Stop(s.signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signal.Ignore(syscall.SIGTTIN) // in the background, a terminal's input ends instead of suspending us

	s.Reach.begin(s)
	err := s.start(ctx)
	if err == nil {
		err = s.follow()
	}
	s.hangUpAll()
	return s.Close(stopping, s.Reach.end(ctx, stopping, s, err))
}

// start creates the job once every host is ready, and tells the launchers to join it.
func (s *starter) start(ctx context.Context) error {
	kind, input := noInput, io.Reader(nil)
	if s.Run != nil {
		kind, input = openInput(s.Files.Stdin)
	}
	if err := s.dialAll(ctx, kind); err != nil {
		return err
	}
	if kind == fileInput {
		s.vital = s.first
		go s.first.sendInput(input)
	}
	if _, err := s.ask(s.links, order{}); err != nil {
		return err
	}
	job, err := s.openJob()
	if err != nil {
		return err
	}
	for i, l := range s.links {
		l.send(order{Join: &job, Spare: s.Run != nil && i >= int(s.Run.MaxNodes)})
	}
	if kind > fileInput {
		go s.first.sendInput(input)
	}
	return nil
}

// openJob has the first host open the cluster, which may thus be in that host's launcher.
func (s *starter) openJob() (uint32, error) {
	opened, err := s.askFirst(order{Open: true})
	if err != nil {
		return 0, err
	}
	if _, err := s.ask(s.links[1:], order{Use: opened.Others}); err != nil || s.Work != nil {
		return 0, err
	}
	created, err := s.askFirst(order{Create: true})
	if err != nil {
		return 0, err
	}
	return created.Job, nil
}

func (s *starter) dialAll(ctx context.Context, input inputKind) error {
	dialer, err := newDialer(s.Reach, s.Version, len(s.Hosts))
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	firstRank := 0
	for i, h := range s.Hosts {
		own := setup{Launcher: s.launcher(i, firstRank), Host: h.Name, Target: s.Target, Dir: dir, Input: input}
		own.Target.Host = h.IP
		s.Reach.prepare(&own)
		// Over ssh, another starter may add hosts to a job that has room or spares.
		own.OwnsJob = s.Run != nil && (own.Run.Rank != nil || own.Step != nil && int(s.Run.MaxNodes) <= len(s.Hosts))
		ctx, hangUp := context.WithCancel(ctx)
		l := &link{
			host: h, dialer: dialer, console: s.Console, events: s.events, hangUp: hangUp,
			orders: make(chan order, 16), tookInput: make(chan struct{}, 1), closed: make(chan struct{}),
		}
		go l.run(ctx, own)
		s.links, input, firstRank = append(s.links, l), noInput, firstRank+h.Slots
	}
	s.first = s.links[0]
	return nil
}

// launcher returns what a host runs. If the job has just these hosts, their ranks follow their order.
func (s *starter) launcher(index, firstRank int) Launcher {
	h := s.Hosts[index]
	if s.Work != nil {
		spec := *s.Work
		spec.Slots = cmp.Or(h.Slots, spec.Slots)
		return Launcher{Work: &spec}
	}
	spec := *s.Run
	spec.Procs, spec.IP = uint32(h.Slots), h.IP
	if spec.MinNodes == spec.MaxNodes && int(spec.MinNodes) == len(s.Hosts) {
		spec.Rank = new(uint32(index))
		if spec.MPIExec != nil {
			spec.MPIExec = new(*spec.MPIExec)
			spec.MPIExec.FirstRank = &firstRank
		}
	}
	return Launcher{Run: &spec}
}

// askFirst asks one host after another, until one has answered.
func (s *starter) askFirst(o order) (a *answer, err error) {
	for a == nil && err == nil {
		a, err = s.ask(s.links[:1], o)
	}
	return a, err
}

// ask gives hosts an order, and returns the last of their answers. It goes on without
// a host only if the job needs no more than are left.
func (s *starter) ask(links []*link, o order) (last *answer, _ error) {
	waiting := slices.Clone(links)
	for _, l := range waiting {
		l.send(o)
	}
	limit := workerStart
	if s.Run != nil {
		limit = s.Run.JoinTimeout
	}
	slow, late := time.After(slowStart), time.After(limit)
	for len(waiting) > 0 {
		select {
		case e := <-s.events:
			if waiting = without(waiting, e.link); e.answer != nil {
				last = e.answer
				continue
			}
			s.links = without(s.links, e.link)
			err := fmt.Errorf("cannot start the job on %s: %w", e.host.Name, e.err)
			if len(s.links) < s.needed() || e.link == s.vital || (o.Open || o.Create) && !errors.As(err, new(lostError)) {
				return nil, err
			}
			s.Notef("%v; going on without it", err)
		case <-slow:
			s.Notef("waiting for %s", names(waiting))
		case <-late:
			return nil, fmt.Errorf("cannot start the job on %s: no answer within the join timeout of %v", names(waiting), limit)
		case sig := <-s.signals:
			if asksToStop(sig) {
				return nil, errors.New("stopped before the job was started")
			}
		}
	}
	return last, nil
}

func (s *starter) sendAll(o order) {
	for _, l := range s.links {
		l.send(o)
	}
}

// hangUpAll leaves no remote shell behind. It does not wait for a reader of the output that is stuck.
func (s *starter) hangUpAll() {
	for _, l := range s.links {
		l.hangUp()
	}
	for late := time.After(hangUpTime + 2*time.Second); len(s.links) > 0; {
		select {
		case e := <-s.events:
			if e.answer == nil {
				s.links = without(s.links, e.link)
			}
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
