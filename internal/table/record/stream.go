package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A stream is the magic, a format byte, and frames. A frame is a length, a
// CRC-32C, a section's name and some of its rows. Each checksum continues the
// one before, and a last frame marks the end, so no frame can go missing. An
// empty section takes no bytes, so older streams stay readable when one is added.
const (
	magic         = "nsdstate"
	endSection    = "end"
	frameHeader   = 8
	frameBytes    = 256 << 10 // a frame is closed once it has this many
	maxFrameBytes = 16 << 20
)

// A Writer writes a stream. After a failure it does nothing, and Close reports it.
type Writer struct {
	w       io.Writer
	section string // of the current frame
	frame   []byte
	crc     uint32
	err     error
}

// NewWriter starts a stream of a format on w.
func NewWriter(w io.Writer, format int) *Writer {
	_, err := w.Write(append([]byte(magic), byte(format)))
	return &Writer{w: w, frame: make([]byte, frameHeader), err: err}
}

// Put adds a row to a section. A section's rows must be put one after the other.
func (w *Writer) Put(section string, row any) {
	if section != w.section {
		w.flush()
		w.section = section
	}
	if w.err != nil {
		return
	}
	if len(w.frame) == frameHeader {
		w.frame = Append(w.frame, section)
	}
	if w.frame = Append(w.frame, row); len(w.frame) >= frameBytes {
		w.flush()
	}
}

func (w *Writer) flush() {
	// Or the log would be compacted in favor of a snapshot that no node can load.
	if size := len(w.frame) - frameHeader; size > maxFrameBytes && w.err == nil {
		w.err = fmt.Errorf("a row makes a frame of %d bytes; the limit is %d", size, maxFrameBytes)
	}
	if payload := w.frame[frameHeader:]; len(payload) > 0 && w.err == nil {
		w.crc = crc32.Update(w.crc, castagnoli, payload)
		binary.BigEndian.PutUint32(w.frame, uint32(len(payload)))
		binary.BigEndian.PutUint32(w.frame[4:], w.crc)
		_, w.err = w.w.Write(w.frame)
	}
	w.frame = w.frame[:frameHeader]
}

// Close ends the stream and returns the first failure.
func (w *Writer) Close() error {
	w.flush()
	w.frame = Append(w.frame, endSection)
	w.flush()
	return w.err
}

// A Reader reads the sections of a stream in the order in which they were
// written. After a failure it does nothing, and Close reports it.
type Reader struct {
	// Format is the one that the stream starts with. No checksum covers it.
	Format int

	r       io.Reader
	section string // of the current frame
	rows    []byte // what is left of it
	crc     uint32
	err     error
}

// NewReader starts to read a stream from r.
func NewReader(r io.Reader) *Reader {
	reader := &Reader{r: r}
	head := reader.take(len(magic) + 1)
	switch {
	case reader.err != nil:
	case string(head[:len(magic)]) != magic:
		reader.err = fmt.Errorf("%w, or not a snapshot or backup of nsd", ErrDamaged)
	default:
		reader.Format, reader.err = int(head[len(magic)]), checkFormat(head[len(magic)])
	}
	reader.nextFrame()
	return reader
}

// Next decodes the next row into the pointer row, if it is of the section.
func (r *Reader) Next(section string, row any) bool {
	if r.err != nil || r.section != section {
		return false
	}
	if r.rows, r.err = Decode(r.rows, row); r.err != nil {
		return false
	}
	if len(r.rows) == 0 {
		r.nextFrame()
	}
	return true
}

// Load lets load read its sections. If it refuses them, the stream is damaged.
func (r *Reader) Load(load func(Next) error) {
	if err := load(r.Next); err != nil {
		r.err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
}

func (r *Reader) nextFrame() {
	head := r.take(frameHeader)
	if r.err != nil {
		return
	}
	size := binary.BigEndian.Uint32(head)
	if size > maxFrameBytes {
		r.err = fmt.Errorf("%w: a frame claims %d bytes", ErrDamaged, size)
	}
	payload := r.take(int(size))
	if r.err != nil {
		return
	}
	if r.crc = crc32.Update(r.crc, castagnoli, payload); r.crc != binary.BigEndian.Uint32(head[4:]) {
		r.err = fmt.Errorf("%w: a checksum is wrong", ErrDamaged)
		return
	}
	r.section = ""
	r.rows, r.err = Decode(payload, &r.section)
}

func (r *Reader) take(n int) []byte {
	if r.err != nil {
		return nil
	}
	buf := make([]byte, n)
	_, r.err = io.ReadFull(r.r, buf)
	if errors.Is(r.err, io.EOF) || errors.Is(r.err, io.ErrUnexpectedEOF) {
		r.err = fmt.Errorf("%w: it is cut off", ErrDamaged)
	}
	return buf
}

// Close returns the first failure, or an error unless all of the stream was read.
func (r *Reader) Close() error {
	switch {
	case r.err != nil:
		return r.err
	case r.section != endSection:
		return fmt.Errorf("%w: it has a section %q", ErrNewer, r.section)
	}
	if n, _ := io.ReadFull(r.r, make([]byte, 1)); n > 0 {
		return fmt.Errorf("%w: bytes follow its end", ErrDamaged)
	}
	return nil
}
