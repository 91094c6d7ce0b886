package work

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/work/sweep"
)

// commandKey is where a job's metadata holds the command that makes its results.
const commandKey = "nsd/worker-command"

// A provenance keeps the results of two commands out of one job, and notes there how its results are made.
// A command counts from its first result, so one that only fails can be mended freely.
type provenance struct {
	meta    client.Meta // the job's
	notef   launch.Notef
	command string

	mu                  sync.Mutex
	outdated            uint64 // the version of a command whose results are gone
	recorded, hasFields bool
}

// check refuses a worker whose command did not make the job's results, or with isNew replaces that command.
func (p *provenance) check(ctx context.Context, hasResults, isNew bool) error {
	if isNew {
		_, err := p.meta.Put(ctx, commandKey, []byte(p.command))
		p.recorded = true
		return err
	}
	switch theirs, err := p.meta.Get(ctx, commandKey); {
	case errors.Is(err, api.NotFound):
	case err != nil:
		return err
	case !hasResults:
		p.outdated = theirs.Version
	case string(theirs.Value) != p.command:
		return p.refusal(theirs)
	default:
		p.recorded = true
	}
	return nil
}

func (p *provenance) refusal(theirs api.Meta) error {
	return fmt.Errorf("the job's results so far were made by another command; use another --job, or add --new-command to mix them\n"+
		"  so far: %s\n  this:   %s", theirs.Value, p.command)
}

// record comes before each result is reported. It fails if another command has got in first since the check.
func (p *provenance) record(ctx context.Context, fromResultFile bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.recorded {
		theirs, err := launch.UntilAnswered(ctx, p.notef, func() (api.Meta, error) { return p.putCommand(ctx) })
		if p.recorded = err == nil && string(theirs.Value) == p.command; err == nil && !p.recorded {
			return brokenCommand{p.refusal(theirs)}
		}
	}
	// A result is worth more than these notes. One that a full quota refuses is tried again with the next.
	if fromResultFile && !p.hasFields {
		_, err := launch.UntilAnswered(ctx, p.notef, func() (uint64, error) { return p.meta.Put(ctx, sweep.FieldsKey, nil) })
		p.hasFields = err == nil
	}
	return nil
}

// putCommand returns the command that the job has afterwards.
func (p *provenance) putCommand(ctx context.Context) (_ api.Meta, err error) {
	mine := []byte(p.command)
	if p.outdated == 0 {
		_, err = p.meta.Create(ctx, commandKey, mine)
	} else {
		_, err = p.meta.Swap(ctx, commandKey, mine, p.outdated)
	}
	if errors.Is(err, api.PreconditionFailed) {
		return p.meta.Get(ctx, commandKey)
	}
	return api.Meta{Value: mine}, err
}

var plainWord = regexp.MustCompile(`^[\w./:=,+@%{}-]+$`)

// showCommand returns text that is short enough to store, and differs for any two commands.
func showCommand(args []string) string {
	const most = 4 << 10
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; !plainWord.MatchString(arg) {
			words[i] = strconv.Quote(arg)
		}
	}
	text := strings.Join(words, " ")
	if len(text) > most {
		return fmt.Sprintf("%s... (SHA-256 %x)", strings.ToValidUTF8(text[:most], ""), sha256.Sum256([]byte(text)))
	}
	return text
}
