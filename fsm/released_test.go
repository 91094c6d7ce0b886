package fsm

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/record"
)

// readReleased returns bytes that a release wrote. testdata/README.md says how they were made.
func readReleased(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("../testdata", name))
	must(t, err)
	return data
}

// A recording is a log that the release applied.
type recording struct {
	Start []byte // the snapshot that it goes on from, if any
	Steps []step
}

// A step is an entry, and what the release made of it.
type step struct {
	Term       uint64
	Entry      []byte
	Outcomes   [][]byte
	Hash       string // how the hash of the next snapshot begins
	RetryBytes int64  // which decide when the table refuses keys
	Bytes      int64  // the size that quotas count, from format 2 on
}

func releasedHistories(t *testing.T, format int) (histories []recording) {
	unzipped, err := gzip.NewReader(bytes.NewReader(readReleased(t, fmt.Sprintf("format%d/histories.gob.gz", format))))
	must(t, err)
	must(t, gob.NewDecoder(unzipped).Decode(&histories))
	return histories
}

// A failure here means that an old folder would open to another state, or that a released
// server beside this one would get one. Make the change depend on the state's format.
func TestFormat1IsAppliedAsReleased(t *testing.T) { replayReleased(t, 1) }
func TestFormat2IsAppliedAsReleased(t *testing.T) { replayReleased(t, 2) }

func replayReleased(t *testing.T, format int) {
	t.Parallel()
	for i, h := range releasedHistories(t, format) {
		ok := t.Run(fmt.Sprint(i), func(t *testing.T) {
			// One node applies the whole log. The other restarts every few entries.
			steady, restarted := newNode(t), newNode(t)
			if h.Start != nil {
				must(t, steady.Restore(bytes.NewReader(h.Start)))
			}
			for j, s := range h.Steps {
				if j%5 == 0 {
					must(t, restarted.Restore(bytes.NewReader(steady.snapshot())))
				}
				s.replay(t, steady)
				s.replay(t, restarted)
			}
		})
		if !ok {
			return // the rest would mostly repeat it
		}
	}
}

func (s step) replay(t *testing.T, n node) {
	_, commands := s.decode(t)
	index := n.Index() + 1
	_, outcomes, err := n.Apply(index, s.Term, s.Entry)
	must(t, err)
	for i, want := range s.Outcomes {
		if got := outcomes[i].Encode(); !bytes.Equal(got, want) {
			t.Fatalf("entry %d, %#v:\n   today replies %q\nthe release replied %q", index, commands[i].Ops, got, want)
		}
	}
	snapshot := n.snapshot()
	if hash := fmt.Sprintf("%x", sha256.Sum256(snapshot)); hash[:len(s.Hash)] != s.Hash {
		t.Fatalf("entry %d, %#v:\nthe release stored something other than %q", index, commands, snapshot)
	}
	if got := n.View().Default().Retries.Bytes(); got != s.RetryBytes {
		t.Fatalf("entry %d: the retry table counts %d bytes, and the release's %d", index, got, s.RetryBytes)
	}
	if got := n.View().Bytes(); s.Bytes != 0 && got != s.Bytes {
		t.Fatalf("entry %d, %#v:\nthe state counts %d bytes, and the release's %d", index, commands, got, s.Bytes)
	}
}

// decode returns the entry as it was before it was encoded.
func (s step) decode(t *testing.T) (header Header, commands []Command) {
	header, read, err := decodeEntry(s.Entry)
	must(t, err)
	header.Format = int(s.Entry[0])
	for _, l := range read {
		c, err := DecodeCommand(append(record.Append(nil, l.commandHead), l.request...))
		must(t, err)
		if l.Asked != nil { // the recorder's only malformed operation
			c.Asked = append(slices.Clone(c.Ops), api.DefineType{})
		}
		commands = append(commands, c)
	}
	return header, commands
}

// A released server must read what this one logs, and the outcomes that it sends as a leader.
func TestFormat2IsEncodedAsReleased(t *testing.T) {
	succeeded := map[string]bool{}
	for _, h := range releasedHistories(t, 2) {
		for _, s := range h.Steps {
			header, commands := s.decode(t)
			if got := entryOf(header, commands...); !bytes.Equal(got, s.Entry) {
				t.Fatalf("\n  today logs %q\nthe release logged %q", got, s.Entry)
			}
			for i, c := range commands {
				must(t, c.CheckFormat(2))
				outcome, err := c.DecodeOutcome(s.Outcomes[i])
				must(t, err)
				equal(t, outcome.Encode(), s.Outcomes[i])
				for j, r := range outcome.Results {
					if r.Err == nil {
						succeeded[c.Ops[j].OpName()] = true
					}
				}
			}
		}
	}
	equal(t, len(succeeded), 44) // every operation of the release
}

// Other tests compare with these files, so writing one again would hide a break.
func TestReleasedFilesAreUnchanged(t *testing.T) {
	for name, want := range map[string]string{
		"format1/backup":           "d63138d698765e73",
		"format1/contents.txt":     "0fac00242c554e83",
		"format1/data.tar.gz":      "4717b0d5b1d516a2",
		"format1/histories.gob.gz": "624b6048522d4344",
		"format1/log.golden":       "cae54868673a05c6",
		"format1/restored.txt":     "91e11c5e74a7dadd",
		"format2/backup":           "c8f2aa14fe21f012",
		"format2/contents.txt":     "e06032f855d1a825",
		"format2/data.tar.gz":      "74f654ff7631eafa",
		"format2/histories.gob.gz": "6e296d7cf536d4c2",
		"format2/log.golden":       "a78cf5b896d1674f",
		"format2/restored.txt":     "7838520ac8d1c8ab",
		"format3/backup":           "48bd864ed976bf73",
		"format3/contents.txt":     "d1acda66a018d50d",
		"format3/data.tar.gz":      "d2c5f8481b5fa13e",
		"format3/log.golden":       "a7cc09ef14efd705",
		"format3/restored.txt":     "c69ebb86c4b91e14",
		"format3/state.tar.gz":     "785388114cb980bf",
	} {
		if got := fmt.Sprintf("%.8x", sha256.Sum256(readReleased(t, name))); got != want {
			t.Errorf("%s is no longer what the release wrote; restore it from git", name)
		}
	}
}
