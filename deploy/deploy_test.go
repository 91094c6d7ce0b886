// Package deploy_test checks the files in this folder against the real program.
package deploy_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const (
	alerts   = "prometheus/alerts.yaml"
	manifest = "kubernetes/nsd.yaml"
	unit     = "systemd/nsd.service"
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

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestProbesExist(t *testing.T) {
	n := testcluster.Start(t, 1).Nodes[0]
	for _, path := range find(t, manifest, `httpGet: \{ path: ([^,]+)`) {
		must(t, n.Get(path, nil))
	}
}

// A rolling update of Parallel pods deletes a healthy one while a lower one is down.
func TestKubernetesRestartsNoPodByItself(t *testing.T) {
	find(t, manifest, `(?m)^  updateStrategy: \{ type: (OnDelete) \}$`)
	find(t, manifest, `(?s)kind: PodDisruptionBudget\n.*\n  (maxUnavailable: 1)\n`)
}

func TestFlagsAndVariablesExist(t *testing.T) {
	// The help is printed only if the flags before it are known.
	help := func(args ...string) string { return run(t, testcluster.Command(t, append(args, "--help")...)) }
	known := help(find(t, manifest, `(?m)^ +- (serve|--.*)$`)...) +
		help(strings.Fields(find(t, unit, `ExecStart=\S+ (.*)`)[0])...) +
		help("status")
	for _, variable := range find(t, manifest, `(NSD_\w+)`) {
		if !strings.Contains(known, "($"+variable+")") {
			t.Errorf("%s sets %s, which nsd does not read", manifest, variable)
		}
	}
}

// Made-up series show what a short run cannot: that a minute with no leader is no alert.
func TestAlertsOverTime(t *testing.T) {
	t.Parallel()
	read(t, alerts) // so that the test cache sees them
	read(t, "testdata/alerts.yaml")
	run(t, tool(t, "promtool", "test", "rules", "testdata/alerts.yaml"))
}

func TestTheRestoreJobFillsTheFolderOfTheFirstPod(t *testing.T) {
	const job = "kubernetes/restore.yaml"
	run(t, testcluster.Command(t, append(find(t, job, `(?m)^ +- (restore|/.*|--.*)$`), "--help")...))
	for _, same := range []string{`--data-dir=(.*)`, `name: data, mountPath: (\S+)`, `runAsUser: (.*)`, `storage: (\S+)`, `image: (.*)`} {
		if got, want := find(t, job, same)[0], find(t, manifest, same)[0]; got != want {
			t.Errorf("the job has %s where the servers have %s", got, want)
		}
	}
}
