package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/nsd/nsd/internal/cluster/restore"
	"github.com/nsd/nsd/internal/state"
)

// skipFlags has no default for --skip: only the operator knows how many IDs may
// have been handed out since the state was saved.
type skipFlags struct {
	Skip      uint64  `required:"" placeholder:"N" help:"Move every counter forward by N: more than can have been handed out since."`
	SkipTypes *uint64 `placeholder:"N" help:"Use this in place of --skip for datatype IDs, of which there are 254 by default."`
	Restored  string  `placeholder:"FILE" help:"The file that sums a cluster's skips, so that a second restore skips past the first. Default for restore: nsd-restored.json beside the backup."`
}

// plan writes to --restored if that is given, and still reads the other record.
func (f skipFlags) plan(otherRecord string) restore.Plan {
	plan := restore.Plan{IDs: f.Skip, Types: f.Skip}
	if f.SkipTypes != nil {
		plan.Types = *f.SkipTypes
	}
	plan.Records = slices.DeleteFunc([]string{f.Restored, otherRecord}, func(path string) bool { return path == "" })
	return plan
}

func noteNextSteps(done, dataDir string, plan restore.Plan, s *state.State) {
	notef("%s. Cells go on at %d and jobs at %d. The nodes of each cell and the vpids of each job skip as far.", done, s.Cells.Next(), s.Default().NextJob())
	for n := range s.Namespaces("") {
		notef("In %s, tags go on at %d, types at %d and versions of keys at %d.", n.Name, n.Tags.Next(), n.Types.Next(), n.Meta.NextVersion())
		if n.OwnIDsLeft()["type"] == 0 {
			notef("That leaves no datatype IDs there. Raise max_type with nsd limits set.")
		}
	}
	if len(plan.Records) > 0 {
		notef("Keep %s with the backups: by it, a later restore skips past this one.", plan.Records[0])
	}
	for range s.Tokens.List("") {
		notef("The stored tokens are suspended, as some may have been revoked since. Check nsd token list, and run nsd token resume.")
		break
	}
	notef("Start this server with its usual flags (nsd serve --data-dir %s ...), and the others on empty data folders.", dataDir)
}

type restoreCmd struct {
	File    string `arg:"" help:"A file from nsd backup."`
	DataDir string `required:"" placeholder:"DIR" help:"The data folder to make. It must be empty or missing."`
	skipFlags
}

func (restoreCmd) Help() string {
	return `Stop every server of the old cluster first.

Example:

	nsd restore nsd.bak --data-dir /var/lib/nsd --skip 1000000 --skip-types 10`
}

func (c *restoreCmd) Run() error {
	f, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer f.Close()
	plan := c.plan(restore.RecordBeside(c.File))
	if len(plan.Records) == 0 {
		return fmt.Errorf("%s is in no folder, so a later restore could not learn of this one; add --restored FILE", c.File)
	}
	restored, err := restore.Backup(f, c.DataDir, plan)
	if err != nil {
		return fmt.Errorf("restore %s: %w", c.File, err)
	}
	noteNextSteps("Restored", c.DataDir, plan, restored)
	return nil
}

type recoverCmd struct {
	DataDir string `required:"" placeholder:"DIR" help:"The data folder of the surviving server, which must be stopped."`
	Before  uint64 `placeholder:"INDEX" help:"Leave out this log entry and all later ones. --skip must cover the IDs that they handed out."`
	skipFlags
}

func (recoverCmd) Help() string {
	return `This is for a quorum that is lost for good. The survivor may lack the latest writes.
With --before, it is also the way past a log entry that stops every server.

Example:

	nsd recover --data-dir /var/lib/nsd --skip 1000000 --skip-types 10 --restored /var/backups/nsd-restored.json`
}

func (c *recoverCmd) Run() error {
	plan := c.plan("")
	recovered, err := restore.Folder(c.DataDir, c.Before, plan)
	if err != nil {
		return err
	}
	if c.Restored == "" {
		notef("No --restored file was given, so run nsd backup as soon as the cluster is up: that notes this skip beside the older backups.")
	}
	if c.Before != 0 {
		notef("The writes from log entry %d on are lost. Only --skip keeps the IDs that they handed out from being given again.", c.Before)
	}
	noteNextSteps("Recovered", c.DataDir, plan, recovered)
	return nil
}
