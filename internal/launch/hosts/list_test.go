package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/lines"
)

func show(all []Host, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, h := range all {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s/%d/%s", h.Name, h.Slots, h.IP), "/"))
	}
	return strings.Join(words, " ")
}

func read(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return show(ReadFile(path))
}

func TestHostFiles(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb\n":                                "a/1 b/1",
		"a:4\nb slots=2":                        "a/4 b/2",
		"\ufeffa:4\r\n\r\nb:2\r\n":              "a/4 b/2",
		"\xff\xfea\x00:\x004\x00\r\x00\n\x00":   "a/4",
		"# rack 1\n  a:4 # new\n \t\n#b\nc#d":   "a/4 c/1",
		"a\tslots = 4\u00a0max_slots=8":         "a/4",
		"gpu[08-10,7]:2\nn[9-10,011] slots=3":   "gpu08/2 gpu09/2 gpu10/2 gpu7/2 n9/3 n10/3 n011/3",
		"me@r[1-2]n[1,3]-ib\n10.0.0.[4-5]":      "me@r1n1-ib/1 me@r1n3-ib/1 me@r2n1-ib/1 me@r2n3-ib/1 10.0.0.4/1 10.0.0.5/1",
		"a max-slots=8":                         "a/8",
		"a\na\nb\na:2\n":                        "a/4 b/1",
		"me@a.example:2\nb user=you":            "me@a.example/2 you@b/1",
		"a:2 ifhn=10.0.0.1":                     "a/2/10.0.0.1",
		"fd00::4\n[fd00::5]:4\nme@[::1]\n::2\n": "fd00::4/1 fd00::5/4 me@::1/1 ::2/1",
	} {
		if got := read(t, text); got != want {
			t.Errorf("%q: got %q; want %q", text, got, want)
		}
	}
}

func TestMistakesInHostFiles(t *testing.T) {
	var many strings.Builder
	for i := range maxHosts + 1 {
		fmt.Fprintln(&many, i)
	}
	for text, want := range map[string]string{
		"# none\n":                              "names no host",
		"a\n\nb c\n":                            `line 3: "c" follows the host "b"`,
		"a,b":                                   "not a host name",
		"a binding=rr":                          `"binding=rr" follows`,
		"a:":                                    "not a number of slots",
		"a:0":                                   "not a number of slots",
		"a slots=-1":                            "not a number of slots",
		"a:65536":                               "not a number of slots",
		"a:65535\na":                            "more than 65535 slots",
		"a:2 slots=3":                           "given twice",
		"a:2:3":                                 "not a host name",
		":4":                                    "not a host name",
		"node[1-4":                              "not a host name",
		"node[a-d]":                             "not a host name",
		"node[4-1]":                             "not a range of hosts",
		"node[1,]":                              "not a range of hosts",
		"node[]":                                "not a range of hosts",
		"n[0-4294967295]":                       "more than 4096 hosts",
		"n[1-99][1-99]":                         "more than 4096 hosts",
		strings.Repeat("#\n", lines.MaxLines+1): "the limit is",
		"a ifhn=eth0":                           "give the host's IP address",
		"a ifhn=10.0.0.1\na":                    "another ifhn",
		"-v":                                    "not a host name",
		"[-v]":                                  "not a host name",
		"me@-v":                                 "not a host name",
		"a user=-v":                             "not a host name",
		"a;b":                                   "not a host name",
		"$HOST":                                 "not a host name",
		strings.Repeat("a", 5000):               "longer than the limit",
		many.String():                           "more than 4096 hosts",
	} {
		if got := read(t, text); !strings.Contains(got, want) {
			t.Errorf("%.40q: got %.200q; want %q", text, got, want)
		}
	}
}

func TestDeal(t *testing.T) {
	for _, c := range []struct {
		hosts string
		ranks int
		want  string
	}{
		{"a,b,c", 2, "a/1 b/1"},
		{"a, b,", 5, "a/3 b/2"},
		{"a[1,3-4]:2,b", 7, "a1/2 a3/2 a4/2 b/1"},
		{"a:4,b:4", 3, "a/3"},
		{"a:4,b:2", 6, "a/4 b/2"},
		{"a:4,b:2", 11, "a/8 b/3"},
		{"a,b", 1 << 30, "a node runs at most 65535 ranks"},
	} {
		all, err := Parse(c.hosts)
		if err != nil {
			t.Fatal(err)
		}
		if got := show(Deal(all, c.ranks)); got != c.want {
			t.Errorf("%d ranks on %s: got %q; want %q", c.ranks, c.hosts, got, c.want)
		}
	}
}
