package work

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	shells = []string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish"}
	// shellWord matches text that a shell takes as it is, within quotes or without.
	shellWord = regexp.MustCompile(`^[\pL\pM\pN_./:=,+@%-]*$`)
)

// checkScripts refuses to put a value into the script of a shell that would split, expand or run it.
// pairs has each placeholder followed by its value. A script that is only a placeholder asks for that.
func checkScripts(args, pairs []string) error {
	for i, arg := range args {
		if !slices.Contains(shells, path.Base(arg)) {
			continue
		}
		script := scriptOf(args[i+1:])
		for pair := range slices.Chunk(pairs, 2) {
			if name, value := pair[0], pair[1]; script != name && strings.Contains(script, name) && !shellWord.MatchString(value) {
				return fmt.Errorf(`%[1]s is inside the script of %[2]s -c, which would not take %.80[3]q as text; `+
					`pass it as an argument, as in %[2]s -c 'echo "$0"' %[1]s`, name, arg, value)
			}
		}
	}
	return nil
}

// scriptOf returns the script among a shell's arguments, or "" if they have no -c.
func scriptOf(args []string) string {
	hasC := false
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--rcfile" || arg == "--init-file":
			i++
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			hasC = hasC || strings.Contains(arg, "c")
			i += strings.Count(strings.ToLower(arg), "o") // as in -euo pipefail
		case hasC:
			return arg
		default:
			return ""
		}
	}
	return ""
}
