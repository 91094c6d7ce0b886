package preload

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	moduleName = regexp.MustCompile(`^[\pL_][\pL\pN_]*(\.[\pL\pN_]+)*$`)
	pythonName = regexp.MustCompile(`^python[\d.]*t?$`)
)

// Check returns an error unless modules can be preloaded for the command args.
func Check(modules, args []string) error {
	for _, module := range modules {
		if !moduleName.MatchString(module) {
			return fmt.Errorf("--preload takes modules as import names them, such as torch,numpy; %.100q is not one", module)
		}
	}
	if !pythonName.MatchString(filepath.Base(args[0])) {
		return errors.New("--preload needs a command that starts with python, as in python train.py or python -m train")
	}
	return nil
}

// interpreter returns the start of a Python command: the program and its own options.
func interpreter(args []string) []string {
	own := []string{args[0]}
	for i := 1; i < len(args) && len(args[i]) > 1 && args[i][0] == '-' && args[i] != "--"; i++ {
		word, last := args[i], i
		switch at := strings.IndexAny(word, "cmWX"); {
		case word == "--check-hash-based-pycs":
			last++
		case at < 0:
		case word[at] == 'c' || word[at] == 'm':
			if at > 1 { // as in -um
				own = append(own, word[:at])
			}
			return own
		case at == len(word)-1: // the value is the next word
			last++
		}
		own, i = append(own, args[i:min(last+1, len(args))]...), last
	}
	return own
}
