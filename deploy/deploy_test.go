// Package deploy_test checks the files in this folder against the real program.
package deploy_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testcluster"
)

const (
	alerts   = "prometheus/alerts.yaml"
	manifest = "kubernetes/nsd.yaml"
	unit     = "systemd/nsd.service"
	unitEnv  = "systemd/nsd.env"
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// find returns the pattern's group at each match in a file. There must be one.
func find(t *testing.T, file, pattern string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, file), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", file, pattern)
	}
	return found
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(err)
	}
	return exec.Command(name, args...)
}

func get(t *testing.T, url string) string {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", url, resp.Status, err)
	}
	return string(body)
}

func TestMetricsAndProbesExist(t *testing.T) {
	cluster := testcluster.Start(t, 2)
	leader := cluster.Leader()
	page := get(t, leader.URL("/metrics"))
	for _, metric := range find(t, alerts, `\b(nsd_\w+)`) {
		if !regexp.MustCompile(`(?m)^` + metric + `[ {]`).MatchString(page) {
			t.Errorf("a leader has no metric %s", metric)
		}
	}
	for _, code := range find(t, alerts, `code="(\w+)"`) {
		if api.Code(code).Status() == http.StatusInternalServerError {
			t.Errorf("there is no error code %s", code)
		}
	}
	for _, path := range find(t, manifest, `httpGet: \{ path: ([^,]+)`) {
		get(t, leader.URL(path))
	}
}

func TestFlagsAndVariablesExist(t *testing.T) {
	// The help is printed only if the flags before it are known.
	help := func(args ...string) string { return run(t, testcluster.Command(t, append(args, "--help")...)) }
	known := help(find(t, manifest, `(?m)^ +- (serve|--.*)$`)...) +
		help(strings.Fields(find(t, unit, `ExecStart=\S+ (.*)`)[0])...) +
		help("status")
	for _, file := range []string{manifest, unitEnv} {
		for _, variable := range find(t, file, `(NSD_\w+)`) {
			if !strings.Contains(known, "($"+variable+")") {
				t.Errorf("%s sets %s, which nsd does not read", file, variable)
			}
		}
	}
}

func TestAlertsFire(t *testing.T) {
	read(t, alerts) // so that the test cache sees them
	read(t, "testdata/alerts.yaml")
	run(t, tool(t, "promtool", "check", "rules", alerts))
	run(t, tool(t, "promtool", "test", "rules", "testdata/alerts.yaml"))
}

func TestUnitIsValid(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nsd.service")
	verify := tool(t, "systemd-analyze", "verify", file)
	text := strings.ReplaceAll(read(t, unit), "/usr/local/bin/nsd", testcluster.Binary(t))
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	// An unknown setting is only a warning.
	if out := run(t, verify); strings.Contains(out, "nsd.service") {
		t.Error(out)
	}
}
