package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/table/record"
)

// deleteChunk bounds one transaction of a compaction, which blocks other writes to bbolt.
const deleteChunk = 512

// log is the Raft log. Every write is synced before it returns, but for an overlap.
type log struct {
	db   *journal
	disk *disk
}

func (l *log) FirstIndex() (uint64, error) { return l.index(l.db.FirstIndex) }
func (l *log) LastIndex() (uint64, error)  { return l.index(l.db.LastIndex) }

func (l *log) index(read func() (uint64, error)) (index uint64, err error) {
	if err := l.disk.settle(); err != nil {
		return 0, err
	}
	err = safely(func() (err error) {
		index, err = read()
		return err
	})
	return index, l.disk.fail("read the log", err)
}

// GetLog checks what it reads, so that a leader never spreads its own damage.
func (l *log) GetLog(index uint64, entry *raft.Log) error {
	if err := l.disk.synced(index); err != nil {
		return err
	}
	*entry = raft.Log{} // or the decoder keeps the old value of a field that is missing
	err := safely(func() error { return l.db.GetLog(index, entry) })
	switch {
	case errors.Is(err, raft.ErrLogNotFound):
		return raft.ErrLogNotFound
	case err != nil || entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)):
		return l.disk.fail("read the log", fmt.Errorf("entry %d is %w", index, record.ErrDamaged))
	}
	entry.Extensions = nil
	return nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is stored in an entry's extensions. A command has one of its own, but
// that covers neither its term and type nor Raft's own entries.
func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(nil, entry.Index)
	head = append(binary.BigEndian.AppendUint64(head, entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}

func (l *log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *log) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries { // Raft is still using the originals
		sealed[i] = new(*entry)
		sealed[i].Extensions = checksum(entry)
	}
	if err := l.disk.settle(); err != nil {
		return err
	}
	if may := l.disk.opts.MayOverlap; may != nil && may(entries) {
		l.disk.inBackground(entries[0].Index, func() error { return l.append(sealed) })
		return nil
	}
	return l.append(sealed)
}

func (l *log) append(entries []*raft.Log) error {
	start := time.Now()
	err := l.disk.writeNow("append to the log", func() error { return l.db.StoreLogs(entries) })
	if l.disk.opts.OnSync != nil {
		l.disk.opts.OnSync(time.Since(start))
	}
	return err
}

// DeleteRange removes a prefix in chunks, and a suffix at once: a crash must
// leave no hole.
func (l *log) DeleteRange(from, to uint64) error {
	first, err := l.FirstIndex()
	for err == nil && from <= to {
		end := to
		if from <= first {
			end = min(to, first+deleteChunk-1)
		}
		err = l.disk.write("trim the log", func() error { return l.db.DeleteRange(from, end) })
		if from = end + 1; err == nil {
			first, err = l.FirstIndex()
		}
	}
	return err
}

// AlignLog makes the log agree with a snapshot that came from elsewhere. Raft
// keeps the entries that such a snapshot overrules, and then may reject the
// leader's appends for ever or, as leader, hand the stale entries on. So they
// go, and a no-op stands in for the snapshot's last entry. It is never sent to
// anyone, since the entry before it is gone.
func (s *Store) AlignLog() error {
	snapshot, err := s.latestSnapshot()
	if err != nil || snapshot == nil {
		return err
	}
	var last raft.Log
	err = s.Log.GetLog(snapshot.Index, &last)
	if err == nil && last.Term == snapshot.Term {
		return nil
	} else if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if err := s.Log.DeleteRange(0, snapshot.Index); err != nil {
		return err
	}
	return s.Log.StoreLog(&raft.Log{Index: snapshot.Index, Term: snapshot.Term, Type: raft.LogNoop})
}
