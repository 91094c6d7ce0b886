package preload

import (
	"strings"
	"testing"
)

func TestTheInterpreterEndsWhereTheProgramBegins(t *testing.T) {
	for command, want := range map[string]string{
		"python":                         "python",
		"python train.py -I":             "python",
		"python - -I":                    "python",
		"python -- -I":                   "python",
		"python -u -Im train -S":         "python -u -I",
		"python -cpass -S":               "python",
		"python -W error -Xutf8 -E a.py": "python -W error -Xutf8 -E",
		"python -uX dev -Wmodule -m a":   "python -uX dev -Wmodule",
		"python -X":                      "python -X",

		"python --check-hash-based-pycs never -S a.py": "python --check-hash-based-pycs never -S",
	} {
		if got := strings.Join(interpreter(strings.Fields(command)), " "); got != want {
			t.Errorf("%s: got %q; want %q", command, got, want)
		}
	}
}
