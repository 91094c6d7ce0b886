package storage

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// journalSectors makes room for 256 small appends. A move holds up the next
// append, so the file is small.
const journalSectors = 256 * blockSectors

// loadJournal reads the journal's file, if the folder has one.
func (s *Store) loadJournal() error {
	lap, err := get[uint64](s.Stable, lapKey)
	if err != nil {
		return err
	}
	file, err := os.Open(s.path(journalName))
	switch {
	case errors.Is(err, fs.ErrNotExist) && lap == 0:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return journalDamage("it is missing")
	case err != nil:
		return err
	}
	defer file.Close()
	const size = journalSectors * sectorBytes
	contents, err := io.ReadAll(io.LimitReader(file, size+1)) // damage may have made it any size
	if err != nil {
		return err
	}
	if err := s.journal.load(contents, lap); err != nil || len(contents) == size {
		return err
	}
	return journalDamage("its size is not %d bytes", size)
}

// startJournal has appends go to the journal from now on, if the folder's format allows.
// The format's file is written first, so a release that knows no journal never meets one.
func (s *Store) startJournal() error {
	if s.journal.file != nil || s.format < journalFormat && s.journal.lap == 0 {
		return nil
	}
	if s.journal.lap == 0 {
		// Every block is written now, so that no append changes the file's metadata.
		if err := WriteFile(s.path(journalName), func(w io.Writer) error {
			_, err := w.Write(emptyJournal(journalSectors))
			return err
		}); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(s.path(journalName), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return s.journal.start(dataFile{file}, journalSectors)
}

// A dataFile is one whose metadata need not be synced.
type dataFile struct{ *os.File }
