package nsd

import (
	"cmp"
	"fmt"
	"io"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/dump"
)

// Dump writes a dump, as GET /v1/dump/{kind} would, from the data folder of a
// stopped server. That may lack the last writes that the others acknowledged,
// and hold a last one that was never acknowledged.
func Dump(w io.Writer, dataDir, kind string) error { return DumpWith(w, dataDir, kind, DumpOptions{}) }

// DumpOptions says which state [DumpWith] writes.
type DumpOptions struct {
	// Namespace defaults to [api.DefaultNamespace].
	Namespace string
	// Before, if not 0, leaves out the log entry with that index and all later ones.
	Before uint64
}

// DumpWith is [Dump] of any namespace, or of an earlier state.
func DumpWith(w io.Writer, dataDir, kind string, opts DumpOptions) error {
	if err := dump.Check(kind); err != nil {
		return err
	}
	machine := fsm.New()
	if err := storage.Read(dataDir, opts.Before, replayer{machine}); err != nil {
		return err
	}
	view, err := state.Of(machine).ViewOf(cmp.Or(opts.Namespace, api.DefaultNamespace))
	if err != nil {
		return err
	}
	return dump.Write(w, view, kind)
}

type replayer struct{ *fsm.Machine }

func (r replayer) Replay(index, term uint64, entry []byte) error {
	_, _, err := r.Apply(index, term, entry)
	return err
}

// VerifyBackup reads all of a backup, and returns the log index that it holds.
func VerifyBackup(backup io.Reader) (index uint64, err error) {
	machine, err := loadBackup(backup)
	if err != nil {
		return 0, err
	}
	return machine.Index(), nil
}

func loadBackup(backup io.Reader) (*fsm.Machine, error) {
	machine := fsm.New()
	if err := machine.Restore(backup); err != nil {
		return nil, fmt.Errorf("the backup cannot be used: %w", err)
	}
	return machine, nil
}

// Skip says how far to move the counters of old state. It must be at least as
// many as were handed out since, or IDs will be handed out twice.
type Skip struct {
	IDs   uint64 // for every counter but that of datatypes
	Types uint64
}

// Restore prepares an empty data folder from a backup, or writes nothing. A server
// that starts there with neither Peers nor Join founds a new cluster, which
// others can then join.
func Restore(backup io.Reader, dataDir string, skip Skip) error {
	machine, err := loadBackup(backup)
	if err != nil {
		return err
	}
	machine.Skip(skip.IDs, skip.Types)
	return storage.Restore(dataDir, machine)
}

// Recover is [Restore] from the data folder itself, for the survivor of a cluster
// that has lost its quorum for good. The old files are kept in a folder within it.
func Recover(dataDir string, skip Skip) error { return RecoverBefore(dataDir, skip, 0) }

// RecoverBefore is [Recover] without the log entry with that index and all later
// ones, for an entry that no server can apply. Their writes are lost even if they
// were acknowledged, so skip must also cover the IDs that they handed out. An
// index of 0 leaves nothing out.
func RecoverBefore(dataDir string, skip Skip, index uint64) error {
	machine := fsm.New()
	return storage.Recover(dataDir, index, replayer{machine}, func() { machine.Skip(skip.IDs, skip.Types) })
}
