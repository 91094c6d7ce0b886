package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/nsd/nsd/internal/record"
)

const (
	// lockWait is finite, or a second process would hang on the lock.
	lockWait = 500 * time.Millisecond
	// mmapBytes is address space, not memory. Growing the map stalls every append.
	mmapBytes = 1 << 30
)

func openBolt(path string, readOnly bool) (db *raftboltdb.BoltStore, err error) {
	if err = walkBolt(path); err == nil {
		db, err = raftboltdb.New(raftboltdb.Options{
			Path:                    path,
			MsgpackUseNewTimeFormat: true,
			BoltOptions: &bbolt.Options{
				Timeout:         lockWait,
				ReadOnly:        readOnly,
				NoFreelistSync:  true, // it is rebuilt at start, not written with each append
				FreelistType:    bbolt.FreelistMapType,
				InitialMmapSize: mmapBytes,
			},
		})
	}
	if _, fromSystem := errors.AsType[syscall.Errno](err); err == nil || fromSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return db, err
	}
	return nil, fmt.Errorf("%s is %w: %w", dbFile, record.ErrDamaged, err)
}

// walkBolt visits every page of an existing database. Opening it for writing
// does so too, but on a goroutine of bbolt's own, where no panic can be caught.
func walkBolt(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	} else if err != nil {
		return err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockWait})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if info, err := os.Stat(path); err == nil && info.Size() < tx.Size() {
			return errors.New("it is cut off")
		}
		return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error {
			return b.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}
