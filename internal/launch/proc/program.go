package proc

import (
	"bufio"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// FindProgram checks that a command can be started, before anyone counts on it.
func FindProgram(name string) error {
	path, err := exec.LookPath(name)
	if err == nil {
		err = checkInterpreter(path)
	}
	if err != nil {
		return startError(name, err)
	}
	return nil
}

func startError(name string, err error) error {
	for errors.Unwrap(err) != nil { // each layer repeats the name
		err = errors.Unwrap(err)
	}
	if errors.Is(err, syscall.ENOEXEC) {
		return fmt.Errorf("cannot start %.200q: %w; a script needs a first line such as #!/bin/sh", name, err)
	}
	return fmt.Errorf("cannot start %.200q: %w", name, err)
}

// explainMissing improves on the kernel, which does not say which file it could not use.
func explainMissing(cmd *exec.Cmd, err error) error {
	if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, os.ErrPermission) {
		return err
	}
	if _, missing := os.Stat(cmd.Dir); cmd.Dir != "" && missing != nil {
		return fmt.Errorf("its folder %q does not exist", cmd.Dir)
	}
	path := cmd.Path
	if !filepath.IsAbs(path) {
		path = filepath.Join(cmd.Dir, path)
	}
	if cause := checkInterpreter(path); cause != nil {
		return cause
	}
	return err
}

// checkInterpreter follows a program to what runs it: a script's interpreter, which
// may be a script too, or a binary's loader.
func checkInterpreter(path string) error {
	const maxDepth = 4 // as in Linux
	for range maxDepth {
		next, kind := interpreterOf(path)
		if !filepath.IsAbs(next) {
			return nil
		}
		switch _, err := exec.LookPath(next); {
		case err == nil:
			path = next
		case strings.HasSuffix(next, "\r"):
			return fmt.Errorf("its %s %q ends in a carriage return; save the script with LF line ends, not CRLF", kind, next)
		case errors.Is(err, os.ErrNotExist):
			return fmt.Errorf("its %s %q does not exist", kind, next)
		default:
			return fmt.Errorf("its %s %q is not executable", kind, next)
		}
	}
	return nil
}

func interpreterOf(path string) (interpreter, kind string) {
	file, err := os.Open(path)
	if err != nil {
		return "", ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	if rest, isScript := strings.CutPrefix(string(line), "#!"); isScript {
		for word := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' }) {
			return word, "#! interpreter"
		}
	}
	if binary, err := elf.NewFile(file); err == nil {
		for _, segment := range binary.Progs {
			if segment.Type == elf.PT_INTERP {
				name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
				return strings.TrimRight(string(name), "\x00"), "loader"
			}
		}
	}
	return "", ""
}

// FindProgramIn is FindProgram for a child that starts in dir.
func FindProgramIn(dir, name string) error {
	if _, err := os.Stat(cmp.Or(dir, ".") + "/."); err != nil {
		return fmt.Errorf("cannot work in the folder %.200q: %w", dir, errors.Unwrap(err))
	}
	if dir != "" && strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = dir + "/" + name
	}
	return FindProgram(name)
}

// Resolve returns the path that a process in dir means.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// SearchPath returns name as found in a list of folders, or else unchanged.
func SearchPath(name, dir, list string) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, folder := range filepath.SplitList(list) {
		if path, err := filepath.Abs(Resolve(dir, filepath.Join(folder, name))); err == nil && FindProgram(path) == nil {
			return path
		}
	}
	return name
}
