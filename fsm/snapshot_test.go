package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/dump"
	"github.com/nsd/nsd/internal/state/idempotency"
	"github.com/nsd/nsd/internal/table/record"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func TestSameLogSameState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restored := newNode(t), newNode(t)
		views := map[*state.State]api.Hash{}
		for _, entry := range draw(t, rapid.SliceOfN(anEntry, 10, 25)) {
			if draw(t, rapid.Bool()) {
				snapshot := restored.snapshot()
				restored = newNode(t)
				must(t, restored.Restore(bytes.NewReader(snapshot)))
			}
			equal(t, restored.apply(entry), steady.apply(entry))
			view := steady.View()
			views[view] = view.Hash()
			equal(t, restored.whole().Hash(), views[view])
			equal(t, restored.whole().Bytes(), view.Bytes()) // or the quota would vary
		}
		for view, hash := range views { // later entries left them alone
			equal(t, view.Hash(), hash)
		}
	})
}

func TestHashSeesEveryChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := newNode(t)
		for _, op := range draw(t, rapid.SliceOfN(anOpOf(allOps), 10, 20)) {
			before, x := n.whole().Hash(), n.tx()
			x.applyAll([]api.Op{op})
			differs := n.whole().Hash() != before
			if register, ok := op.(api.Register); ok && register.Incarnation != 0 && !differs {
				continue // a live member that registers again counts as a change, so that its reply is kept
			}
			equal(t, differs, x.changed)
		}
	})
}

func TestViewBesideAWriter(t *testing.T) {
	n := busyNode(t)
	var readers sync.WaitGroup
	defer readers.Wait()
	for round := range 20 {
		view := n.View()
		want := view.Hash()
		readers.Go(func() {
			if err := dump.Write(io.Discard, view.Default(), ""); err != nil || view.Hash() != want {
				t.Errorf("the view at %d changed (dump: %v)", want.Index, err)
			}
		})
		for i := range 20 {
			name := fmt.Sprint(round, "-", i)
			n.run(keyed(name, tagOf(name), api.CreateJob{Name: &name, Parent: new(uint32(0))},
				api.AddNodes{Names: []string{name}}, api.ReserveVpids{Count: 1}, api.DeleteJob{Job: uint32(round * i)}))
		}
		n.tick(idempotency.KeepMs / 3)
	}
}

// damaged yields every truncation and bit flip of data, and data with a byte more.
func damaged(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for bit := range 8 * len(data) {
			flipped := slices.Clone(data)
			flipped[bit/8] ^= 1 << (bit % 8)
			if !yield(fmt.Sprint("bit ", bit, " flipped"), flipped) {
				return
			}
		}
		for size := range data {
			if !yield(fmt.Sprint("cut to ", size), data[:size]) {
				return
			}
		}
		yield("a byte more", append(slices.Clone(data), 0))
	}
}

func TestDamagedSnapshotIsRefused(t *testing.T) {
	n := newNode(t)
	n.do(tagOf("kept"))
	before := n.View().Hash()
	for how, bad := range damaged(busyNode(t).snapshot()) {
		err := n.Restore(bytes.NewReader(bad))
		if !errors.Is(err, record.ErrDamaged) && !errors.Is(err, record.ErrNewer) {
			t.Fatalf("%s: got %v", how, err)
		}
	}
	equal(t, n.View().Hash(), before)
	equal(t, n.do(tagOf("kept")), Result{Reply: api.Tag{Tag: 2000, Name: "kept"}})
}

func TestDamagedEntryIsRefused(t *testing.T) {
	m := New()
	for how, bad := range damaged(entryOf(Header{Term: 1, ElapsedMs: 5}, keyed("k", tagOf("a")))) {
		if _, _, err := m.Apply(1, 1, bad); !errors.Is(err, record.ErrDamaged) {
			t.Fatalf("%s: got %v", how, err)
		}
	}
	equal(t, state.Of(m).View().Hash(), state.Of(New()).View().Hash())
}

func TestNewerSnapshotSaysSo(t *testing.T) {
	snapshot := busyNode(t).snapshot()
	snapshot[len("nsdstate")] = record.Format + 1
	if _, err := state.Load(bytes.NewReader(snapshot)); !errors.Is(err, record.ErrNewer) {
		t.Fatalf("got %v", err)
	}
}

// checkLoad holds that whatever loads can be used, and saved in a form that loads.
func checkLoad(t *testing.T, snapshot []byte) {
	n := newNode(t)
	if n.Restore(bytes.NewReader(snapshot)) != nil {
		return
	}
	for _, kind := range dumpKinds {
		must(t, dump.Write(io.Discard, n.live(), kind))
	}
	for job := range n.live().Jobs.List(0) {
		below, err := n.live().Jobs.Descendants(job.Job, 0)
		must(t, err)
		_ = slices.Collect(below)
	}
	n.run(keyed("", samples...))
	again, err := state.Load(bytes.NewReader(n.snapshot()))
	must(t, err)
	equal(t, again.Hash(), n.whole().Hash())
}

func FuzzSnapshot(f *testing.F) {
	f.Add(newNode(f).snapshot())
	f.Add(busyNode(f).snapshot())
	f.Fuzz(checkLoad)
}

// FuzzSnapshotRows repairs the checksums, so that damage reaches the rows.
func FuzzSnapshotRows(f *testing.F) {
	f.Add(busyNode(f).snapshot())
	f.Fuzz(func(t *testing.T, snapshot []byte) { checkLoad(t, withChecksums(snapshot)) })
}

func withChecksums(snapshot []byte) []byte {
	snapshot = slices.Clone(snapshot)
	var crc uint32
	for rest := snapshot[min(len(snapshot), len("nsdstate")+1):]; len(rest) >= 8; {
		end := 8 + min(int(binary.BigEndian.Uint32(rest)), len(rest)-8)
		crc = crc32.Update(crc, castagnoli, rest[8:end])
		binary.BigEndian.PutUint32(rest[4:], crc)
		rest = rest[end:]
	}
	return snapshot
}

func TestRepairedChecksumsReachTheRows(t *testing.T) {
	edited := bytes.Replace(busyNode(t).snapshot(), []byte("particle"), []byte("molecule"), 1)
	s, err := state.Load(bytes.NewReader(withChecksums(edited)))
	must(t, err)
	_, found := s.Default().Types.Lookup("molecule")
	equal(t, found, true)
}
