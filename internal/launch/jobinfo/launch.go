// Package jobinfo keeps in a job's metadata how it was launched and where its logs are, and reads both back.
package jobinfo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/lazy"
)

const (
	launchPrefix    = "nsd/launch/"
	maxCommandRunes = 2000
)

// A Launch is how some of a job's launchers were started. Those that were started alike share one.
type Launch struct {
	Command  string    `json:"command"`
	Folder   string    `json:"folder"`
	SlurmJob string    `json:"slurm_job,omitzero"`
	Requeues string    `json:"slurm_restart_count,omitzero"`
	Logs     string    `json:"logs,omitzero"` // the job's own folder in the --log-dir
	At       time.Time `json:"at,omitzero"`   // of the first
}

// Record notes that this process runs args for the job. It tries once: a job runs without its record.
func Record(ctx context.Context, keys client.Meta, args []string, logs string) {
	l := Launch{Command: commandLine(args), SlurmJob: os.Getenv("SLURM_JOB_ID"), Requeues: os.Getenv("SLURM_RESTART_COUNT"), Logs: logs}
	l.Folder, _ = os.Getwd()
	key := fmt.Sprintf("%s%.12x", launchPrefix, sha256.Sum256(fmt.Appendf(nil, "%#v", l)))
	l.At = time.Now().UTC()
	value, _ := json.Marshal(l) // plain data
	_, _ = keys.Create(ctx, key, value)
}

// Launches returns what was recorded, oldest first.
func Launches(ctx context.Context, keys client.Meta) (all []Launch, _ error) {
	for meta, err := range keys.List(ctx, launchPrefix) {
		if err != nil {
			return nil, err
		}
		if l := (Launch{}); json.Unmarshal(meta.Value, &l) == nil {
			all = append(all, l)
		}
	}
	slices.SortStableFunc(all, func(a, b Launch) int { return a.At.Compare(b.At) })
	return all, nil
}

const secretName = `(?i:token|secret|password|passwd|credentials?|(?:api|access|secret|private|wandb)[-_.]?key)`

var (
	secretFlag  = lazy.Regexp(`^-[\w.-]*` + secretName + `$`)
	secretValue = lazy.Regexp(`(` + secretName + `=|-` + secretName + `\s+)(?:"[^"]*"|'[^']*'|\S+)`)
	urlLogin    = lazy.Regexp(`://[^/@\s]+@`)
	plainWord   = lazy.Regexp(`^[\pL\pN_@%+=:,./{}*-]+$`)
)

// commandLine writes args as for a shell. It hides what is named like a secret, as the whole namespace can read it.
func commandLine(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		arg = urlLogin().ReplaceAllString(secretValue().ReplaceAllString(arg, "$1***"), "://***@")
		if i > 0 && secretFlag().MatchString(args[i-1]) {
			arg = "***"
		}
		if words[i] = arg; !plainWord().MatchString(arg) {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	line := []rune(strings.Join(words, " "))
	if len(line) > maxCommandRunes {
		return string(line[:maxCommandRunes]) + "..."
	}
	return string(line)
}
