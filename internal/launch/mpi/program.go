package mpi

import (
	"os"
	"regexp"
	"slices"

	"github.com/nsd/nsd/internal/launch/proc"
)

// A Program is a command, and how many consecutive ranks of a world run it.
type Program struct {
	Ranks int // 0, for an only program, is as many as the nodes have slots
	Args  []string
	Dir   string
	Env   map[string]string
	Path  string // folders in which to look for it first
	// Inherits, unless it is nil, names the launcher's variables that it gets.
	Inherits []string
}

// machineVariable matches those that a login on the node would have, or that keep a rank off others' GPUs.
var machineVariable = regexp.MustCompile(`^(PATH|HOME|USER|LOGNAME|SHELL|PWD|TMPDIR|\w+_VISIBLE_DEVICES)$`)

// Gets reports whether the program inherits one of the launcher's variables.
func (p Program) Gets(name string) bool {
	return p.Inherits == nil || slices.Contains(p.Inherits, name) || machineVariable.MatchString(name)
}

// Getenv returns the value that its ranks get for a variable.
func (p Program) Getenv(name string) string {
	if value, set := p.Env[name]; set || !p.Gets(name) {
		return value
	}
	return os.Getenv(name)
}

// Command finds the program in the PATH that its ranks get, as Hydra does.
func (p Program) Command() []string {
	name := proc.SearchPath(proc.SearchPath(p.Args[0], p.Dir, p.Path), p.Dir, p.Env["PATH"])
	return slices.Concat([]string{name}, p.Args[1:])
}

// FindPrograms returns an error if this host cannot start count ranks, from the number first on.
func FindPrograms(programs []Program, first, count int) error {
	for _, p := range programs[programOf(programs, first) : programOf(programs, first+count-1)+1] {
		if err := proc.FindProgramIn(p.Dir, p.Command()[0]); err != nil {
			return err
		}
	}
	return nil
}

// CountRanks returns how many the programs ask for in all.
func CountRanks(programs []Program) (total int) {
	for _, p := range programs {
		total += p.Ranks
	}
	return total
}

// programOf returns the index of the program that a rank runs.
func programOf(programs []Program, rank int) int {
	for i, p := range programs {
		if rank -= p.Ranks; rank < 0 {
			return i
		}
	}
	return len(programs) - 1 // which may have no number of ranks
}
