package work

import (
	"context"
	"errors"
	"strings"

	"github.com/nsd/nsd/internal/launch"
)

const (
	placeholder = "{}"
	useStdin    = "so it cannot replace " + placeholder + "; read it from standard input"
)

// argsFor returns a task's command. It replaces in one pass, so that no value is searched in turn.
func (w *worker) argsFor(ctx context.Context, payload []byte) ([]string, error) {
	pairs, err := launch.UntilAnswered(ctx, w.Notef, func() ([]string, error) { return w.columns.of(ctx, payload, w.Notef) })
	if err != nil {
		return nil, err
	}
	replacer := strings.NewReplacer(append(pairs, placeholder, string(payload))...)
	args := make([]string, len(w.Args))
	for i, arg := range w.Args {
		if args[i] = replacer.Replace(arg); strings.Contains(args[i], "\x00") {
			return nil, errors.New("the payload has a NUL byte, " + useStdin)
		}
	}
	return args, nil
}
