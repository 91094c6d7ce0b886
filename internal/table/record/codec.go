// Package record is the stored form of the state: msgpack values, sealed into
// log entries or streamed in sections, always with a version and a checksum.
package record

import (
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// Format is the highest that this release reads. A cluster writes its own, which may be lower.
const Format = 3

// Why stored bytes cannot be read.
var (
	ErrDamaged = errors.New("damaged")
	ErrNewer   = errors.New("written by a newer release of nsd")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var handle = func() *codec.MsgpackHandle {
	h := &codec.MsgpackHandle{WriteExt: true}
	h.Canonical = true      // or maps are written in random order, and hashes differ
	h.ErrorIfNoField = true // or a node drops what a newer one applies
	return h
}()

// Coders are costly to make and are needed for every request.
var (
	encoders = sync.Pool{New: func() any { return codec.NewEncoderBytes(new([]byte), handle) }}
	decoders = sync.Pool{New: func() any { return codec.NewDecoderBytes(nil, handle) }}
)

// Append encodes values at the end of buf. It panics on a type that msgpack
// cannot hold, which only a bug can supply.
func Append(buf []byte, values ...any) []byte {
	enc := encoders.Get().(*codec.Encoder)
	defer encoders.Put(enc)
	tail := buf[len(buf):]
	enc.ResetBytes(&tail)
	for _, v := range values {
		enc.MustEncode(v)
	}
	return append(buf, tail...)
}

// Decode fills the zero values that pointers point to from the start of data,
// and returns the rest.
func Decode(data []byte, pointers ...any) ([]byte, error) {
	if len(data) == 0 {
		return nil, fmt.Errorf("%w: a value is missing", ErrDamaged)
	}
	dec := decoders.Get().(*codec.Decoder)
	defer decoders.Put(dec)
	dec.ResetBytes(data)
	for _, p := range pointers {
		if err := dec.Decode(p); err != nil {
			// The checksum held, so these are the bytes that were written.
			return nil, fmt.Errorf("%w: %w", ErrNewer, err)
		}
	}
	return data[dec.NumBytesRead():], nil
}

func checkFormat(format byte) error {
	switch {
	case format == 0:
		return fmt.Errorf("%w: there is no format 0", ErrDamaged)
	case format > Format:
		return fmt.Errorf("%w: it has format %d, and this release reads up to %d", ErrNewer, format, Format)
	}
	return nil
}
