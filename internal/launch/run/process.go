package run

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsd/nsd/internal/launch/proc"
)

// A Process is one of the children of a node, in one generation.
type Process struct {
	Label    string  // "rank 3"
	Rank     *uint32 // nil for a helper, such as a scheduler
	Args     []string
	Env      variables              // on top of the launcher's own
	Dir      string                 // the launcher's by default
	Stdin    *os.File               // nil is /dev/null
	Inherits func(name string) bool // nil passes all of those on
	CPUs     []int                  // to which it is bound, if any
	Tag      string                 // if set, starts each line in place of Label, with the stream's name
	// ExtraFiles become descriptors 3 and up. The launcher closes its copies.
	ExtraFiles []*os.File
	// OnExit, if set, gets nil or an [*proc.ExitError], and returns the outcome that counts.
	OnExit func(error) error
}

// name is what the process's files are called.
func (p *Process) name() string {
	if p.Rank == nil {
		return p.Label
	}
	return fmt.Sprint(*p.Rank)
}

// title is what messages call the process.
func (p *Process) title() string {
	if p.Rank == nil {
		return p.Label
	}
	return fmt.Sprint("rank ", *p.Rank)
}

// labeled names the process in an error, unless its rank will.
func (p *Process) labeled(err error) error {
	if p.Rank == nil {
		return fmt.Errorf("%s: %w", p.Label, err)
	}
	return err
}

// command reads standard error for its tail, and standard output only if a flag asks.
func (g *Generation) command(p *Process, stderr *proc.Tail) proc.Command {
	c := proc.Command{
		Name: p.title(), Args: p.Args, Env: p.Env.list(), Dir: p.Dir, ExtraFiles: p.ExtraFiles, Inherits: p.Inherits, CPUs: p.CPUs,
		Stdout: proc.Output{Show: g.supervisor.Stdout}, Stderr: proc.Output{Show: g.supervisor.Stderr, Copies: []io.Writer{stderr}},
	}
	if p.Stdin != nil {
		c.Stdin = p.Stdin
	}
	if p.Tag != "" {
		c.Stdout.Prefix, c.Stderr.Prefix = p.Tag+"<stdout>: ", p.Tag+"<stderr>: "
	} else if g.Spec.Prefix {
		c.Stdout.Prefix = "[" + p.Label + "] "
		c.Stderr.Prefix = c.Stdout.Prefix
	}
	if g.logs != "" {
		c.Log = filepath.Join(g.logs, fmt.Sprint(g.Member.Generation), p.name())
	}
	if g.Spec.StallTimeout > 0 {
		c.Stdout.Copies, c.Stderr.Copies = append(c.Stdout.Copies, &g.progress), append(c.Stderr.Copies, &g.progress)
	}
	c.Stderr.Terminal = !g.Spec.Prefix && c.Log == "" && g.Spec.StallTimeout == 0
	return c
}

// variables are some of a child's environment.
type variables map[string]any

func (v variables) list() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		env = append(env, fmt.Sprintf("%s=%v", name, v[name]))
	}
	return env
}

// setDefault sets a variable unless the user has.
func (v variables) setDefault(name string, value any) {
	if _, set := os.LookupEnv(name); !set {
		v[name] = value
	}
}

const (
	errorFileVariable = "TORCHELASTIC_ERROR_FILE"
	maxErrorFileBytes = 1 << 20
)

// withException adds to err the exception that PyTorch's @record has saved at path, if any.
func withException(err error, path string) error {
	file, missing := os.Open(path)
	if missing != nil {
		return err
	}
	defer file.Close()
	var saved struct{ Message struct{ Message string } }
	if json.NewDecoder(io.LimitReader(file, maxErrorFileBytes)).Decode(&saved) != nil || saved.Message.Message == "" {
		return err
	}
	line, _, _ := strings.Cut(saved.Message.Message, "\n")
	return fmt.Errorf("%w (%.500s)", err, line)
}
