package work

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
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
	pairs = append(pairs, placeholders(string(payload))...)
	if err := checkScripts(w.Args, pairs); err != nil {
		return nil, err
	}
	replacer := strings.NewReplacer(pairs...)
	args := make([]string, len(w.Args))
	for i, arg := range w.Args {
		if args[i] = replacer.Replace(arg); strings.Contains(args[i], "\x00") {
			return nil, errors.New("the payload has a NUL byte, " + useStdin)
		}
	}
	return args, nil
}

// placeholders returns each form of {} followed by its value. They are those of GNU parallel.
func placeholders(payload string) []string {
	_, base := path.Split(payload)
	extension := path.Ext(base)
	return []string{
		placeholder, payload, "{.}", strings.TrimSuffix(payload, extension),
		"{/}", base, "{/.}", strings.TrimSuffix(base, extension), "{//}", dirname(payload),
	}
}

var parallelsOwn = regexp.MustCompile(`(?:^|[^$])(\{(?:#|%|1|\d+(?:\.|/|//|/\.)|=.*=)\})`)

// warnOfUnreplaced is for a command that was written for GNU parallel, and uses more of it than nsd has.
func (w *worker) warnOfUnreplaced() {
	if m := parallelsOwn.FindStringSubmatch(strings.Join(w.Args, "\n")); m != nil {
		w.Notef("warning: %s does not mean what it does in GNU parallel; use {}, a {column}, or $NSD_TASK or $NSD_SLOT in a script", m[1])
	}
}

// dirname is the shell's, which unlike [path.Dir] keeps the spelling.
func dirname(name string) string {
	folder, _ := path.Split(strings.TrimRight(name, "/"))
	if strings.HasPrefix(name, "/") {
		return cmp.Or(strings.TrimRight(folder, "/"), "/")
	}
	return cmp.Or(strings.TrimRight(folder, "/"), ".")
}
