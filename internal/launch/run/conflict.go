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
	"github.com/nsd/nsd/internal/launch/jobinfo"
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

// encodedCommand returns this node's command as the job's metadata holds it.
func (m *member) encodedCommand() []byte {
	own := m.command
	own.Node = m.job.self.id
	value, _ := json.Marshal(own) // plain data
	return value
}

// readCommand learns the job's command. If the job has none yet, it gets this node's.
func (m *member) readCommand(ctx context.Context) {
	stored, err := jobinfo.Agree(ctx, m.job.notef, m.job.keys(), launch.CommandKey, m.encodedCommand())
	if err == nil { // a full quota must not keep a job from running
		_ = json.Unmarshal(stored.Value, &m.jobCommand)
	}
}

// claimCommand makes the command of a generation's node 0 the job's. The node that came first may be a spare, or have been replaced.
func (m *member) claimCommand(ctx context.Context, ranked api.Member) {
	if *ranked.Rank == 0 && (ranked.Generation > 1 || m.commandDiffers() != nil) {
		_, _ = launch.UntilAnswered(ctx, m.job.notef, func() (uint64, error) { return m.job.keys().Put(ctx, launch.CommandKey, m.encodedCommand()) })
	}
}

// commandDiffers returns an error if the job's command, as last read, is not this node's.
func (m *member) commandDiffers() error {
	switch first := m.jobCommand; {
	case first == command{}:
	case first.Line != m.command.Line:
		return fmt.Errorf("this node's command differs from that of the first node of job %q, %q", m.job.spec.Job, first.Node)
	case first.Setting != m.command.Setting:
		return fmt.Errorf("this node's command has another folder, input or number of ranks than that of the first node of job %q, %q", m.job.spec.Job, first.Node)
	}
	return nil
}

// judgeUnused is for a node that had no part in its job's success. It returns nil if others have done what it was to do.
func (l *launcher) judgeUnused(ctx context.Context) error {
	l.member.readCommand(ctx)
	switch err := l.member.commandDiffers(); {
	case err != nil && l.current == nil:
		return fmt.Errorf("%w, and has never run", err)
	case err != nil:
		return fmt.Errorf("%w, and has not run to its end", err)
	case l.spec.MaxNodes == 1 && l.spec.JobID == nil && l.input.IsUnreadPipe(): // which cannot be compared
		return fmt.Errorf("another node has run job %q, so nothing has read this one's standard input", l.spec.Job)
	}
	return nil
}
