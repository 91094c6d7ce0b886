package work

import (
	"strings"
	"testing"
)

func TestPartsOfAPath(t *testing.T) {
	for path, want := range map[string]string{
		"in/a.b/c.tar.gz": "in/a.b/c.tar|c.tar.gz|in/a.b|c.tar",
		"a.b/c":           "a.b/c|c|a.b|c",
		"c.png":           "c|c.png|.|c",
		"./x/../.rc":      "./x/../|.rc|./x/..|",
		"/c":              "/c|c|/|c",
		"a//b/":           "a//b/||a|",
		"/":               "/||/|",
		"{/}.x":           "{/}|}.x|{|}",
		"":                "||.|",
	} {
		if got := strings.NewReplacer(placeholders(path)...).Replace("{.}|{/}|{//}|{/.}"); got != want {
			t.Errorf("%q gave %q, want %q", path, got, want)
		}
	}
}
