package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
)

// The layout of a bbolt file. A page has a header, then an element for each key,
// and then the keys and values, with no gaps.
const (
	headerBytes  = 16 // id, kind, count, overflow; also the size of a bucket's header
	elementBytes = 16 // branch: offset, key size, page; leaf: flags, offset, key size, value size
	metaBytes    = 56 // after the header of pages 0 and 1, and before their checksum

	branchPage = 1
	leafPage   = 2
	bucketFlag = 1
)

var native = binary.NativeEndian

// pages checks a bbolt file before bbolt trusts it. bbolt has no checksums on its
// tree: at a damaged one it loops, panics on a goroutine of its own, or quietly
// shows fewer keys, and a server that forgets an entry or a vote must not take part.
type pages struct {
	file io.ReaderAt
	size uint64 // of one page
	seen []bool // for each page in use
}

// checkMeta refuses a file with one bad meta page. bbolt would use the other, and
// so undo the last write. No crash leaves one: it lies within a sector.
func (p *pages) checkMeta() error {
	for id := range uint64(2) {
		meta, err := p.read(id, 1)
		if err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(meta[headerBytes : headerBytes+metaBytes])
		if sum.Sum64() != native.Uint64(meta[headerBytes+metaBytes:]) {
			return fmt.Errorf("page %d has a wrong checksum", id)
		}
	}
	return nil
}

func (p *pages) read(id, count uint64) ([]byte, error) {
	if inUse := uint64(len(p.seen)); id >= inUse || count > inUse-id {
		return nil, fmt.Errorf("page %d reaches past the end", id)
	}
	data := make([]byte, count*p.size)
	_, err := p.file.ReadAt(data, int64(id*p.size))
	return data, err
}

// A tree is the walk through one bucket, in the order of its keys.
type tree struct {
	*pages
	bucket      string // empty for the root, which holds the buckets
	last, floor []byte // the next key is above the one, and not below the other
}

func (t *tree) checkPage(id uint64) error {
	page, err := t.read(id, 1)
	if err != nil {
		return err
	}
	span := 1 + uint64(native.Uint32(page[12:]))
	if span > 1 {
		if page, err = t.read(id, span); err != nil {
			return err
		}
	}
	if native.Uint64(page) != id || slices.Contains(t.seen[id:id+span], true) {
		return fmt.Errorf("page %d is out of place", id)
	}
	for i := range span {
		t.seen[id+i] = true
	}
	return t.checkElements(page)
}

var errLayout = errors.New("a page is garbled")

func (t *tree) checkElements(page []byte) error {
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	next := headerBytes + count*elementBytes // where the next key must begin
	if kind != branchPage && kind != leafPage || next > uint64(len(page)) ||
		count == 0 && (kind == branchPage || len(bytes.Trim(page[headerBytes:], "\x00")) > 0) {
		return errLayout
	}
	for i := range count {
		at := headerBytes + i*elementBytes
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		offset, keyBytes, valueBytes := field(0), field(1), uint64(0)
		if kind == leafPage {
			offset, keyBytes, valueBytes = field(1), field(2), field(3)
		}
		if at+offset != next || next+keyBytes+valueBytes > uint64(len(page)) {
			return errLayout
		}
		key, value := page[next:][:keyBytes], page[next+keyBytes:][:valueBytes]
		next += keyBytes + valueBytes
		if bytes.Compare(key, t.last) <= 0 || bytes.Compare(key, t.floor) < 0 {
			return errors.New("its keys are out of order")
		}
		var err error
		if t.floor = key; kind == branchPage {
			err = t.checkPage(native.Uint64(page[at+8:]))
		} else {
			t.last = key
			err = t.checkValue(field(0), string(key), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkValue knows raft-boltdb's buckets and the keys in them, since one whose
// name has changed would read as one that was never set.
func (t *tree) checkValue(flags uint64, key string, value []byte) error {
	switch {
	case t.bucket == "logs" && flags == 0 && len(key) == 8:
		return nil
	case t.bucket == "conf" && flags == 0 && slices.Contains(stableKeys, key):
		return nil
	case t.bucket != "" || flags != bucketFlag || key != "logs" && key != "conf" || len(value) < headerBytes:
		return errors.New("it holds a key that nsd never writes")
	}
	inner := tree{pages: t.pages, bucket: key}
	if root := native.Uint64(value); root != 0 {
		return inner.checkPage(root)
	}
	if len(value) < 2*headerBytes {
		return errLayout
	}
	return inner.checkElements(value[headerBytes:]) // a small bucket has its page inline
}
