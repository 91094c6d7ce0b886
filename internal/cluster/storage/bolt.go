package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/nsd/nsd/internal/table/record"
)

// lockWait is finite, or a second process would hang on the lock.
const lockWait = 500 * time.Millisecond

// mmapBytes is address space, not memory. It is large because growing the map
// stalls every append, but under ulimit -v the heap needs nearly all there is.
func mmapBytes() int {
	const ample = 1 << 30
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return ample
	}
	return int(min(ample, limit.Cur/32))
}

func openBolt(path string, readOnly bool) (db *raftboltdb.BoltStore, err error) {
	if err = checkBolt(path, readOnly); err == nil {
		db, err = raftboltdb.New(raftboltdb.Options{
			Path:                    path,
			MsgpackUseNewTimeFormat: true,
			BoltOptions: &bbolt.Options{
				Timeout:         lockWait,
				ReadOnly:        readOnly,
				NoFreelistSync:  true, // it is rebuilt at start, not written with each append
				FreelistType:    bbolt.FreelistMapType,
				InitialMmapSize: mmapBytes(),
			},
		})
	}
	if _, fromSystem := errors.AsType[syscall.Errno](err); err == nil || fromSystem || causeOf(err).errno != 0 || errors.Is(err, bolterrors.ErrTimeout) {
		return db, err
	}
	return nil, fmt.Errorf("%s is %w: %w", dbFile, record.ErrDamaged, err)
}

// checkBolt visits every page of an existing database. A reader may make do with
// the write before the last, so that a recovery can still use such a file.
func checkBolt(path string, readOnly bool) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockWait}) // takes the lock
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if info, err := file.Stat(); err != nil || info.Size() < tx.Size() {
			return cmp.Or(err, errors.New("it is cut off"))
		}
		size := int64(db.Info().PageSize)
		p := &pages{file: file, size: uint64(size), seen: make([]bool, tx.Size()/size)}
		if err := p.checkMeta(); err != nil && !readOnly {
			return err
		}
		return (&tree{pages: p}).checkPage(uint64(tx.Cursor().Bucket().Root()))
	})
}
