package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/nsd/nsd/internal/table/record"
)

const formatLine = "nsd data folder, format %d\n"

// RaiseFormat marks the folder, so that a release that does not read format
// refuses it. Only one goroutine may call it at a time.
func (s *Store) RaiseFormat(format int) error {
	if format <= s.format {
		return nil
	}
	s.format = format
	return s.disk.write("store its format", func() error {
		if err := WriteFile(s.path(formatFile), func(w io.Writer) error {
			_, err := fmt.Fprintf(w, formatLine, format)
			return err
		}); err != nil {
			return err
		}
		return s.startJournal()
	})
}

// checkFormat refuses a folder of a newer release, or one that has lost its database.
func (s *Store) checkFormat() error {
	text, err := readSmall(s.path(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(string(text), formatLine, &s.format); err != nil {
		return fmt.Errorf("the file %s is %w", formatFile, record.ErrDamaged)
	}
	if s.format > record.Format {
		return fmt.Errorf("it has format %d and was %w", s.format, record.ErrNewer)
	}
	if info, err := os.Stat(s.path(dbFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err != nil || info.Size() == 0 {
		return fmt.Errorf("it is %w: %s is missing or empty", record.ErrDamaged, dbFile)
	}
	return nil
}
