package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

func parseServe(t *testing.T, config string, flags ...string) (_ serveCmd, dir string, _ error) {
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NSD_SERVE_CONFIG", dir)
	var all commands
	_, err := kong.Must(&all, exactValues(), frameworkNames).Parse(append([]string{"serve"}, flags...))
	return all.Serve, dir, err
}

func TestFlagsOverrideVariablesWhichOverrideAServersConfiguration(t *testing.T) {
	t.Setenv("NSD_SERVE_ID", "variable")
	t.Setenv("NSD_SERVE_QUOTA", "2")
	c, dir, err := parseServe(t, `{"id": "file", "quota": 1, "http": ":1", "peers": "a=h:1", "insecure": true,
		"token_file": "token", "data_dir": "/data", "backup_keep": 3, "backup_every": "5m"}`, "--id", "flag", "--join", "h:2")
	if err != nil || c.ID != "flag" || c.Quota != 2 || c.HTTP != ":1" || c.Peers != nil || !c.Insecure ||
		c.TokenFile != filepath.Join(dir, "token") || c.DataDir != "/data" || *c.BackupKeep != 3 || *c.BackupEvery != 5*time.Minute {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestARepeatedListOfServersLosesNone(t *testing.T) {
	t.Setenv("NSD_SERVE_PEERS", "variable=h:1")
	c, _, err := parseServe(t, `{"peers": "file=h:1"}`, "--peers", "a=h:1, b=h:2,", "--peers", "c=h:3")
	if got := fmt.Sprint(c.Peers); err != nil || got != "map[a:h:1 b:h:2 c:h:3]" {
		t.Errorf("--peers: got %s, %v", got, err)
	}
	var all commands
	parser := kong.Must(&all, exactValues(), frameworkNames)
	_, err = parser.Parse(strings.Fields("init dir --servers a=h,b=i, --servers c=j"))
	if got := fmt.Sprint(all.Init.Servers); err != nil || got != "[{a h 7400} {b i 7400} {c j 7400}]" {
		t.Errorf("--servers: got %s, %v", got, err)
	}
	for _, line := range []string{"init dir --add a=h --add a=i", "serve --peers a=h:1 --peers a=h:2"} {
		if _, err := parser.Parse(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), `"a"`) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestABadSettingOfAServerIsNamed(t *testing.T) {
	for config, want := range map[string]string{
		`{"quota": "lots"}`:     `config.json: quota: "lots" is not a size`,
		`{"peers": {"a": "h"}}`: "config.json: peers: give a string, as for --peers",
		`{"data-dir": "d"}`:     "data_dir",
		`{"config": "other"}`:   `no setting "config"`,
		`{"backup_every": 60}`:  "config.json: backup_every",
		`{"backup_keep": 0}`:    "more than 0",
		`{"id": "a",}`:          "not a JSON object",
	} {
		if _, _, err := parseServe(t, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", config, err, want)
		}
	}
}
