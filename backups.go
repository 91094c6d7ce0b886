package nsd

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/internal/cluster/backup"
)

// backupStopTime is how long a server that stops waits for a backup to give up. Its disk may hang.
const backupStopTime = time.Second

func (c Config) checkBackups() error {
	backups, _ := filepath.Abs(c.BackupDir)
	data, _ := filepath.Abs(c.DataDir)
	within, _ := filepath.Rel(data, backups)
	switch {
	case c.BackupEvery < 0 || c.BackupKeep < 0:
		return errors.New("--backup-every and --backup-keep cannot be negative")
	case c.BackupDir == "" && (c.BackupEvery != 0 || c.BackupKeep != 0):
		return errors.New("--backup-every and --backup-keep need --backup-dir")
	case c.BackupDir != "" && filepath.IsLocal(within):
		return errors.New("--backup-dir is within --data-dir, so the backups would be lost with it; give another folder")
	}
	return nil
}

// startBackups returns the function that ends them.
func (s *Server) startBackups(cfg Config, metrics prometheus.Registerer) (stop func()) {
	if cfg.BackupDir == "" {
		return func() {}
	}
	schedule := backup.NewSchedule(backup.Config{
		Dir: cfg.BackupDir, Every: cfg.BackupEvery, Keep: cfg.BackupKeep,
		Server: cfg.ID, DataDir: cfg.DataDir, Metrics: metrics, Log: cfg.Logger,
	}, s.replica)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if s.Ready(ctx) == nil {
			schedule.Run(ctx)
		}
	}()
	return func() {
		cancel()
		select {
		case <-done:
		case <-time.After(backupStopTime):
		}
	}
}
