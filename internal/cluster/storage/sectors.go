package storage

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/table/record"
)

// The layout of the journal's file. Every sector has a header and a checksum of its
// own, even one that is unused. A power cut leaves each sector old or new, as bbolt
// also assumes. So a torn append has some sectors of an earlier lap and nothing after
// it, while a wrong checksum is damage, even in the last append.
const (
	sectorBytes       = 512
	sectorHeaderBytes = 16 // lap, first, size
	sectorDataBytes   = sectorBytes - sectorHeaderBytes - crc32.Size

	// Each append starts a block, so that the kernel never writes a synced one again.
	blockSectors = 4096 / sectorBytes
)

// A sector holds a part of an append.
type sector struct {
	sectorHeader
	data []byte
}

// A sectorHeader is the same in all sectors of one append, and zero in an unused one.
type sectorHeader struct {
	lap   uint64
	first int // the append's first sector
	size  int // of the append's data, in bytes
}

func sectorsFor(size int) int { return (size + sectorDataBytes - 1) / sectorDataBytes }

// afterAppend returns the sector at which the next append starts.
func afterAppend(first, size int) int {
	return first + (sectorsFor(size)+blockSectors-1)/blockSectors*blockSectors
}

// sectorChecksum covers the sector's number too, so it is wrong in any other place.
func sectorChecksum(number int, raw []byte) uint32 {
	return crc32.Update(uint32(number), castagnoli, raw[:sectorBytes-crc32.Size])
}

func encodeSectors(header sectorHeader, count int, data []byte) []byte {
	out := make([]byte, count*sectorBytes)
	for i := range count {
		raw := out[i*sectorBytes:][:sectorBytes]
		binary.BigEndian.PutUint64(raw, header.lap)
		binary.BigEndian.PutUint32(raw[8:], uint32(header.first))
		binary.BigEndian.PutUint32(raw[12:], uint32(header.size))
		data = data[copy(raw[sectorHeaderBytes:][:sectorDataBytes], data):]
		binary.BigEndian.PutUint32(raw[sectorBytes-crc32.Size:], sectorChecksum(header.first+i, raw))
	}
	return out
}

func emptyJournal(sectors int) []byte { return encodeSectors(sectorHeader{}, sectors, nil) }

func encodeAppend(lap uint64, first int, data []byte) []byte {
	return encodeSectors(sectorHeader{lap, first, len(data)}, sectorsFor(len(data)), data)
}

// decodeSectors stops at the first that is damaged.
func decodeSectors(contents []byte) (sectors []sector, _ error) {
	for i := range len(contents) / sectorBytes {
		raw := contents[i*sectorBytes:][:sectorBytes]
		if binary.BigEndian.Uint32(raw[sectorBytes-crc32.Size:]) != sectorChecksum(i, raw) {
			return sectors, journalDamage("sector %d has a wrong checksum", i)
		}
		header := sectorHeader{binary.BigEndian.Uint64(raw), int(binary.BigEndian.Uint32(raw[8:])), int(binary.BigEndian.Uint32(raw[12:]))}
		sectors = append(sectors, sector{header, raw[sectorHeaderBytes:][:sectorDataBytes]})
	}
	return sectors, nil
}

// decodeLap returns the entries of a lap, without a torn last append. With an error, it
// returns those before the damage.
func decodeLap(contents []byte, lap uint64) (entries []*raft.Log, _ error) {
	sectors, damage := decodeSectors(contents)
	next := 0
	for data := appendAt(sectors, lap, next); data != nil; data = appendAt(sectors, lap, next) {
		var more []*raft.Log
		if err := record.Unseal(data, &more); err != nil {
			return entries, journalDamage("the append at sector %d is %v", next, err)
		}
		entries, next = append(entries, more...), afterAppend(next, len(data))
	}
	for _, s := range sectors {
		if s.lap > lap {
			return entries, journalDamage("it is newer than %s", dbFile)
		} else if s.lap == lap && s.first > next {
			return entries, journalDamage("the append at sector %d is lost, and a later one is there", next)
		}
	}
	return entries, damage
}

// appendAt returns the data of the append that starts at first, or nil if it is not all there.
func appendAt(sectors []sector, lap uint64, first int) (data []byte) {
	for _, s := range sectors[min(first, len(sectors)):] {
		if s.lap != lap || s.first != first || s.size == 0 {
			break
		}
		if data = append(data, s.data...); len(data) >= s.size {
			return data[:s.size]
		}
	}
	return nil
}

func journalDamage(format string, args ...any) error {
	return fmt.Errorf("the file %s is %w: %s", journalName, record.ErrDamaged, fmt.Sprintf(format, args...))
}
