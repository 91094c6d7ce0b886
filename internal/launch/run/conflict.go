package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch"
)

// refuseSweep keeps a mistyped name from moving away from a sweep's results.
func (j *job) refuseSweep(ctx context.Context) error {
	holder, err := j.client.JobByName(ctx, j.spec.Job)
	if err == nil && len(holder.Roles) == 0 {
		var q api.Queue
		if q, err = j.client.Queue(ctx, holder.Job); q.Pending+q.Running+q.Done+q.Dead > 0 || q.IdleWorkers > 0 {
			return fmt.Errorf("the name %q holds a sweep; use another name, or free this one with nsd job delete", j.spec.Job)
		}
	}
	if errors.Is(err, api.NotFound) {
		return nil
	}
	return err
}

// A command stands for what a node runs. It holds only digests, as a command line may hold a secret.
type command struct {
	Line string `json:"line"` // the programs, and what mpiexec gives each
	// Setting may differ between the nodes of one job, but makes the same line another command.
	Setting string `json:"setting"`
	Node    string `json:"node"` // the ID of the first that has had it
}

// inputSample is how much of a file on standard input, along with its size, tells it from another.
const inputSample = 1 << 20

func (s Spec) command(stdin *os.File) command {
	folder, _ := os.Getwd()
	setting := []any{folder}
	if s.JobID == nil { // a starter gives its hosts different slots and input
		if s.MaxNodes == 1 {
			setting = append(setting, s.Procs)
		}
		if info, err := stdin.Stat(); err == nil && info.Mode().IsRegular() {
			sample, _ := io.ReadAll(io.NewSectionReader(stdin, 0, inputSample))
			setting = append(setting, info.Size(), string(sample))
		}
	}
	return command{Line: digest(s.Framework, s.mpiExec().Programs), Setting: digest(setting...)}
}

func digest(values ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))
}

// compareCommand returns an error if the job's first node has another command. If even the line differs, it warns.
func (m *member) compareCommand(ctx context.Context) error {
	j, keys, own := m.job, m.job.keys(), m.command
	own.Node = j.self.id
	value, _ := json.Marshal(own) // plain data
	stored, err := launch.UntilAnswered(ctx, j.notef, func() (api.Meta, error) {
		if _, err := keys.Create(ctx, launch.CommandKey, value); !errors.Is(err, api.PreconditionFailed) {
			return api.Meta{Value: value}, err
		}
		return keys.Get(ctx, launch.CommandKey)
	})
	var first command
	switch {
	case err != nil || json.Unmarshal(stored.Value, &first) != nil: // a full quota must not keep a job from running
	case first.Line != own.Line:
		err = fmt.Errorf("this node's command differs from that of the first node of job %q, %q", j.spec.Job, first.Node)
		j.notef("%v", err)
		return err
	case first.Setting != own.Setting:
		return fmt.Errorf("this node's command has another folder, input or number of ranks than that of the first node of job %q, %q", j.spec.Job, first.Node)
	}
	return nil
}
