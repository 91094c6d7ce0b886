package proc

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A logFile is a copy of a child's output. Its failures go to the console, not to the child.
type logFile struct {
	file    *os.File
	onError func(error)
}

// createLog makes the file's folders too. It appends to a file that exists, as job
// IDs start anew in another cluster.
func (c *Console) createLog(path string) (io.WriteCloser, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, fmt.Errorf("cannot create a log: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot create a log: %w", err)
	}
	return logFile{file, c.noteLost}, nil
}

// addLogs adds the log files to a command's output. The command
// runs without one that cannot be made.
func (c *Console) addLogs(cmd *Command) {
	for ext, to := range map[string]*Output{".out": &cmd.Stdout, ".err": &cmd.Stderr} {
		if log, err := c.createLog(cmd.Log + ext); err != nil {
			c.noteLost(err)
		} else {
			to.Copies = append(to.Copies, log)
		}
	}
}

func (l logFile) Write(p []byte) (int, error) {
	if _, err := l.file.Write(p); err != nil {
		l.onError(err)
	}
	return len(p), nil
}

func (l logFile) Close() error {
	if err := l.file.Close(); err != nil { // NFS reports a full disk only now
		l.onError(err)
	}
	return nil
}
