package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/nsd/nsd/internal/table/record"
)

const (
	// DeadAfter is how long a folder must stand still before its owner counts as dead.
	DeadAfter = 10 * time.Second
	// A file that seems to be missing is looked for again: a sweep may have overtaken
	// the reader, or its machine may have cached an old answer.
	lookTries = 30
	lookPause = 100 * time.Millisecond
)

// A Status is what the last record says.
type Status struct {
	Server Server
	// Running is false once Server has ended, or counts as dead.
	Running bool
	// Number rises with every sign of life.
	Number uint64
}

// A head is the last record, and the segment in which the next belongs.
type head struct {
	commit
	segment string
}

// Look reads the folder's status. Only repeated looks can find that a server is dead.
func (f *Folder) Look() (Status, error) {
	if err := patiently(f.look); errors.Is(err, ErrMissing) {
		return Status{}, err
	} else if err != nil {
		return Status{}, f.Explain("read it", err)
	}
	return Status{Server: f.head.Server, Running: f.running(), Number: f.head.Number}, nil
}

func (f *Folder) running() bool { return !f.head.Ended && time.Since(f.since) < DeadAfter }

func (f *Folder) look() error {
	began := time.Now()
	var ended uint64
	if f.since.IsZero() {
		ended, _ = readSealed[uint64](f.fs, endFile) // it is not synced
	}
	h, err := f.findHead()
	switch took := time.Since(began); {
	case err != nil:
		return err
	case h.Number < ended: // or else the loss of its newest files would go unnoticed
		return fmt.Errorf("record %d: %w", ended, fs.ErrNotExist)
	case h.Number > f.head.Number || f.since.IsZero():
		f.head, f.since = h, time.Now()
	case took > lifeGap && f.running(): // the owner will have met the same stall
		f.since = f.since.Add(took)
	}
	return nil
}

// patiently repeats read while a file is missing, and then calls that damage.
func patiently(read func() error) (err error) {
	for range lookTries {
		if err = read(); !isGone(err) {
			return err
		}
		time.Sleep(lookPause)
	}
	return fmt.Errorf("it is %w: %w", record.ErrDamaged, err)
}

func (f *Folder) findHead() (head, error) {
	h, listed, err := f.lastListed()
	if f.cluster.ID == "" {
		c, err := readSealed[cluster](f.fs, clusterFile)
		if isGone(err) && !listed && !f.exists {
			return h, f.missing()
		} else if err != nil {
			return h, err
		}
		f.cluster = c
	}
	switch {
	case err != nil:
	case listed:
		h.commit, err = f.readRecord(h.segment, h.Number)
	default:
		h = head{commit{Ended: true}, f.cluster.First}
		_, err = f.fs.ReadDir(inSegments(h.segment, draftsDir))
	}
	for err == nil { // the listing may be old
		if h.Next != "" {
			h.segment = h.Next
		}
		var next commit
		if next, err = f.readRecord(h.segment, h.Number+1); isGone(err) {
			return h, nil
		}
		h.commit = next
	}
	return h, err
}

// lastListed returns the segment and the number of the last record that listings show.
// A segment with none may be one that its maker never got to commit.
func (f *Folder) lastListed() (h head, found bool, err error) {
	segments, err := f.fs.ReadDir(segmentsDir)
	slices.Sort(segments)
	for _, segment := range slices.Backward(segments) {
		if numberOf(segment) == 0 || path.Ext(segment) != "" {
			continue
		}
		names, err := f.fs.ReadDir(inSegments(segment))
		if err != nil && !isGone(err) {
			return h, false, err
		}
		for _, name := range names {
			h.Number = max(h.Number, numberOf(name))
		}
		if h.Number > 0 {
			h.segment = segment
			return h, true, nil
		}
	}
	return h, false, err
}

func (f *Folder) readRecord(segment string, number uint64) (commit, error) {
	name := inSegments(segment, recordName(number))
	c, err := readSealed[commit](f.fs, name)
	if err == nil && (c.Cluster != f.cluster.ID || c.Number != number) {
		err = fmt.Errorf("it is %w: %s belongs elsewhere", record.ErrDamaged, name)
	}
	return c, err
}
