package setup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestServersAsUsersTypeThem(t *testing.T) {
	for addr, want := range map[string]string{
		"a.example": "a.example:7401", "A.Example.:9000": "a.example:9001", "gpu_01": "gpu_01:7401", "10.0.0.1": "10.0.0.1:7401",
		"fd00::1": "[fd00::1]:7401", "[fd00::1]": "[fd00::1]:7401", "[fd00::1]:80": "[fd00::1]:81",
	} {
		if s, err := parseServer("a", addr); err != nil || s.raftAddr() != want {
			t.Errorf("%s: got %s (%v), want %s", addr, s.raftAddr(), err, want)
		}
	}
	for _, addr := range []string{
		"https://a.example", "https://a.example:7400", "a example", "a..example", "-a", "*.example", "root@a", "é.example",
		"0.0.0.0", "::", ":7400", "10.0.0.256", "7400", "a:", "a:0", "a:65535", "a:http",
	} {
		if s, err := parseServer("a", addr); err == nil {
			t.Errorf("%s was taken for %+v", addr, s)
		}
	}
	for _, addrs := range []map[string]string{
		{"Admin": "h"}, {"../a": "h"}, {"a": "h", "A": "i"}, {"a": "h", "b": "H"}, {"a": "h:7401", "b": "h"},
	} {
		if _, err := AddServers(nil, addrs); err == nil {
			t.Errorf("%v was taken", addrs)
		}
	}
}

func TestAHostThatIsNotFoundIsNamedOnce(t *testing.T) {
	lookup := func(_ context.Context, host string) ([]string, error) {
		if host == "a.example" {
			return nil, nil
		}
		return nil, errors.New("no such host")
	}
	got := UnknownHosts(t.Context(), []Server{{Host: "a.example"}, {Host: "b.exmple"}, {Host: "b.exmple"}}, lookup)
	if !slices.Equal(got, []string{"b.exmple"}) {
		t.Errorf("got %q", got)
	}
}

func TestSecretsArePrivateAndTheCAsKeyStaysBehind(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster")
	if err := Create(dir, []Server{{"a", "a.example", 7400}, {"b", "b.example", 7400}}, nil); err != nil {
		t.Fatal(err)
	}
	caKey, _ := os.ReadFile(filepath.Join(dir, caKeyFile))
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	for _, path := range paths {
		info, _ := os.Stat(path)
		if text, _ := os.ReadFile(path); strings.Contains(string(text), string(caKey)) || info.Mode() != 0o600 {
			t.Errorf("%s has the CA's key, or the mode %v", path, info.Mode())
		}
	}
	if config, _ := os.ReadFile(filepath.Join(dir, "b", "config.json")); len(paths) != 15 || !strings.Contains(string(config), `"http": ":7400"`) {
		t.Errorf("got %q, with %s", paths, config)
	}
}
