// Package restore turns old state, from a backup or a stopped server's folder, into
// the start of a new cluster that repeats nothing which the old one handed out.
package restore

import (
	"fmt"
	"io"

	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/state"
)

// A Plan says how far to move the counters.
type Plan struct {
	IDs, Types uint64
	// Records are files with the skips of earlier restores, which come on top. The
	// first is given this one too.
	Records []string
}

// Backup prepares an empty data folder, and returns the state that it then holds.
func Backup(backup io.Reader, dataDir string, plan Plan) (*state.State, error) {
	machine, err := Load(backup)
	if err != nil {
		return nil, err
	}
	err = storage.Restore(dataDir, machine, func() error { return plan.apply(machine) })
	return state.Of(machine).View(), err
}

// Folder is [Backup] from the folder itself, without the entry before and later ones, unless that is 0.
func Folder(dataDir string, before uint64, plan Plan) (*state.State, error) {
	machine := fsm.New()
	err := storage.Recover(dataDir, before, replayer{machine}, func() error { return plan.apply(machine) })
	return state.Of(machine).View(), err
}

// apply records the skip before there is a folder that could use it.
func (p Plan) apply(machine *fsm.Machine) error {
	old := state.Of(machine).View()
	own := skipsIn(old)
	sum := own
	for _, path := range p.Records {
		r, err := readRecord(path)
		if err != nil {
			return err
		}
		sum = sum.atLeast(r.of(old.Origin))
	}
	sum = sum.plus(p)
	if len(p.Records) > 0 {
		if err := addToRecord(p.Records[0], old.Origin, sum); err != nil {
			return err
		}
	}
	machine.Skip(sum.IDs-own.IDs, sum.Types-own.Types)
	state.Of(machine).Update(func(s *state.State) state.Changes {
		s.MarkRestored(sum.Restores)
		return state.Changes{}
	})
	return nil
}

// Load reads all of a backup.
func Load(backup io.Reader) (*fsm.Machine, error) {
	machine := fsm.New()
	if err := machine.Restore(backup); err != nil {
		return nil, fmt.Errorf("the backup cannot be used: %w", err)
	}
	return machine, nil
}

// Read is [storage.Read] into a new machine.
func Read(dataDir string, before uint64) (*fsm.Machine, error) {
	machine := fsm.New()
	return machine, storage.Read(dataDir, before, replayer{machine})
}

type replayer struct{ *fsm.Machine }

func (r replayer) Replay(index, term uint64, entry []byte) error {
	_, _, err := r.Apply(index, term, entry)
	return err
}
