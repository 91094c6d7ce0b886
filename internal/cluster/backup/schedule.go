package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/state"
)

const (
	retryGap = time.Minute
	// timeLayout begins a backup's name, so that the newest sorts last.
	timeLayout = "20060102T150405.000Z"
)

// A Source is the server whose state is saved.
type Source interface {
	ClusterID() string
	Machine() *fsm.Machine
	// Sync returns once the machine holds every acknowledged write.
	Sync(context.Context) error
	// CheckRoom refuses bytes that the server's own disk cannot spare.
	CheckRoom(bytes int64) error
}

// Config says where a server keeps its backups, how often it takes one, and how many it keeps.
type Config struct {
	Dir   string
	Every time.Duration
	Keep  int

	Server, DataDir string
	Metrics         prometheus.Registerer
	Log             *slog.Logger
}

// A Schedule takes one server's backups.
type Schedule struct {
	Config
	source Source

	due         atomic.Pointer[time.Time] // only a good backup moves it
	lastSuccess prometheus.Gauge
	failures    prometheus.Counter
}

// NewSchedule returns a schedule that is ready to [Schedule.Run].
func NewSchedule(cfg Config, source Source) *Schedule {
	s, metrics := &Schedule{Config: cfg, source: source}, promauto.With(cfg.Metrics)
	s.due.Store(new(time.Now()))
	s.lastSuccess = metrics.NewGauge(prometheus.GaugeOpts{
		Name: "nsd_backup_last_success_timestamp_seconds", Help: "When the newest scheduled backup was taken, or 0.",
	})
	s.failures = metrics.NewCounter(prometheus.CounterOpts{Name: "nsd_backup_failures_total", Help: "Scheduled backups that failed."})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nsd_backup_overdue_seconds", Help: "How long a scheduled backup has been due, or 0.",
	}, func() float64 { return max(0, time.Since(*s.due.Load()).Seconds()) })
	return s
}

// Run takes backups until ctx ends. The server must have a cluster. A restart takes
// no backup that is not due, which would push out an older one.
func (s *Schedule) Run(ctx context.Context) {
	if names, _, _ := s.list(); len(names) > 0 { // an attempt meets any error again
		if last, _ := time.Parse(timeLayout, names[len(names)-1][:len(timeLayout)]); last.Before(time.Now()) {
			s.succeeded(last)
		}
	}
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, time.Until(*s.due.Load()))):
		}
		pause = 0
		if err := s.take(ctx); err != nil && ctx.Err() == nil {
			pause = min(s.Every, retryGap)
			s.failures.Inc()
			s.Log.Error("cannot take a backup; the earlier ones are kept", "err", err, "retry_in", pause)
		}
	}
}

func (s *Schedule) succeeded(at time.Time) {
	s.lastSuccess.Set(float64(at.Unix()))
	s.due.Store(new(at.Add(s.Every)))
}

// suffix ends the names of this server's backups of this cluster. It deletes no others, so
// servers can share a folder, and a cluster founded by mistake cannot push out the lost one's.
func (s *Schedule) suffix() string { return fmt.Sprintf("-%s-%s.bak", s.Server, s.source.ClusterID()) }

// list returns its own backups, oldest first, and the parts of any that a crash has left.
func (s *Schedule) list() (whole, partial []string, _ error) {
	own := regexp.MustCompile(`^(\.)?\d{8}T\d{6}\.\d{3}Z` + regexp.QuoteMeta(s.suffix()) + `(\.\d+\.tmp)?$`)
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		switch match := own.FindStringSubmatch(entry.Name()); {
		case match == nil:
		case match[1] == "" && match[2] == "":
			whole = append(whole, entry.Name())
		case match[1] != "" && match[2] != "":
			partial = append(partial, entry.Name())
		}
	}
	return whole, partial, err
}

func (s *Schedule) take(ctx context.Context) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	older, partial, err := s.list()
	if err != nil {
		return err
	}
	s.remove(partial)
	if err := s.source.Sync(ctx); err != nil {
		return err
	}
	view := state.Of(s.source.Machine()).View()
	if sameDisk(s.Dir, s.DataDir) {
		if err := s.source.CheckRoom(view.Bytes()); err != nil {
			return fmt.Errorf("%s shares the data folder's disk, and %w", s.Dir, err)
		}
	}
	path := filepath.Join(s.Dir, time.Now().UTC().Format(timeLayout)+s.suffix())
	report, err := Write(path, func(w io.Writer) error { return view.Save(storage.UntilDone(ctx, w)) })
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk of %s is full; free some space, or lower --backup-keep and delete the oldest: %w", s.Dir, err)
	} else if err != nil {
		return err
	}
	s.remove(older[:max(0, len(older)+1-s.Keep)])
	s.succeeded(time.Now())
	s.Log.Info("took a backup", "file", path, "index", report.Index, "bytes", report.Bytes)
	if report.Unnoted != nil {
		s.Log.Warn("the backup is good, but restore no older one from its folder", "err", report.Unnoted)
	}
	return nil
}

func (s *Schedule) remove(names []string) {
	for _, name := range names {
		if err := os.Remove(filepath.Join(s.Dir, name)); err != nil {
			s.Log.Warn("cannot delete an old backup", "err", err)
		}
	}
}

func sameDisk(a, b string) bool {
	var statA, statB syscall.Stat_t
	return syscall.Stat(a, &statA) == nil && syscall.Stat(b, &statB) == nil && statA.Dev == statB.Dev
}
