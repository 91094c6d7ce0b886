package main

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// deadShown is how many dead tasks are explained before the rest are counted.
const deadShown = 10

// missingResults counts the tasks that have no result.
type missingResults struct {
	dead, unfinished uint64
	badFiles         map[uint64]bool // by task
}

// read returns a task's result, or nil if that is a file which fails its check.
func (s *missingResults) read(task api.Task) []byte {
	result, err := client.ReadResult(task)
	s.unreadable(task, err)
	return result
}

func (s *missingResults) unreadable(task api.Task, err error) {
	if err == nil || s.badFiles[task.Task] {
		return
	}
	if s.badFiles == nil {
		s.badFiles = map[uint64]bool{}
	}
	if s.badFiles[task.Task] = true; len(s.badFiles) <= deadShown {
		notef("nsd: %v", err)
	}
}

func (s *missingResults) add(task api.Task) {
	if task.State != api.Dead {
		s.unfinished++
	} else if s.dead++; s.dead <= deadShown {
		notef("nsd: task %d (%s) is dead: %s", task.Task, quoted(task.Payload), printable(task.Message))
	}
}

func (s missingResults) err() error {
	switch {
	case s.dead > 0:
		return fmt.Errorf("not every task has a result: %d dead, %d unfinished; nsd queue retry revives the dead", s.dead, s.unfinished)
	case s.badFiles != nil:
		return fmt.Errorf("not every task has a result: %d in files that cannot be read here, %d unfinished", len(s.badFiles), s.unfinished)
	case s.unfinished > 0:
		return fmt.Errorf("not every task has a result: %d unfinished", s.unfinished)
	}
	return nil
}

// quoted shows the start of a payload on one line.
func quoted(payload []byte) string {
	const most = 60
	if len(payload) > most {
		return fmt.Sprintf("%q...", payload[:most])
	}
	return fmt.Sprintf("%q", payload)
}

// printable indents a message of several lines, and disarms its escape sequences.
func printable(message string) string {
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return ' '
		}
		return r
	}, message), "\n", "\n    ")
}
