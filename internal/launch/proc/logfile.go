package proc

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// A logFile is a copy of a child's output. Its failures go to the console, not to the child.
type logFile struct {
	file    *os.File
	console *Console
}

func (c *Console) addLogs(cmd *Command) {
	if cmd.Log != "" {
		c.addLog(&cmd.Stdout, cmd.Log+".out")
		c.addLog(&cmd.Stderr, cmd.Log+".err")
	}
}

// addLog adds a file to a stream's copies, unless it cannot be made. It appends to one
// that exists, as job IDs start anew in another cluster.
func (c *Console) addLog(to *Output, path string) {
	errDir := os.MkdirAll(filepath.Dir(path), 0o777)
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		c.noteLost(fmt.Errorf("cannot create a log: %w", cmp.Or(errDir, err)))
	} else {
		to.Copies = append(to.Copies, logFile{file, c})
	}
}

func (l logFile) Write(p []byte) (int, error) {
	_, err := l.file.Write(p)
	l.console.noteLost(err)
	return len(p), nil
}

func (l logFile) Close() error {
	l.console.noteLost(l.file.Close()) // NFS reports a full disk only now
	return nil
}
