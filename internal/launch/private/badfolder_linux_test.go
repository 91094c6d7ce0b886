package private

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/table/record"
)

func TestAPathThatIsNoStateFolder(t *testing.T) {
	f := newFixture(t)
	for _, line := range []string{"tag list", "results --job sweep", "job wait sweep", "status", "dump"} {
		f.nsd(line).fails(1, "there is no state folder at "+f.dir)
	}
	if !f.isMissing(f.dir) {
		t.Error("a command that reads has made the folder")
	}
	f.touch("config.json")
	f.nsd("tag assign t --state-dir .").fails(1, "is not a state folder, and holds other files")
	f.nsd("tag assign t --state-dir config.json").fails(1, "give a folder")
	f.nsd("tag assign t --state-dir", "").fails(2, "need a folder")
	f.nsd("tag assign t --state-dir s --addr 127.0.0.1:1").fails(2, "stands in for --addr")
	if names, _ := os.ReadDir(f.work); len(names) != 1 {
		t.Errorf("the working folder has %v", names)
	}
}

func TestADamagedFolder(t *testing.T) {
	t.Parallel()
	flip := func(path string) error {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		data[len(data)/2] ^= 1
		return os.WriteFile(path, data, 0o600)
	}
	newer := func(path string) error { return os.WriteFile(path, record.SealAs(record.Format+1, "future"), 0o600) }
	const first, last = 0, -1
	for name, test := range map[string]struct {
		pattern string
		which   int
		damage  func(string) error
		want    string
	}{
		"a record":           {"segments/*/0*", first, flip, "is damaged"},
		"the last record":    {"segments/*/0*", last, flip, "is damaged"},
		"a missing record":   {"segments/*/0*", 1, os.Remove, "is damaged"},
		"no last record":     {"segments/*/0*", last, os.Remove, "is damaged"},
		"the snapshot":       {"segments/*.snapshot", first, flip, "is damaged"},
		"a missing snapshot": {"segments/*.snapshot", first, os.Remove, "is damaged"},
		"a missing segment":  {"segments/*/base", first, func(base string) error { return os.RemoveAll(filepath.Dir(base)) }, "is damaged"},
		"the cluster file":   {"cluster", first, flip, "is damaged"},
		"no cluster file":    {"cluster", first, os.Remove, "is damaged"},
		"a newer release":    {"segments/*/0*", last, newer, "written by a newer release"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.must(write(f.target(), "t", true))
			f.must(write(f.target(), "u", false))
			paths, _ := filepath.Glob(filepath.Join(f.dir, test.pattern))
			f.must(test.damage(paths[(len(paths)+test.which)%len(paths)]))
			before := f.files()
			delete(before, filepath.Join(f.dir, "ended")) // a snapshot is read only by the owner, which then ends
			reader := f.nsd("tag list")
			f.nsd("tag assign v").fails(1, test.want)
			reader.fails(1, test.want)
			after := f.files()
			if maps.DeleteFunc(after, func(path, _ string) bool { return before[path] == "" }); !maps.Equal(after, before) {
				t.Error("a file of the damaged folder was changed or removed")
			}
		})
	}
}

func TestSmallFilesThatHaveGrownHuge(t *testing.T) {
	f := newFixture(t)
	f.must(write(f.target(), "t", false))
	grow := func(pattern string) {
		paths, _ := filepath.Glob(filepath.Join(f.dir, pattern))
		f.must(os.Truncate(paths[len(paths)-1], 1<<40)) // all of it is a hole
	}
	grow("ended")
	f.nsd("tag list").prints("2000\tt\n")
	grow("segments/*/base")
	f.nsd("tag list").fails(1, "base is damaged")
	grow("cluster")
	f.nsd("tag assign u").fails(1, "cluster is damaged")
}

func TestASlowCommitIsLogged(t *testing.T) {
	work := t.TempDir()
	f := &fixture{t, work, filepath.Join(work, "state")} // not in parallel, since it replaces os.Stderr
	stderr, err := os.Create(filepath.Join(f.work, "stderr"))
	f.must(err)
	defer func(usual *os.File) { os.Stderr = usual }(os.Stderr)
	os.Stderr = stderr
	var slow atomic.Bool
	conn, err := f.target().asking(func(call string) error {
		if call == "link" && slow.Load() {
			time.Sleep(time.Second)
		}
		return nil
	}).Open(t.Context())
	f.must(err)
	defer conn.Close()
	slow.Store(true)
	_, err = conn.Client.AssignTag(t.Context(), "t")
	slow.Store(false)
	f.must(err)
	if text, _ := os.ReadFile(stderr.Name()); !strings.Contains(string(text), "slow to sync") {
		t.Errorf("it printed %q", text)
	}
}

func TestACopyWithoutItsEmptyFolders(t *testing.T) {
	f := newFixture(t)
	f.nsd("tag assign t").exits(0)
	drafts, _ := filepath.Glob(filepath.Join(f.dir, "segments/*/drafts"))
	f.must(os.Remove(drafts[0]))
	f.nsd("tag assign u").fails(1, "drafts: no such file")
	f.nsd("tag list").prints("2000\tt\n")
}

// A faultyFS asks before each call that changes something.
type faultyFS struct {
	statedir.FS
	ask func(call string) error
}

func (f faultyFS) do(call string, effect func() error) error {
	if err := f.ask(call); err != nil {
		return &os.PathError{Op: call, Path: "file", Err: err}
	}
	return effect()
}

func (f faultyFS) Mkdir(name string) error {
	return f.do("mkdir", func() error { return f.FS.Mkdir(name) })
}

func (f faultyFS) Remove(name string) error {
	return f.do("remove", func() error { return f.FS.Remove(name) })
}

func (f faultyFS) Link(from, to string) error {
	return f.do("link", func() error { return f.FS.Link(from, to) })
}

func (f faultyFS) OpenFile(name string, flag int) (file statedir.File, err error) {
	err = f.do("open", func() error {
		file, err = f.FS.OpenFile(name, flag)
		return err
	})
	return faultyFile{file, f}, err
}

type faultyFile struct {
	statedir.File
	fs faultyFS
}

func (f faultyFile) Sync() error { return f.fs.do("sync", f.File.Sync) }

func (f faultyFile) Write(p []byte) (n int, err error) {
	err = f.fs.do("write", func() error {
		n, err = f.File.Write(p)
		return err
	})
	return n, err
}

func (t Target) asking(ask func(call string) error) Target {
	t.WrapFS = func(fs statedir.FS) statedir.FS { return faultyFS{fs, ask} }
	return t
}

func TestAFileSystemThatRefuses(t *testing.T) {
	t.Parallel()
	for want, fault := range map[string]struct {
		call string
		err  syscall.Errno
	}{
		"has no hard links":                 {"link", syscall.EPERM},
		"needs more free space":             {"write", syscall.ENOSPC},
		"disk quota is used up":             {"write", syscall.EDQUOT},
		"mount the file system for writing": {"any", syscall.EROFS},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			var broken atomic.Bool
			faulty := f.target().asking(func(call string) error {
				if (call == fault.call || fault.call == "any") && broken.Load() {
					return fault.err
				}
				return nil
			})
			refused := func(when string, err error) {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s, the error is %v", when, err)
				}
			}
			broken.Store(true)
			refused("on a new folder", write(faulty, "new", false))
			f.must(write(f.target(), "kept", false))
			refused("on a stopped folder", write(faulty, "stopped", false))

			conn, err := faulty.Command()
			f.must(err)
			defer conn.Close()
			if tag, err := conn.Client.Tag(t.Context(), "kept"); tag != 2000 {
				t.Errorf("a read gives %d and %v", tag, err)
			}
			broken.Store(false)
			_, err = conn.Client.AssignTag(t.Context(), "also kept")
			f.must(err)
			broken.Store(true)
			_, err = conn.Client.AssignTag(t.Context(), "running")
			refused("on a running folder", err)
			f.nsd("tag list").prints("2000\tkept\n2001\talso kept\n")
		})
	}
}

func TestALauncherWaitsOutAFullFileSystem(t *testing.T) {
	f := newFixture(t)
	var full atomic.Bool
	refusals := make(chan time.Time, 1000)
	conn := f.open(f.target().asking(func(call string) error {
		if call == "write" && full.Load() {
			refusals <- time.Now()
			return syscall.ENOSPC
		}
		return nil
	}))
	full.Store(true)
	assigned := make(chan error, 1)
	go func() {
		_, err := conn.Client.AssignTag(t.Context(), "t")
		assigned <- err
	}()
	<-refusals // a commit
	<-refusals // the server's end
	if first, second := <-refusals, <-refusals; second.Sub(first) < faultGap {
		t.Errorf("takeovers are tried every %v", second.Sub(first))
	}
	full.Store(false)
	f.must(<-assigned)
	f.nsd("tag list").prints("2000\tt\n")
}

func TestAFolderThatIsNotShared(t *testing.T) {
	f := newFixture(t)
	others := f.open(f.target()).Others
	f.open(others)
	others.StateDir = filepath.Join(f.work, "local")
	for _, state := range []string{"missing", "another's"} {
		if _, err := others.Open(t.Context()); err == nil || !strings.Contains(err.Error(), "is not shared") {
			t.Errorf("where the folder is %s, the error is %v", state, err)
		}
		if state == "missing" && !f.isMissing(others.StateDir) {
			t.Error("a node has made a folder of its own")
		}
		f.nsd("tag assign t --state-dir local").exits(0)
	}
}
