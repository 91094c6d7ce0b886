package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/table/record"
)

// modelLog is what a log should hold: each entry's term and size, by its index.
type modelLog map[uint64][2]int

func (m modelLog) bounds() (first, last uint64) {
	for index := range m {
		first, last = min(cmp.Or(first, index), index), max(last, index)
	}
	return first, last
}

// A crashRun makes random changes to a journal on a model disk.
type crashRun struct {
	disk    *modelDisk
	journal *journal
	script  *rand.Rand
	term    int // is new with each append, so an entry that comes back is known
	// acknowledged is the log after the last call that returned, and attempted after the last that began.
	acknowledged, attempted modelLog
}

func (r *crashRun) open() (*journal, error) {
	lap, err := get[uint64](&stable{db: r.disk, disk: new(disk)}, lapKey)
	j := &journal{db: r.disk}
	return j, cmp.Or(err, j.load(bytes.Clone(r.disk.cache), lap))
}

func (r *crashRun) append(from uint64, count, size int) error {
	r.term++
	var entries []*raft.Log
	for i := range uint64(count) {
		entries = append(entries, &raft.Log{Index: from + i, Term: uint64(r.term), Data: bytes.Repeat([]byte{byte(r.term)}, size)})
		r.attempted[from+i] = [2]int{r.term, size}
	}
	return r.journal.StoreLogs(entries)
}

func (r *crashRun) delete(from, to uint64) error {
	maps.DeleteFunc(r.attempted, func(index uint64, _ [2]int) bool { return from <= index && index <= to })
	return r.journal.DeleteRange(from, to)
}

func (r *crashRun) change() error {
	first, last := r.acknowledged.bounds()
	some := first + r.script.Uint64N(last-first+1)
	switch r.script.IntN(14) {
	case 0, 1:
		return r.delete(max(some, last-min(last, 2)), last)
	case 2:
		return r.delete(first, some)
	case 3: // too large for the journal
		return r.append(last+1, 1, 5000)
	case 4: // out of order, as after a snapshot
		return r.append(max(first, 2)-1, 1, 10)
	case 5: // after a gap, as for a snapshot that is ahead of the log
		return r.append(last+2, 1, 10)
	}
	return r.append(last+1, 1+r.script.IntN(2), r.script.IntN(1500))
}

// live recovers, and makes changes until the process crashes after so many steps.
func (r *crashRun) live(steps, changes int) (err error) {
	r.disk.stepsLeft = steps
	if r.journal, err = r.open(); err != nil {
		return err
	}
	if err := r.journal.start(r.disk, modelSectors); err != nil {
		return err
	}
	if r.acknowledged, err = r.check(r.journal); err != nil {
		return err
	}
	for range changes {
		r.attempted = maps.Clone(r.acknowledged)
		if err := r.change(); err != nil {
			return cmp.Or(r.checkStopped(), err)
		}
		r.acknowledged = r.attempted
		if _, err := r.check(r.journal); err != nil {
			return err
		}
	}
	r.attempted = r.acknowledged
	return nil
}

// checkStopped takes the crash for an error of a disk that then works again. No append may
// follow that, since a sync that succeeds says nothing of what the failed one has dropped.
func (r *crashRun) checkStopped() error {
	if r.disk.crashedIn == "delete" { // which leaves the journal alone
		return nil
	}
	r.disk.stepsLeft = math.MaxInt
	if _, last := r.acknowledged.bounds(); r.journal.StoreLogs([]*raft.Log{{Index: last + 1}}) == nil {
		return fmt.Errorf("an append was acknowledged after a failed %s", r.disk.crashedIn)
	}
	return nil
}

// check wants all that was acknowledged, with the change that was under way whole or not at all.
func (r *crashRun) check(j *journal) (modelLog, error) {
	got := modelLog{}
	var entry raft.Log
	for index := range uint64(modelIndexes) {
		if j.GetLog(index, &entry) != nil {
			continue
		}
		if entry.Index != index || bytes.Count(entry.Data, []byte{byte(entry.Term)}) != len(entry.Data) {
			return nil, fmt.Errorf("entry %d is garbled", index)
		}
		got[index] = [2]int{int(entry.Term), len(entry.Data)}
	}
	if !maps.Equal(got, r.acknowledged) && !maps.Equal(got, r.attempted) {
		return nil, fmt.Errorf("the log holds %v, not %v or %v", got, r.acknowledged, r.attempted)
	}
	first, _ := j.FirstIndex()
	last, _ := j.LastIndex()
	if wantFirst, wantLast := got.bounds(); first != wantFirst || last != wantLast {
		return nil, fmt.Errorf("the log holds %v, and says %d to %d", got, first, last)
	}
	return got, nil
}

// crashAt plays a seed's script, with a crash after so many steps, one in the recovery
// from that, and one soon after. It returns where the first came, or "" if the script ended.
func crashAt(seed uint64, step int, bug string) (crashedIn string, _ error) {
	random := rand.New(rand.NewPCG(seed, uint64(step)))
	r := &crashRun{disk: newModelDisk(random, bug), script: rand.New(rand.NewPCG(seed, 0))}
	for life, steps := range []int{step, step % 5, random.IntN(40), math.MaxInt} {
		changes := 4
		if life == 0 {
			changes = 24
		}
		if err := r.live(steps, changes); err != nil && !errors.Is(err, errCrashed) {
			return "", fmt.Errorf("seed %d, step %d, life %d: %w", seed, step, life, err)
		}
		if life == 0 {
			crashedIn = r.disk.crashedIn
		}
		if random.IntN(4) > 0 { // or else it was only killed, and its writes stay in the cache
			r.disk.cutPower()
		}
		reader, err := r.open()
		if err == nil {
			_, err = r.check(reader)
		}
		if err != nil {
			return "", fmt.Errorf("seed %d, step %d, a reader after life %d: %w", seed, step, life, err)
		}
	}
	return crashedIn, nil
}

func crashAtEveryStep(seeds int, bug string) (crashes map[string]int, _ error) {
	crashes = map[string]int{}
	for seed := range uint64(seeds) {
		for step := 0; ; step++ {
			crashedIn, err := crashAt(seed, step, bug)
			if err != nil {
				return nil, err
			} else if crashedIn == "" {
				break
			}
			crashes[crashedIn]++
		}
	}
	return crashes, nil
}

func TestTheJournalSurvivesAPowerCutAtEveryStep(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("NSD_JOURNAL_SEEDS"), "8"))
	must(t, err)
	crashes, err := crashAtEveryStep(seeds, "")
	if must(t, err); len(crashes) != 5 {
		t.Error("a kind of step had no crash")
	}
	t.Log(crashes)
}

func TestPlantedBugsOfTheJournalAreCaught(t *testing.T) {
	t.Parallel()
	for _, bug := range []string{"no sync", "no new lap", "a move drops an entry"} {
		if _, err := crashAtEveryStep(2, bug); err == nil {
			t.Errorf("%q went unnoticed", bug)
		}
	}
}

// threeAppends returns a journal's file in its second lap, before and after three appends of four sectors.
func threeAppends(t *testing.T) (before, after []byte) {
	r := &crashRun{disk: newModelDisk(nil, ""), attempted: modelLog{}}
	must(t, r.live(math.MaxInt, 0))
	for i := range uint64(7) {
		if i == 4 {
			before = bytes.Clone(r.disk.synced)
		}
		must(t, r.append(i+1, 1, 3*sectorBytes))
	}
	return before, r.disk.synced
}

func TestOnlyTheLastAppendMayBeTorn(t *testing.T) {
	t.Parallel()
	before, after := threeAppends(t)
	for torn := range 3 {
		for lost := 1; lost < 1<<4; lost++ { // each set of its sectors
			contents := bytes.Clone(after)
			for i := range 4 {
				if at := (torn*blockSectors + i) * sectorBytes; lost&(1<<i) != 0 {
					copy(contents[at:at+sectorBytes], before[at:])
				}
			}
			if entries, err := decodeLap(contents, 2); len(entries) != torn || errors.Is(err, record.ErrDamaged) != (torn < 2) {
				t.Errorf("append %d without the sectors %04b: got %d entries and %v", torn, lost, len(entries), err)
			}
		}
	}
}

func TestADamagedSectorIsNeverTakenForATornOne(t *testing.T) {
	t.Parallel()
	_, whole := threeAppends(t)
	refused := func(what string, at int, damage func(from []byte)) {
		contents := bytes.Clone(whole)
		damage(contents[at:])
		if entries, err := decodeLap(contents, 2); !errors.Is(err, record.ErrDamaged) {
			t.Errorf("%s at byte %d: got %d entries and %v", what, at, len(entries), err)
		}
	}
	for at := 0; at < len(whole); at += 7 {
		refused("a flipped bit", at, func(from []byte) { from[0] ^= 1 << (at % 8) })
	}
	for at := sectorBytes; at < len(whole); at += sectorBytes {
		refused("zeros", at, func(from []byte) { clear(from[:sectorBytes]) })
		refused("zeros to the end", at, func(from []byte) { clear(from) })
		refused("another sector", at, func(from []byte) { copy(from, whole[at-sectorBytes:at]) })
	}
}
