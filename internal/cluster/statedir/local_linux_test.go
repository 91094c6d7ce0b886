package statedir

import (
	"os"
	"testing"
)

func TestALocalDiskIsNotPaced(t *testing.T) {
	path, err := os.MkdirTemp("/dev/shm", "nsd-test-")
	if err != nil {
		t.Skip("it needs a file system that is known to be local:", err)
	}
	defer os.RemoveAll(path)
	f, err := Open(path, true, nil)
	if err != nil {
		t.Fatal(err)
	}
	o, err := f.Take()
	if err != nil {
		t.Fatal(err)
	}
	defer o.Close()
	if o.Pace(t.Context()); !o.due.IsZero() {
		t.Error("a commit was counted against the share")
	}
	if dirFS("/proc").isLocal() {
		t.Error("an unknown kind of file system is taken for local")
	}
}
