package deploy_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestUnitIsValid(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nsd.service")
	verify := tool(t, "systemd-analyze", "verify", file)
	text := strings.ReplaceAll(read(t, unit), "/usr/local/bin/nsd", testcluster.Binary(t))
	must(t, os.WriteFile(file, []byte(text), 0o644))
	// An unknown setting is only a warning.
	if out := run(t, verify); strings.Contains(out, "nsd.service") {
		t.Error(out)
	}
}

// asUnit prepares `nsd serve` with the unit's environment, and no core dumps.
func asUnit(t *testing.T, flags ...string) *exec.Cmd {
	cmd := testcluster.Command(t, append([]string{"serve", "--data-dir", t.TempDir()}, flags...)...)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -c 0; exec "$@"`, "sh"}, cmd.Args...)
	cmd.Env = append(cmd.Env, "GOTRACEBACK=")
	for _, match := range regexp.MustCompile(`(?m)^Environment=(.*)`).FindAllStringSubmatch(read(t, unit), -1) {
		cmd.Env = append(cmd.Env, match[1])
	}
	return cmd
}

// restarts applies the rules of systemd.service(5) to the way that a process ended.
func restarts(t *testing.T, ended *os.ProcessState) bool {
	find(t, unit, `(?m)^Restart=(on-failure)$`)
	prevented := strings.Fields(find(t, unit, `(?m)^RestartPreventExitStatus=(.*)`)[0])
	return !ended.Success() && !slices.Contains(prevented, strconv.Itoa(ended.ExitCode()))
}

func TestUnitRestartsACrashedServer(t *testing.T) {
	t.Parallel()
	addr := testcluster.FreeAddr(t)
	cmd := asUnit(t, "--http", addr, "--raft", testcluster.FreeAddr(t))
	var log strings.Builder
	cmd.Stderr = &log
	must(t, cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // fails only if it has ended
	testcluster.Eventually(t, "the server", func() error {
		_, err := fetch(http.DefaultClient, "http://"+addr+"/readyz")
		return err
	})
	// Go's runtime ends on this signal as it does on a panic or a fatal error.
	must(t, cmd.Process.Signal(syscall.SIGSEGV))
	if err := cmd.Wait(); !restarts(t, cmd.ProcessState) {
		t.Errorf("systemd leaves the server down after %v", err)
	}
	if !strings.Contains(log.String(), "goroutine ") {
		t.Errorf("the crash left no stack trace:\n%s", &log)
	}
}

func TestUnitGivesUpOnBadFlags(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-such-flag", "--quota=lots", "--tls-cert=alone.pem"} {
		cmd := asUnit(t, flag)
		if err := cmd.Run(); err == nil || restarts(t, cmd.ProcessState) {
			t.Errorf("%s: got %v, want a failure that systemd does not retry", flag, err)
		}
	}
}
