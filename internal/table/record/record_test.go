package record

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/nsd/nsd/api"
)

type optional struct {
	Number *uint32 `codec:"number,omitempty"`
	Text   *string `codec:"text,omitempty"`
}

func roundTrip[T any](t *testing.T, value T) {
	t.Helper()
	data := Append(nil, value, true)
	var got T
	rest, err := Decode(data, &got)
	clear(data) // Raft and the reader own their bytes, so got must not point into them
	if err != nil || len(rest) != 1 || !reflect.DeepEqual(got, value) {
		t.Errorf("%#v came back as %#v, with %d bytes left and the error %v", value, got, len(rest), err)
	}
}

func TestValuesRoundTrip(t *testing.T) {
	roundTrip(t, optional{})
	roundTrip(t, optional{new(uint32(0)), new("")})
	roundTrip(t, (*api.Error)(nil))
	roundTrip(t, &api.Error{})
	roundTrip(t, &api.Error{Code: api.Conflict, Message: "taken"})
	roundTrip(t, [][]byte{nil, {}, {1}, {2, 3}})
	roundTrip(t, struct{ Sum [16]byte }{[16]byte{1, 15: 2}})
}

func TestMapsHaveOneEncoding(t *testing.T) {
	m := map[string]int{"a": 1, "b": 2, "c": 3, "d": 4}
	for range 20 {
		if got, want := string(Append(nil, m)), "\x84\xa1a\x01\xa1b\x02\xa1c\x03\xa1d\x04"; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestPooledCodersRecover(t *testing.T) {
	data := Append(nil, optional{new(uint32(70000)), new("text")})
	for size := range data {
		if _, err := Decode(data[:size], new(optional)); err == nil {
			t.Fatalf("decoded the first %d bytes", size)
		}
		roundTrip(t, optional{Text: new("next")})
	}
	defer roundTrip(t, optional{Text: new("next")})
	defer func() {
		if recover() == nil {
			t.Error("encoded a complex number")
		}
	}()
	Append(nil, []any{"before", 1i})
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFalseLengthsAllocateLittle(t *testing.T) {
	for _, kind := range []byte{0xc6, 0xdb, 0xdd, 0xdf} { // bytes, string, array, map
		for _, into := range []any{
			new([]byte), new(string), new([]uint32), new([]string), new([][]byte), new([16]byte),
			new(optional), new([]optional), new(map[string]optional),
		} {
			var err error
			n := allocated(func() { _, err = Decode([]byte{kind, 0x7f, 0xff, 0xff, 0xff, 0xc0}, into) })
			if err == nil || n > 4<<20 {
				t.Errorf("%#x into %T: allocated %d bytes, with the error %v", kind, into, n, err)
			}
		}
	}
}

func streamOf(t *testing.T, rows [][]byte, sections ...string) []byte {
	t.Helper()
	var buf bytes.Buffer
	w := NewWriter(&buf, Format)
	for _, section := range sections {
		Write(w.Put, section, slices.Values(rows))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func readAll(from io.Reader, sections ...string) (rows [][]byte, err error) {
	r := NewReader(from)
	for _, section := range sections {
		ReadAll(r.Next, section, func(row []byte) { rows = append(rows, row) })
	}
	return rows, r.Close()
}

func TestSectionsSpanFramesAndMayBeAbsent(t *testing.T) {
	rows := slices.Repeat([][]byte{make([]byte, frameBytes/3), {1}}, 7)
	got, err := readAll(iotest.HalfReader(bytes.NewReader(streamOf(t, rows, "a", "c"))), "a", "b", "c")
	if err != nil || !reflect.DeepEqual(got, slices.Concat(rows, rows)) {
		t.Fatalf("got %d rows and the error %v", len(got), err)
	}
}

func TestBadStreamsNameTheCause(t *testing.T) {
	rows := [][]byte{{1}}
	one, two := streamOf(t, rows, "a"), streamOf(t, rows, "a", "b")
	start, frame := len(magic)+1, len(two)-len(one)
	for what, c := range map[string]struct {
		from io.Reader
		want error
	}{
		"unknown section": {bytes.NewReader(streamOf(t, rows, "a", "z")), ErrNewer},
		"missing frame":   {bytes.NewReader(slices.Concat(two[:start], two[start+frame:])), ErrDamaged},
		"other file":      {bytes.NewReader([]byte("#!/bin/sh\necho hello\n")), ErrDamaged},
		"failed read":     {io.MultiReader(bytes.NewReader(one[:start]), iotest.ErrReader(io.ErrClosedPipe)), io.ErrClosedPipe},
	} {
		if _, err := readAll(c.from, "a", "b"); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", what, err, c.want)
		}
	}
}

// A flakyWriter fails one write, after so many good ones.
type flakyWriter struct{ good int }

func (w *flakyWriter) Write(p []byte) (int, error) {
	if w.good--; w.good == -1 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestCloseReportsAnyFailedWrite(t *testing.T) {
	for good := range 3 {
		w := NewWriter(&flakyWriter{good}, Format)
		w.Put("a", 1)
		if err := w.Close(); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("after %d good writes: got %v", good, err)
		}
	}
}

func TestUnsealRefusesValuesThatItWouldDrop(t *testing.T) {
	if err := Unseal(Seal(1, 2), new(int)); !errors.Is(err, ErrNewer) {
		t.Fatalf("got %v", err)
	}
}

func TestWriterRefusesWhatCannotBeReadBack(t *testing.T) {
	w := NewWriter(io.Discard, Format)
	w.Put("a", make([]byte, maxFrameBytes))
	if w.Close() == nil {
		t.Fatal("wrote a frame that a reader refuses")
	}
}
