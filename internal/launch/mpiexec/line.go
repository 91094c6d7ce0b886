// Package mpiexec translates the command line of mpiexec into that of nsd run.
package mpiexec

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/launch/run"
)

// These stand for options that ask for no job.
var (
	ErrWantsHelp    = errors.New("help")
	ErrWantsVersion = errors.New("version")
)

// aliases are options that stand for a flag of nsd run.
var aliases = map[string]string{
	"ppn": "procs-per-node", "host": "hosts", "f": "hostfile", "machinefile": "hostfile", "l": "prefix", "prepend-rank": "prefix",
}

// A Line is mpiexec's command line, parsed.
type Line struct {
	run.MPIExec
	flags []string        // of nsd run
	Given map[string]bool // their names
	env   map[string]string

	runFlag FlagFinder
	rest    []string // the words that have yet to be read
}

// A FlagFinder knows the flags of nsd run, by their names.
type FlagFinder func(name string) (takesValue, exists bool)

// Parse reads options, a program and its arguments, and the same again after
// each colon. Like other mpiexecs, it takes an option with one dash or two.
func Parse(words []string, runFlag FlagFinder) (*Line, error) {
	l := &Line{Given: map[string]bool{}, env: map[string]string{}, runFlag: runFlag, rest: words}
	for more := true; more; {
		p := mpi.Program{Env: map[string]string{}}
		for len(l.rest) > 0 && strings.HasPrefix(l.rest[0], "-") {
			word := l.take()
			if word == "--" {
				break
			}
			if err := l.option(word, &p); err != nil {
				return nil, err
			}
		}
		for len(l.rest) > 0 && l.rest[0] != ":" {
			p.Args = append(p.Args, l.take())
		}
		if len(p.Args) == 0 {
			return nil, errors.New("give a program to run")
		}
		l.Programs = append(l.Programs, p)
		if more = len(l.rest) > 0; more {
			l.take()
		}
	}
	for i := range l.Programs {
		p, env := &l.Programs[i], maps.Clone(l.env)
		maps.Copy(env, p.Env)
		p.Env, p.Dir = env, cmp.Or(p.Dir, l.Programs[0].Dir)
		if len(l.Programs) > 1 {
			p.Ranks = max(p.Ranks, 1)
		}
	}
	return l, nil
}

func (l *Line) take() (word string) {
	word, l.rest = l.rest[0], l.rest[1:]
	return word
}

func (l *Line) option(word string, p *mpi.Program) (err error) {
	name, attached, hasValue := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	value := func() string {
		switch {
		case hasValue:
			hasValue = false
			return attached
		case len(l.rest) == 0:
			err = fmt.Errorf("%s needs a value", word)
			return ""
		}
		return l.take()
	}
	switch name {
	case "h", "help":
		return ErrWantsHelp
	case "version":
		return ErrWantsVersion
	case "n", "np":
		text := value()
		n, bad := strconv.ParseUint(text, 10, 31)
		if p.Ranks = int(n); err == nil && (bad != nil || n == 0) {
			return fmt.Errorf("%s takes a number of ranks, 1 or more, and not %q", word, text)
		}
	case "wdir":
		p.Dir = value()
	case "genv", "env":
		variable, text, whole := strings.Cut(value(), "=")
		if !whole {
			text = value()
		}
		if variable == "" {
			return fmt.Errorf("%s takes NAME VALUE", word)
		}
		if name == "genv" {
			l.env[variable] = text
		} else {
			p.Env[variable] = text
		}
	default:
		flag := cmp.Or(aliases[name], name)
		takesValue, exists := l.runFlag(flag)
		if !exists || flag == "framework" {
			return fmt.Errorf("unknown option %s", word)
		}
		text := "--" + flag
		if hasValue || takesValue {
			text += "=" + value()
		}
		l.flags, l.Given[flag] = append(l.flags, text), true
		l.Label = l.Label || aliases[name] == "prefix"
	}
	return err
}

// RunArgs returns the arguments of nsd run. It puts the user's flags after mpiexec's defaults, which they thus replace.
func (l *Line) RunArgs() []string {
	program := l.Programs[0].Args
	name := fmt.Sprintf("%.40s-%s", strings.Trim(fmt.Sprintf("%q", filepath.Base(program[0])), `"`), strings.ToLower(rand.Text()[:8]))
	defaults := []string{"--job=" + name, "--max-restarts=0"}
	return slices.Concat(defaults, l.flags, []string{"--framework=mpi", "--"}, program)
}
