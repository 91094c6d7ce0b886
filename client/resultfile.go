package client

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nsd/nsd/api"
)

// ReadResult returns a task's result. If that is in a file, it reads the file and checks it.
func ReadResult(task api.Task) ([]byte, error) {
	if task.ResultFile == nil {
		return task.Result, nil
	}
	var data bytes.Buffer
	if err := CopyResult(&data, task); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// CopyResult is [ReadResult] for one that may not fit in memory. It writes nothing of a file that fails the check.
func CopyResult(w io.Writer, task api.Task) error {
	if task.ResultFile == nil {
		_, err := w.Write(task.Result)
		return err
	}
	if err := copyChecked(w, *task.ResultFile); err != nil {
		return fmt.Errorf("the result of task %d is the file %q, written on %s: %w", task.Task, task.ResultFile.Path, task.Host, err)
	}
	return nil
}

func copyChecked(w io.Writer, want api.ResultFile) error {
	errChanged := errors.New("it has changed since")
	if info, err := os.Stat(want.Path); err != nil { // first, as it takes a writer to open a pipe
		return errors.Unwrap(err)
	} else if !info.Mode().IsRegular() || info.Size() != want.Bytes {
		return errChanged
	}
	f, err := os.Open(want.Path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, f, want.Bytes); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != want.SHA256 {
		return errChanged
	}
	_, err = io.Copy(w, io.NewSectionReader(f, 0, want.Bytes))
	return err
}
