package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/internal/launch/run"
)

var errWantsHelp, errWantsVersion = errors.New("help"), errors.New("version")

// mpiexecAliases are options that stand for a flag of nsd run.
var mpiexecAliases = map[string]string{
	"ppn": "procs-per-node", "host": "hosts", "f": "hostfile", "machinefile": "hostfile", "l": "prefix", "prepend-rank": "prefix",
}

// An mpiexecLine is mpiexec's command line, parsed.
type mpiexecLine struct {
	run.MPIExec
	flags []string        // of nsd run
	given map[string]bool // their names
	env   map[string]string

	rest []string // the words that have yet to be read
}

// parseMPIExec reads options, a program and its arguments, and the same again after
// each colon. Like other mpiexecs, it takes an option with one dash or two.
func parseMPIExec(words []string, model *kong.Node) (*mpiexecLine, error) {
	l := &mpiexecLine{given: map[string]bool{}, env: map[string]string{}, rest: words}
	for more := true; more; {
		p := run.MPIProgram{Env: map[string]string{}}
		for len(l.rest) > 0 && strings.HasPrefix(l.rest[0], "-") {
			word := l.take()
			if word == "--" {
				break
			}
			if err := l.option(word, &p, model); err != nil {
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

func (l *mpiexecLine) take() (word string) {
	word, l.rest = l.rest[0], l.rest[1:]
	return word
}

func (l *mpiexecLine) option(word string, p *run.MPIProgram, model *kong.Node) (err error) {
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
		return errWantsHelp
	case "version":
		return errWantsVersion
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
		flag := flagNamed(model, "--"+cmp.Or(mpiexecAliases[name], name))
		if flag == nil || flag.Name == "framework" {
			return fmt.Errorf("unknown option %s", word)
		}
		text := "--" + flag.Name
		if hasValue || !flag.IsBool() {
			text += "=" + value()
		}
		l.flags, l.given[flag.Name] = append(l.flags, text), true
		l.Label = l.Label || mpiexecAliases[name] == "prefix"
	}
	return err
}

// ranks returns how many -n asks for in all, or 0.
func (l *mpiexecLine) ranks() (total int) {
	for _, p := range l.Programs {
		total += p.Ranks
	}
	return total
}
