package record

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// Seal is [SealAs] for what is the same in every format.
func Seal(values ...any) []byte { return SealAs(1, values...) }

// SealAs encodes values as a format byte, msgpack, and a CRC-32C of both.
func SealAs(format int, values ...any) []byte {
	data := Append([]byte{byte(format)}, values...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// check refuses what [Seal] of this or an earlier release did not make.
func check(data []byte) error {
	end := len(data) - crc32.Size
	if end < 1 || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return fmt.Errorf("%w: the checksum is wrong", ErrDamaged)
	}
	return checkFormat(data[0])
}

// Unseal checks what [Seal] made and decodes it.
func Unseal(data []byte, pointers ...any) error {
	if err := check(data); err != nil {
		return err
	}
	rest, err := Decode(data[1:len(data)-crc32.Size], pointers...)
	if len(rest) > 0 {
		return fmt.Errorf("%w: it has more values than this release knows", ErrNewer)
	}
	return err
}
