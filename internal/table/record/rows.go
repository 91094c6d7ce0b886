package record

import (
	"fmt"
	"iter"
)

// Put is [Writer.Put] as a table sees it. It is an alias, so that a public package
// can spell it without naming this one.
type Put = func(section string, row any)

// Next is likewise [Reader.Next].
type Next = func(section string, row any) bool

// Write puts the rows of a section.
func Write[T any](put Put, section string, rows iter.Seq[T]) {
	for row := range rows {
		put(section, row)
	}
}

// Read passes each row of a section to add, which refuses one that makes no sense.
func Read[T any](next Next, section string, add func(T) error) error {
	for {
		var row T
		if !next(section, &row) {
			return nil
		}
		if err := add(row); err != nil {
			return fmt.Errorf("%s: %w", section, err)
		}
	}
}

// ReadAll is [Read] for rows that need no check.
func ReadAll[T any](next Next, section string, add func(T)) {
	_ = Read(next, section, func(row T) error { // only add could fail
		add(row)
		return nil
	})
}
