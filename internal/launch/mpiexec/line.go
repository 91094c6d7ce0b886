// Package mpiexec translates the command line and the environment of mpiexec, as Hydra and
// Open MPI have them, into the flags of nsd run. What it cannot translate, it refuses by name.
package mpiexec

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/launch/run"
	"github.com/nsd/nsd/internal/lines"
)

// These stand for options that ask for no job.
var (
	ErrWantsHelp    = errors.New("help")
	ErrWantsVersion = errors.New("version")
)

const (
	// endOfLine is among the words of a file. No argument can hold it.
	endOfLine    = "\x00"
	maxLineBytes = 128 << 10
	maxFileWords = 1 << 18
)

// A Line is mpiexec's command line, parsed.
type Line struct {
	run.MPIExec
	Notes []string // for the user

	job   settings          // those named like a flag of nsd run become that flag
	env   map[string]string // for all programs
	parts []*part

	environ map[string]string
	runFlag FlagFinder
	rest    []string // the words that have yet to be read
	file    []string // those of -configfile, which come after them
	source  string   // the option or the variable that is being applied
	weak    bool     // it is a variable, which gives way to an option
}

// A part is a program, with the options that are its own.
type part struct {
	mpi.Program
	own   settings
	hosts []string
}

// settings are what options have said. Options that mean the same share a name here.
type settings map[string]setting

type setting struct{ value, source string }

// A FlagFinder knows the flags of nsd run, by their names.
type FlagFinder func(name string) (takesValue, exists bool)

// Parse reads options, a program and its arguments, and the same again after
// each colon. Like other mpiexecs, it takes an option with one dash or two.
func Parse(words, environ []string, runFlag FlagFinder) (*Line, error) {
	l := &Line{job: settings{}, env: map[string]string{}, environ: map[string]string{}, runFlag: runFlag, rest: words}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		l.environ[name] = value
	}
	for more := true; more; {
		if err := l.readPart(); err != nil {
			return nil, err
		}
		more = l.skip(":") && l.peek() != endOfLine
		for l.skip(endOfLine) {
			more = len(l.rest) > 0
		}
	}
	for _, step := range []func() error{l.settleHosts, l.applyEnvironment, l.settleShell, l.settleBinding} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	l.settlePrograms()
	return l, nil
}

func (l *Line) peek() string {
	if len(l.rest) == 0 {
		return ""
	}
	return l.rest[0]
}

func (l *Line) take() (word string) {
	word, l.rest = l.rest[0], l.rest[1:]
	return word
}

func (l *Line) skip(word string) bool {
	found := l.peek() == word
	if found {
		l.take()
	}
	return found
}

// part returns the one that is being read.
func (l *Line) part() *part { return l.parts[len(l.parts)-1] }

func (l *Line) readPart() error {
	p := &part{Program: mpi.Program{Env: map[string]string{}}, own: settings{}}
	l.parts = append(l.parts, p)
	for !l.skip("--") {
		if len(l.rest) == 0 {
			l.rest, l.file = l.file, nil
		}
		if l.skip(endOfLine) { // a line may have only options
			continue
		} else if !strings.HasPrefix(l.peek(), "-") {
			break
		} else if err := l.readOption(); err != nil {
			return err
		}
	}
	for len(l.rest) > 0 && l.peek() != ":" && l.peek() != endOfLine {
		p.Args = append(p.Args, l.take())
	}
	switch {
	case len(p.Args) == 0:
		return errors.New("give a program to run")
	case l.file != nil:
		return fmt.Errorf("%s has the programs, and %.100q follows it", l.job["configfile"].source, p.Args[0])
	}
	return nil
}

func (l *Line) readOption() (err error) {
	word, value, hasValue := strings.Cut(l.take(), "=")
	name := strings.TrimPrefix(word[1:], "-")
	l.source = word
	o, known := l.lookUp(name, value, hasValue)
	switch {
	case !known:
		return fmt.Errorf("nsd lacks the option %.100s", word)
	case hasValue && !o.takesValue:
		return fmt.Errorf("%s takes no value", word)
	case !hasValue && o.takesValue:
		if value, err = l.takeValue(); err != nil {
			return err
		}
	}
	return o.apply(l, value)
}

func (l *Line) takeValue() (string, error) {
	if len(l.rest) == 0 || l.peek() == endOfLine {
		return "", fmt.Errorf("%s needs a value", l.source)
	}
	return l.take(), nil
}

// set records a setting. One that is given again must agree.
func (l *Line) set(in settings, name, value string) error {
	switch earlier, given := in[name]; {
	case !given:
		in[name] = setting{value, l.source}
	case earlier.value == value || l.weak:
	case earlier.source == l.source:
		return fmt.Errorf("%s is given twice, with %.100q and with %.100q; give it once", l.source, earlier.value, value)
	default:
		return fmt.Errorf("%s and %s disagree; give one of them", earlier.source, l.source)
	}
	return nil
}

// given reports whether any of these settings of the job was made.
func (l *Line) given(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return l.job[name].source != "" })
}

var comment = regexp.MustCompile(`(^|\s)#.*`)

// readConfigFile reads a program from each line. Words end at white space, with no quoting,
// and a backslash continues a line, as under Hydra.
func (l *Line) readConfigFile(path string) error {
	if l.given("configfile") {
		return fmt.Errorf("%s is given twice; give it once", l.source)
	}
	l.job["configfile"], l.file = setting{path, l.source}, []string{endOfLine}
	err := lines.Read(path, maxLineBytes, func(line string) error {
		text, continues := strings.CutSuffix(strings.TrimSpace(comment.ReplaceAllString(line, "")), `\`)
		if l.file = append(l.file, strings.Fields(text)...); !continues {
			l.file = append(l.file, endOfLine)
		}
		if len(l.file) > maxFileWords {
			return fmt.Errorf("there are more than %d words", maxFileWords)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", l.source, err)
	}
	return nil
}

// settlePrograms gives each program what is meant for all.
func (l *Line) settlePrograms() {
	for _, p := range l.parts {
		env := maps.Clone(l.env)
		maps.Copy(env, p.Env)
		l.addInstallation(env)
		p.Env, p.Path, p.Dir = env, p.own["path"].value, cmp.Or(p.own["wdir"], l.parts[0].own["wdir"]).value
		if passed := cmp.Or(p.own["envlist"].value, l.job["envlist"].value, allVariables); passed != allVariables {
			p.Inherits = strings.Split(passed, ",")
		}
		if len(l.parts) > 1 {
			p.Ranks = max(p.Ranks, 1)
		}
		l.Programs = append(l.Programs, p.Program)
	}
	if l.Label = run.Label(l.job["label"].value); l.Label != "" {
		l.job["prefix"] = setting{"true", l.job["label"].source}
	}
	l.ReportBindings = l.given("report-bindings")
}

// RunArgs returns the arguments of nsd run. It puts the user's flags after mpiexec's defaults, which they thus replace.
func (l *Line) RunArgs() []string {
	program := l.Programs[0].Args
	name := fmt.Sprintf("%.40s-%s", strings.Trim(fmt.Sprintf("%q", filepath.Base(program[0])), `"`), strings.ToLower(rand.Text()[:8]))
	args := []string{"--job=" + name, "--max-restarts=0"}
	for _, flag := range slices.Sorted(maps.Keys(l.job)) {
		if _, exists := l.runFlag(flag); exists {
			args = append(args, "--"+flag+"="+l.job[flag].value)
		}
	}
	return slices.Concat(args, []string{"--framework=mpi", "--"}, program)
}
