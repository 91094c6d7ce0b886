package work

import (
	"strings"
	"testing"
)

func TestOnlyPlainWordsGoIntoAScript(t *testing.T) {
	for command, refused := range map[string]bool{
		"sh|-c|echo {}":                           true,
		`/bin/bash|-lc|echo "{/.}"`:               true,
		"srun|bash|-euo|pipefail|-c|--|echo '{}'": true,
		"bash|--login|-c|-e|echo {lr}":            true,
		"sh|-c|{} {}":                             true,
		"sh|-c|{}":                                false,
		"sh|-c|{lr}":                              false,
		`sh|-c|echo "$0"|<{}>`:                    false,
		"sh|-e|train.sh|-c|x={}":                  false,
		"wc|-c|in/{}":                             false,
		"echo|sh":                                 false,
	} {
		check := func(value string) error {
			return checkScripts(strings.Split(command, "|"), append(placeholders(value), "{lr}", value))
		}
		for _, value := range []string{"a b", "a;b", "$(a)", "`a`", "*", "it's", `"`, `\`, "a\nb", "~", "#", "\xff"} {
			if err := check(value); (err != nil) != refused {
				t.Errorf("%s with %q: got %v", command, value, err)
			}
		}
		for _, value := range []string{"", "in/é_1.jpg", "--lr=1e-3", "0,5"} {
			if err := check(value); err != nil {
				t.Errorf("%s with %q: got %v", command, value, err)
			}
		}
	}
}
