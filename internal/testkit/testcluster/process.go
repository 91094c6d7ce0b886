package testcluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// AwaitPid waits for a file that holds a process ID.
func AwaitPid(t T, dir, name string) (pid int) {
	t.Helper()
	Eventually(t, "the file "+name, func() (err error) {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		return err
	})
	return pid
}

// AwaitDeath waits until a process is no longer running.
func AwaitDeath(t T, pid int) {
	t.Helper()
	Eventually(t, fmt.Sprint("process ", pid, " to die"), func() error {
		if Running(pid) {
			return errors.New("it is alive")
		}
		return nil
	})
}

// Running does not count a zombie, which nobody may ever reap.
func Running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}
