package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

func wantSnapshots(t *testing.T, s *Store, latest uint64) {
	t.Helper()
	folders, err := os.ReadDir(s.path(snapshotDir))
	list, listErr := s.Snapshots.List()
	if must(t, err, listErr); len(folders) != 1 || len(list) != 1 || list[0].Index != latest || list[0].ID != folders[0].Name() {
		t.Fatalf("got the folders %v and the list %v; want only the snapshot at %d", folders, list, latest)
	}
}

func TestOnlyALastingFailureOfASnapshotIsFatal(t *testing.T) {
	for errno, fatal := range map[syscall.Errno]bool{
		syscall.EMFILE: false, syscall.ENFILE: false, syscall.ENOMEM: false, syscall.ENOSPC: false, syscall.EDQUOT: false,
		syscall.EIO: true, syscall.EROFS: true,
	} {
		t.Run(errno.Error(), func(t *testing.T) {
			var fault, reported error
			s := openStore(t, t.TempDir(), Options{
				BeforeWrite: func(string) error { return fault },
				OnFailure:   func(err error) { reported = err },
			})
			must(t, beginSnapshot(t, s, 2, 1).Close())
			sink := beginSnapshot(t, s, 3, 1)
			fault = errno
			if _, err := sink.Write([]byte("more")); !errors.Is(err, errno) || (reported != nil) != fatal {
				t.Fatalf("the write got %v, and reported %v", err, reported)
			}
			must(t, sink.Cancel())
			wantSnapshots(t, s, 2)
			if reported = nil; s.Log.StoreLogs(ticks(1, 1, 1)) == nil || reported == nil {
				t.Error("a failed append was not reported")
			}
			fault = nil
			must(t, beginSnapshot(t, s, 4, 1).Close())
			wantSnapshots(t, s, 4)
		})
	}
}

func TestASnapshotLeavesSpaceForTheLog(t *testing.T) {
	s := openStore(t, t.TempDir(), Options{
		Space:     func() (int64, int64) { return 1 << 20, 1 << 40 },
		OnFailure: func(err error) { t.Error(err) },
	})
	must(t, beginSnapshot(t, s, 2, 1).Close())
	sink := beginSnapshot(t, s, 3, 1)
	if _, err := sink.Write(make([]byte, syncEvery)); !errors.Is(err, syscall.ENOSPC) || sink.Close() == nil {
		t.Errorf("the write got %v, or its snapshot was published", err)
	}
	wantSnapshots(t, s, 2)
}

// withoutDescriptors runs f while no file can be opened. Its test must not be parallel.
func withoutDescriptors(t *testing.T, f func()) {
	t.Helper()
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	f()
}

func TestEachStepOfASnapshotSurvivesALackOfDescriptors(t *testing.T) {
	s := openStore(t, t.TempDir(), Options{OnFailure: func(err error) { t.Error(err) }})
	received := beginSnapshot(t, s, 5, 1)
	must(t, received.Close())
	closing := beginSnapshot(t, s, 6, 1)
	withoutDescriptors(t, func() {
		_, trans := raft.NewInmemTransport("a")
		_, createErr := s.Snapshots.Create(raft.SnapshotVersionMax, 7, 1, raft.Configuration{}, 1, trans)
		_, _, openErr := s.Snapshots.Open(received.ID())
		for _, err := range []error{createErr, openErr, closing.Close()} {
			if !errors.Is(err, syscall.EMFILE) {
				t.Errorf("got %v", err)
			}
		}
		must(t, s.AlignLog()) // by now the state is restored, so this step cannot be tried again
	})
	wantLog(t, s, 5, 5)
	must(t, beginSnapshot(t, s, 8, 1).Close())
	wantSnapshots(t, s, 8)
}

func TestAMessageNamesTheRealCause(t *testing.T) {
	for errno, want := range map[syscall.Errno]string{
		syscall.ENOMEM: "ulimit -v", syscall.EMFILE: "ulimit -n", syscall.ENFILE: "fs.file-max", syscall.EFBIG: "ulimit -f",
		syscall.ENOSPC: "more free space", syscall.EDQUOT: "have it raised", syscall.EROFS: "mount",
		syscall.EACCES: "owner", syscall.EIO: "check the disk",
	} {
		for _, err := range []error{&fs.PathError{Op: "open", Path: dbFile, Err: errno}, fmt.Errorf("as bbolt puts it: %s", errno.Error())} {
			got := new(disk).explain("open it", err).Error()
			if !strings.Contains(got, want) || errno != syscall.EIO && strings.Contains(got, "check the disk") {
				t.Errorf("got %q; want %q", got, want)
			}
		}
	}
}
