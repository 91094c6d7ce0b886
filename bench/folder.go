//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/launch/private"
)

const (
	callDelay = 10 * time.Millisecond
	// A command is quick, so each sample is the median of several runs.
	commandRuns = 9
)

// folderCommands each follow a sweep that is done.
var folderCommands = []struct{ name, script string }{
	{"nsd queue status", `exec "$NSD" queue status --job "$JOB"`},
	{"nsd results", `exec "$NSD" results --job "$JOB"`},
	{"nsd submit of one task", `exec "$NSD" submit --job more x`},
}

// folderSuite sets a state folder beside a cluster.
func folderSuite(ctx context.Context, b *bench) error {
	return b.withCluster(ctx, b.contenders[0], func(c *cluster) error {
		cluster := "NSD_ADDR=" + strings.Join(addrs(c.nodes...), ",")
		dir := filepath.Dir(c.nodes[0].dir)
		if err := b.stoppedFolder(ctx, cluster, filepath.Join(dir, "stopped")); err != nil {
			return err
		}
		work := fmt.Sprintf("%s tasks of /bin/true, 16 at once", whole(b.folderTasks))
		onFolder, onCluster := key{work, fmt.Sprintf("a state folder with %v for each call", callDelay)}, key{work, "a cluster"}
		files := key{"files left by those tasks", "a state folder"}
		b.addTarget(onFolder, 1.5, onCluster)
		b.addTarget(files, 999)
		for round := 0; round < b.rounds && b.wants(onFolder, onCluster); round++ {
			job, folder := fmt.Sprint("slow-", round), filepath.Join(dir, fmt.Sprint("slow-", round))
			sweep := func(k key, where string) error {
				took, err := b.shell(ctx, sweepScript(b.folderTasks, taskRunners[0].script), where, "JOB="+job, "SLOTS=16")
				b.record(k, milliseconds, sample{Value: took.ms()})
				return err
			}
			err := cmp.Or(sweep(onCluster, cluster), withSlowServer(ctx, folder, func() error { return sweep(onFolder, "NSD_STATE_DIR="+folder) }))
			if err != nil {
				return err
			}
			b.record(files, events, sample{Value: countFiles(folder)})
		}
		return nil
	})
}

func (b *bench) stoppedFolder(ctx context.Context, cluster, dir string) error {
	tasks := max(b.folderTasks/10, 1)
	rowOf := func(command, where string) key {
		return key{fmt.Sprintf("%s, with %s tasks", command, whole(tasks)), where}
	}
	places := []struct{ name, variable string }{{"a stopped state folder", "NSD_STATE_DIR=" + dir}, {"a cluster", cluster}}
	var rows []key
	for _, c := range folderCommands {
		rows = append(rows, rowOf(c.name, places[0].name))
		b.addTarget(rowOf(c.name, places[0].name), 10, rowOf(c.name, places[1].name))
	}
	if !b.wants(rows...) {
		return nil
	}
	for _, p := range places {
		if _, err := b.shell(ctx, sweepScript(tasks, taskRunners[0].script), p.variable, "JOB=done", "SLOTS=16"); err != nil {
			return err
		}
	}
	for range b.rounds {
		for _, c := range folderCommands {
			for _, p := range places {
				var runs []float64
				for range commandRuns {
					took, err := b.shell(ctx, c.script, p.variable, "JOB=done")
					if err != nil {
						return fmt.Errorf("%s on %s: %w", c.name, p.name, err)
					}
					runs = append(runs, took.ms())
				}
				b.record(rowOf(c.name, p.name), milliseconds, sample{Value: median(runs)})
			}
		}
	}
	return nil
}

// withSlowServer runs the folder's server in this process, as a launcher would.
func withSlowServer(ctx context.Context, dir string, f func() error) error {
	t := private.Target{WrapFS: func(inner statedir.FS) statedir.FS { return slowFS{inner} }}
	t.StateDir = dir
	conn, err := t.Open(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(f(), conn.Close())
}

func countFiles(dir string) (count float64) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(string, fs.DirEntry, error) error { // which never fails
		count++
		return nil
	})
	return count
}

// slowFS delays each call. To read a file or a directory counts as three: open, read and close.
type slowFS struct{ statedir.FS }

// after returns inner once so many calls' delays have passed.
func after[T any](calls time.Duration, inner T) T {
	time.Sleep(calls * callDelay)
	return inner
}

func (s slowFS) ReadFile(name string) ([]byte, error)  { return after(3, s.FS).ReadFile(name) }
func (s slowFS) ReadDir(name string) ([]string, error) { return after(3, s.FS).ReadDir(name) }
func (s slowFS) Mkdir(name string) error               { return after(1, s.FS).Mkdir(name) }
func (s slowFS) Link(from, to string) error            { return after(1, s.FS).Link(from, to) }
func (s slowFS) Rename(from, to string) error          { return after(1, s.FS).Rename(from, to) }
func (s slowFS) Remove(name string) error              { return after(1, s.FS).Remove(name) }
func (s slowFS) Space() (int64, int64, error)          { return after(1, s.FS).Space() }

func (s slowFS) OpenFile(name string, flag int) (statedir.File, error) {
	file, err := after(1, s.FS).OpenFile(name, flag)
	return slowFile{file}, err
}

type slowFile struct{ statedir.File }

func (f slowFile) Write(p []byte) (int, error) { return after(1, f.File).Write(p) }
func (f slowFile) Sync() error                 { return after(1, f.File).Sync() }
func (f slowFile) Close() error                { return after(1, f.File).Close() }
