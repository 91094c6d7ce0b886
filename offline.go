package nsd

import (
	"cmp"
	"io"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/restore"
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
	machine, err := restore.Read(dataDir, opts.Before)
	if err != nil {
		return err
	}
	view, err := state.Of(machine).ViewOf(cmp.Or(opts.Namespace, api.DefaultNamespace))
	if err != nil {
		return err
	}
	return dump.Write(w, view, kind)
}

// VerifyBackup reads all of a backup, and returns the log index that it holds.
func VerifyBackup(backup io.Reader) (index uint64, err error) {
	machine, err := restore.Load(backup)
	if err != nil {
		return 0, err
	}
	return machine.Index(), nil
}

// Skip says how far to move the counters of old state. It must be at least as
// many as were handed out since, or IDs will be handed out twice.
type Skip struct {
	IDs   uint64 // for every counter but that of datatypes
	Types uint64
	// Restored is a file that keeps the sum of a cluster's skips, so that a second
	// restore skips past the first. Keep it with the backups. Without one, IDs and
	// Types must include all skips that were made since the state was saved.
	Restored string
}

func (s Skip) plan() restore.Plan {
	plan := restore.Plan{IDs: s.IDs, Types: s.Types}
	if s.Restored != "" {
		plan.Records = []string{s.Restored}
	}
	return plan
}

// Restore prepares an empty data folder from a backup, or writes nothing. A server
// that starts there founds a new cluster once all others in its Peers or Join answer
// that they are empty, and those then join it. Stored tokens are suspended.
func Restore(backup io.Reader, dataDir string, skip Skip) error {
	_, err := restore.Backup(backup, dataDir, skip.plan())
	return err
}

// Recover is [Restore] from the data folder itself, for the survivor of a cluster
// that has lost its quorum for good. The old files are kept in a folder within it.
func Recover(dataDir string, skip Skip) error { return RecoverBefore(dataDir, skip, 0) }

// RecoverBefore is [Recover] without the log entry with that index and all later
// ones, for an entry that no server can apply. Their writes are lost even if they
// were acknowledged, so skip must also cover the IDs that they handed out. An
// index of 0 leaves nothing out.
func RecoverBefore(dataDir string, skip Skip, index uint64) error {
	_, err := restore.Folder(dataDir, index, skip.plan())
	return err
}
