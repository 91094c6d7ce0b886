package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// Each of these loads the script and prints what Tab offers at the end of $LINE.
var pressTab = map[string][]string{
	"bash": {"--norc", "-c", `eval "$(nsd completion bash)"
		COMP_LINE=$LINE COMP_POINT=${#LINE}
		[[ $(complete -p nsd) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" nsd
		printf '%s\n' "${COMPREPLY[@]}"`},
	"fish": {"--no-config", "-c", `nsd completion fish | source; complete -C "$LINE" | string replace -r '\t.*' ''`},
}

func TestCompletionInShells(t *testing.T) {
	path := "PATH=" + filepath.Dir(testcluster.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	for shell, args := range pressTab {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			for line, want := range map[string]string{
				"nsd ta":                       "tag",
				"nsd tag ":                     "assign get list name",
				"nsd --addr localhost:1 tag a": "assign",
				"nsd tag --addr a,b --json l":  "list",
				"nsd tag --token-file get ":    "assign get list name",
				"nsd tag assign --fr":          "--from",
				"nsd serve --tls":              "--tls-ca --tls-cert --tls-key",
				"nsd limits --stal":            "--stale",
				"nsd completion ":              "bash fish zsh",
				"nsd completion bash ":         "",
				"nsd tag --token-file ":        "",
				"nsd tag assign -- --":         "",
				"nsd _":                        "",
			} {
				cmd := exec.Command(shell, args...)
				cmd.Dir, cmd.Env = t.TempDir(), []string{path, "HOME=" + t.TempDir(), "LINE=" + line, "GORACE=atexit_sleep_ms=0"}
				out, err := cmd.CombinedOutput()
				if got := strings.Join(slices.Sorted(strings.FieldsSeq(string(out))), " "); got != want {
					t.Errorf("%q offers %q (%v); want %q", line, got, err, want)
				}
			}
		})
	}
}

func TestCompletionOfAFlagsChoices(t *testing.T) {
	model := kong.Must(&struct {
		Side string `enum:"left,right" default:"left"`
	}{}).Model.Node
	if got, want := candidates(model, []string{"--side"}, ""), []candidate{{word: "left"}, {word: "right"}}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
	if got, want := candidates(model, nil, "--side=r"), []candidate{{word: "--side=left"}, {word: "--side=right"}}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
