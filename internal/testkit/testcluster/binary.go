package testcluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

const module = "github.com/nsd/nsd"

// Binary returns the path of the nsd program. It is built once for each test
// process, with the race detector if the test has it.
func Binary(t T) string {
	t.Helper()
	path, err := buildOnce()
	if err != nil {
		t.Fatalf("build nsd: %v", err)
	}
	return path
}

// Command prepares a run of nsd that no NSD_ variable of the user reaches and
// that, on Linux, dies with the test process.
func Command(t T, args ...string) *exec.Cmd {
	t.Helper()
	return CommandOf(Binary(t), args...)
}

// CommandOf is [Command] for another program, such as an older nsd.
func CommandOf(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NSD_") })
	cmd.Env = append(cmd.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.SysProcAttr = dieWithParent()
	return cmd
}

var buildOnce = sync.OnceValues(func() (string, error) {
	root, err := goTool("", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	dir, err := processTempDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "nsd")
	_, err = goTool(root, "build", "-buildvcs=false", fmt.Sprint("-race=", raceEnabled()), "-o", path, "./cmd/nsd")
	return path, err
})

// dependOnSources opens the program's folders. The test cache sees only what
// the test itself opens, and would otherwise pass a changed server unrun.
func dependOnSources(root string) error {
	dirs, err := goTool(root, "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", "./cmd/nsd")
	if err != nil {
		return err
	}
	for dir := range strings.SplitSeq(dirs, "\n") {
		if _, err := os.ReadDir(dir); err != nil {
			return err
		}
	}
	return nil
}

func goTool(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// janitor is held so that the collector does not close it.
var janitor io.Closer //nolint:unused // only held

// processTempDir makes a folder that outlives any one test. A shell removes it
// when its input closes, which is when this process ends, however it ends.
func processTempDir() (string, error) {
	dir, err := os.MkdirTemp("", "nsd-binary-")
	if err != nil {
		return "", err
	}
	cmd := exec.Command("sh", "-c", `trap '' HUP INT TERM; read -r _; rm -f "$0/nsd"; rmdir "$0"`, dir)
	if janitor, err = cmd.StdinPipe(); err != nil {
		return "", err
	}
	return dir, cmd.Start()
}
