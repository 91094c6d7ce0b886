package storage

import (
	"strings"
	"testing"

	"github.com/nsd/nsd/fsm"
)

type replayer struct {
	*fsm.Machine
	panicsAt uint64
}

func (r replayer) Replay(index, term uint64, entry []byte) error {
	if index == r.panicsAt {
		panic("oops")
	}
	_, _, err := r.Apply(index, term, entry)
	return err
}

func TestAnEntryThatPanicsIsNamedAndCanBeLeftOut(t *testing.T) {
	s := openStore(t, t.TempDir(), Options{})
	must(t, s.Log.StoreLogs(ticks(1, 9, 1)), beginSnapshot(t, s, 3, 1).Close())
	for before, want := range map[uint64]string{
		0:  "log entry 7 met a bug in nsd: oops; keep the data folder and report this; --before 7 leaves out entries 7 to 9",
		8:  "--before 7 leaves out entries 7 to 9",
		3:  "only log entries 4 to 9",
		10: "only log entries 4 to 9",
	} {
		if err := s.replay(before, replayer{fsm.New(), 7}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("before %d: got %v; want %q", before, err, want)
		}
	}
	machine := fsm.New()
	if err := s.replay(7, replayer{machine, 7}); err != nil || machine.Index() != 6 {
		t.Errorf("before 7: got %v, or another index than 6", err)
	}
}
