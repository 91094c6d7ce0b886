package work

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// A spool collects a result: in memory while the cluster could hold it, and then in a file.
// Its writes never fail, as that would end the task that prints.
type spool struct {
	folder        string
	removeOnDeath func(path string)
	data          []byte
	bytes         int64

	file *os.File
	hash hash.Hash
	err  error
}

func (w *worker) newSpool() *spool {
	return &spool{folder: cmp.Or(w.logs, "nsd-results"), removeOnDeath: w.RemoveOnDeath}
}

func (s *spool) Write(p []byte) (int, error) {
	switch s.bytes += int64(len(p)); {
	case s.bytes <= api.MaxValueBytes:
		s.data = append(s.data, p...)
	case s.err == nil:
		if s.err = s.writeFile(p); s.err != nil {
			s.discard() // the disk may be full
		}
	}
	return len(p), nil
}

func (s *spool) writeFile(p []byte) (err error) {
	if s.file == nil {
		if err := os.MkdirAll(s.folder, 0o777); err != nil {
			return err
		}
		if s.file, err = os.Create(filepath.Join(s.folder, "partial-"+rand.Text())); err != nil {
			return err
		}
		s.removeOnDeath(s.file.Name())
		s.hash, p, s.data = sha256.New(), append(s.data, p...), nil
	}
	_, err = io.MultiWriter(s.file, s.hash).Write(p)
	return err
}

// result returns what was written. A file is on its disk by then, under the name of its hash.
func (s *spool) result() (client.Outcome, error) {
	if s.bytes <= api.MaxValueBytes {
		return client.Outcome{Result: s.data}, nil
	}
	file := &api.ResultFile{Bytes: s.bytes}
	if s.err == nil {
		file.SHA256 = hex.EncodeToString(s.hash.Sum(nil))
		file.Path, s.err = s.keepAs(file.SHA256)
	}
	if s.err != nil {
		return client.Outcome{}, fmt.Errorf("cannot save the result of %d bytes: %w; give --log-dir a folder with room", s.bytes, s.err)
	}
	return client.Outcome{Result: fmt.Appendf(nil, "nsd: the result of %d bytes is in the file %s\n", file.Bytes, file.Path), File: file}, nil
}

func (s *spool) keepAs(name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(s.folder, name))
	if err = cmp.Or(err, (api.CompleteTask{Attempt: 1, ResultFile: &api.ResultFile{Path: path, SHA256: name}}).Validate(),
		s.file.Sync(), s.file.Close()); err != nil {
		return "", err
	}
	if err := os.Rename(s.file.Name(), path); err != nil {
		return "", err
	}
	s.file = nil
	return path, syncFolder(s.folder)
}

func syncFolder(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) { // some file systems cannot
		return err
	}
	return nil
}

// discard removes a file that has not become a result.
func (s *spool) discard() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
		s.file = nil
	}
}

// showAsLog shows a task's standard output, once that has turned out to be no result, unless a log has it.
func (w *worker) showAsLog(ctx context.Context, task uint64, s *spool) {
	if w.logs != "" || s.bytes == 0 {
		return
	}
	var printed io.Reader = bytes.NewReader(s.data)
	if s.file != nil {
		printed = io.NewSectionReader(s.file, 0, s.bytes)
	}
	for lines := bufio.NewReaderSize(printed, 64<<10); ctx.Err() == nil; w.Stderr.AwaitReader(ctx.Done()) {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		fmt.Fprintf(w.Stderr, "[task %d] %s\n", task, line)
	}
}

// makeScratch makes the folder of each $NSD_RESULT_FILE. Most commands do without one.
func (w *worker) makeScratch() {
	var err error
	if w.scratch, err = os.MkdirTemp("", "nsd-work-"); err != nil {
		w.Notef("warning: tasks get an empty $NSD_RESULT_FILE: %v; set TMPDIR to a folder with room", err)
		return
	}
	w.RemoveOnDeath(w.scratch)
}

// resultFile returns an attempt's $NSD_RESULT_FILE, which does not exist yet.
func (w *worker) resultFile(a api.Attempt) string {
	if w.scratch == "" {
		return ""
	}
	return filepath.Join(w.scratch, fmt.Sprintf("%d.%d", a.Task, a.Attempt))
}

// readResultFile returns the result in a task's $NSD_RESULT_FILE, if it has written that.
func (w *worker) readResultFile(path string) (_ client.Outcome, written bool, _ error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return client.Outcome{}, false, nil
	case err == nil && !info.Mode().IsRegular():
		return client.Outcome{}, true, errors.New("$NSD_RESULT_FILE is a folder, a pipe or a device; write a plain file there")
	}
	f, err := os.Open(path)
	if err != nil {
		return client.Outcome{}, true, fmt.Errorf("cannot read $NSD_RESULT_FILE: %w", err)
	}
	defer f.Close()
	s := w.newSpool()
	defer s.discard()
	if _, err := io.Copy(s, f); err != nil {
		return client.Outcome{}, true, fmt.Errorf("cannot read $NSD_RESULT_FILE: %w", err)
	}
	made, err := s.result()
	return made, true, err
}
