package statedir

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"slices"
)

// segmentRecords bounds the files in a folder, and the reads that it takes to open. It
// is a variable for the tests.
var segmentRecords uint64 = 128

const (
	snapshotChunk = 1 << 20
	// replayBytes is how much log is as quick to replay as a snapshot is to write.
	replayBytes = 128 << 10
)

// rotate goes on in a new segment that starts from c. It packs the entries that have no pack.
func (o *Owner) rotate(c contents) error {
	first := o.number + 2
	if entries := c.unpacked(); len(entries) > 0 {
		p := pack{newName(first, packExt), len(entries)}
		if err := writeFile(o.fs, inSegments(p.Name), create|os.O_SYNC, seal(entries)); err != nil {
			return err
		}
		c.Packs = append(slices.Clip(c.Packs), p)
	}
	next := newName(first, "")
	if err := makeSegment(o.fs, next, c.base); err != nil {
		return err
	}
	if err := o.publish(commit{Next: next}); err != nil {
		return err
	}
	o.background.Go(o.segment.close)
	o.contents, o.segment = c, newSegment(o.fs, next)
	return nil
}

// unpacked returns the entries for a new pack. It takes in the last packs while they are
// no larger, so that packs stay few and an entry is seldom written again.
func (c *contents) unpacked() []Entry {
	packed := 0
	for _, p := range c.Packs {
		packed += p.Entries
	}
	for len(c.Packs) > 0 {
		last := c.Packs[len(c.Packs)-1]
		if sizeOf(c.entries[packed-last.Entries:packed]) > 2*sizeOf(c.entries[packed:]) {
			break
		}
		c.Packs, packed = c.Packs[:len(c.Packs)-1], packed-last.Entries
	}
	return c.entries[packed:]
}

// files returns the snapshots and packs that are in use.
func (o *Owner) files() []string {
	names := []string{o.Snapshot, o.writing}
	for _, p := range o.Packs {
		names = append(names, p.Name)
	}
	return names
}

// WantsSnapshot reports whether one would make the folder much quicker to open.
func (o *Owner) WantsSnapshot() bool {
	defer o.turn.take()()
	return o.Err() == nil && sizeOf(o.entries) > max(replayBytes, o.Bytes/8)
}

// Compact replaces the entries up to index with the snapshot that save writes. Appends
// go on meanwhile. One goroutine calls it at a time.
func (o *Owner) Compact(index uint64, save func(io.Writer) error) error {
	release := o.turn.take()
	name := newName(o.number+1, snapshotExt)
	o.writing = name
	release()
	size, err := writeSnapshot(o.fs, inSegments(name), save)

	defer o.turn.take()()
	defer func() { o.writing = "" }()
	if err = cmp.Or(o.Err(), o.explain("write a snapshot", err)); err != nil {
		_ = o.fs.Remove(inSegments(name)) // failing that, a sweep does
		return err
	}
	later := slices.DeleteFunc(slices.Clone(o.entries), func(e Entry) bool { return e.Index <= index })
	return o.fail(o.rotate(contents{base{Snapshot: name, Bytes: size}, later}))
}

func writeSnapshot(fsys FS, name string, save func(io.Writer) error) (size int64, err error) {
	file, err := fsys.OpenFile(name, create)
	if err != nil {
		return 0, err
	}
	w := bufio.NewWriterSize(counter{file, &size}, snapshotChunk)
	err = cmp.Or(save(w), w.Flush(), file.Sync(), file.Close())
	return size, err
}

type counter struct {
	w     io.Writer
	bytes *int64
}

func (c counter) Write(p []byte) (int, error) {
	*c.bytes += int64(len(p))
	return c.w.Write(p)
}
