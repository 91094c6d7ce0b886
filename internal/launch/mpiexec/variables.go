package mpiexec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// These are lists of the variables that a program inherits.
const (
	allVariables = "*"
	noVariables  = "," // which no variable is named
)

// setVariable takes NAME=VALUE, or NAME and the next word.
func (l *Line) setVariable(env map[string]string, word string) (err error) {
	name, value, whole := strings.Cut(word, "=")
	if name == "" {
		return fmt.Errorf("%s takes NAME VALUE", l.source)
	}
	if !whole {
		if value, err = l.takeValue(); err != nil {
			return err
		}
	}
	return l.define(env, name, value)
}

// define refuses to change what another option has set for the same programs.
func (l *Line) define(env map[string]string, name, value string) error {
	if earlier, given := env[name]; given && earlier != value {
		return fmt.Errorf("%s gives the variable %.100q a second value; give it once", l.source, name)
	}
	env[name] = value
	return nil
}

// export takes NAME=VALUE, or NAME or PREFIX* for what this process has. The first program's are the default of the others.
func (l *Line) export(word string) error {
	env := l.part().Env
	if len(l.parts) == 1 {
		env = l.env
	}
	if word == "" || strings.Contains(word, "=") {
		return l.setVariable(env, word)
	}
	prefix, isPattern := strings.CutSuffix(word, "*")
	var err error
	for name, value := range l.environ {
		if name == word || isPattern && strings.HasPrefix(name, prefix) {
			err = cmp.Or(err, l.define(env, name, value))
		}
	}
	if _, set := env[word]; !set && !isPattern {
		l.Notes = append(l.Notes, fmt.Sprintf("%s names the variable %.100q, which is not set", l.source, word))
	}
	return err
}

// parameter takes NAME VALUE. Open MPI reads its parameters from variables with a prefix.
func parameter(prefix string) action {
	return func(l *Line, name string) error {
		value, err := l.takeValue()
		if err != nil {
			return err
		}
		l.source += " " + name
		return cmp.Or(l.set(l.job, prefix+name, value), l.define(l.env, prefix+name, value))
	}
}

// setInterface does what Hydra does for the ranks.
func (l *Line) setInterface(name string) error {
	err := l.set(l.job, "iface", name)
	l.env["MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"] = l.job["iface"].value
	return err
}

// setInstallation is Open MPI's --prefix: programs and libraries are looked for there first.
func (l *Line) setInstallation(folder string) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	return l.set(l.job, "installation", folder)
}

// addInstallation puts its folders ahead of the paths that a program would get.
func (l *Line) addInstallation(env map[string]string) {
	if !l.given("installation") {
		return
	}
	for name, below := range map[string]string{"PATH": "bin", "LD_LIBRARY_PATH": "lib"} {
		rest, set := env[name]
		if !set {
			rest = l.environ[name]
		}
		env[name] = strings.TrimSuffix(filepath.Join(l.job["installation"].value, below)+":"+rest, ":")
	}
}
