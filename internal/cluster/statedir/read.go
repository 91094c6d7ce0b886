package statedir

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
)

// parallelReads hides a shared file system's delay, without flooding it.
const parallelReads = 8

// A Machine is the state that a folder holds. A Restore that fails changes nothing.
type Machine interface {
	Restore(snapshot io.Reader) error
	Replay(index, term uint64, entry []byte) error
}

// contents is the log up to some record.
type contents struct {
	base
	entries []Entry // all after the snapshot, of which the packs hold the first
}

// Read gives an empty machine the state as of the last record, and changes nothing.
func (f *Folder) Read(m Machine) error {
	return f.Explain("read it", patiently(func() error {
		if err := f.look(); err != nil {
			return err
		}
		c, err := f.readContents()
		if err != nil {
			return err
		}
		return c.replay(f.fs, m)
	}))
}

func (f *Folder) readContents() (c contents, err error) {
	segment := f.head.segment
	if c.base, err = readSealed[base](f.fs, inSegments(segment, baseFile)); err != nil {
		return c, err
	}
	first := numberOf(segment)
	parts := make([][]Entry, len(c.Packs)+int(f.head.Number+1-first))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i := range parts {
		reads.Go(func() (err error) {
			if i < len(c.Packs) {
				parts[i], err = readSealed[[]Entry](f.fs, inSegments(c.Packs[i].Name))
				return err
			}
			record, err := f.readRecord(segment, first+uint64(i-len(c.Packs)))
			parts[i] = record.Entries
			return err
		})
	}
	err = reads.Wait()
	c.entries = slices.Concat(parts...)
	return c, err
}

func (c contents) replay(fsys FS, m Machine) error {
	if c.Snapshot != "" {
		data, err := fsys.ReadFile(inSegments(c.Snapshot))
		if err != nil {
			return err
		}
		if err := m.Restore(bytes.NewReader(data)); err != nil {
			return fmt.Errorf("%s is %w", inSegments(c.Snapshot), err)
		}
	}
	for _, e := range c.entries {
		if err := m.Replay(e.Index, e.Term, e.Data); err != nil {
			return err
		}
	}
	return nil
}
