package jobinfo

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// A Source is one stream of a rank in a generation, or of a task in an attempt.
type Source struct {
	Generation uint64  `json:"generation,omitzero"`
	Rank       *uint64 `json:"rank,omitzero"`
	Process    string  `json:"process,omitzero"` // of a generation, if it has no rank
	Task       *uint64 `json:"task,omitzero"`
	Attempt    uint64  `json:"attempt,omitzero"`
	Stream     string  `json:"stream"` // stdout or stderr
}

func (s Source) String() string {
	switch {
	case s.Task != nil && s.Attempt == 0:
		return fmt.Sprintf("task %d, %s", *s.Task, s.Stream)
	case s.Task != nil:
		return fmt.Sprintf("task %d, attempt %d, %s", *s.Task, s.Attempt, s.Stream)
	case s.Rank != nil:
		return fmt.Sprintf("generation %d, rank %d, %s", s.Generation, *s.Rank, s.Stream)
	}
	return fmt.Sprintf("generation %d, %s, %s", s.Generation, s.Process, s.Stream)
}

// A LogFile is a file in a job's log folder.
type LogFile struct {
	Source
	Path string
}

// logName matches GENERATION/PROCESS.out and TASK.ATTEMPT.out, and the same with .err.
var logName = regexp.MustCompile(`^(?:(\d+)/([^/]+)|(\d+)\.(\d+))\.(out|err)$`)

// LogFiles lists the logs in a job's folder, by generation and rank, or by task and attempt.
func LogFiles(folder string) (files []LogFile, _ error) {
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		m := logName.FindStringSubmatch(name)
		if err != nil || m == nil || !entry.Type().IsRegular() {
			return err
		}
		s := Source{Generation: orZero(number(m[1])), Rank: number(m[2]), Task: number(m[3]), Attempt: orZero(number(m[4])), Stream: "std" + m[5]}
		if s.Rank == nil {
			s.Process = m[2]
		}
		files = append(files, LogFile{s, filepath.Join(folder, name)})
		return nil
	})
	slices.SortFunc(files, func(a, b LogFile) int {
		return cmp.Or(
			cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Process, b.Process), cmp.Compare(orZero(a.Rank), orZero(b.Rank)),
			cmp.Compare(orZero(a.Task), orZero(b.Task)), cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(b.Stream, a.Stream),
		)
	})
	return files, err
}

func number(text string) *uint64 {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return &n
	}
	return nil
}

func orZero(n *uint64) uint64 { return *cmp.Or(n, new(uint64)) }
