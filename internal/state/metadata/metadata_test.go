package metadata_test

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/metadata"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

var (
	jobs    = []*uint32{nil, new(uint32(0)), new(uint32(math.MaxUint32))}
	aJob    = rapid.SampledFrom(jobs)
	keys    = []string{"a", "a/b", "a/c", "b"}
	aKey    = rapid.SampledFrom(keys)
	aPrefix = rapid.SampledFrom([]string{"", "a", "a/", "a/c", "c"})
	aValue  = rapid.SampledFrom([]string{"", "7", "-9223372036854775808", "9223372036854775808", "0x1", "1_0", "\xff"})
	anOwner = rapid.Uint64Range(0, 2)
)

type value struct {
	api.Meta
	incarnation uint64
}

// A model keeps the keys in plain maps, beside the store that must agree with it.
type model struct {
	store   *metadata.Store
	keys    map[*uint32]map[string]value
	version uint64
}

func equal[T any](t rapid.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

// refused checks that err has the code if it should, and is nil otherwise.
func refused(t rapid.TB, err error, code api.Code, should bool) bool {
	t.Helper()
	if should && !errors.Is(err, code) || !should && err != nil {
		t.Fatalf("got %v; should it be %s: %v", err, code, should)
	}
	return should
}

func (m *model) set(job *uint32, key, text, owner string, incarnation uint64) uint64 {
	m.version++
	m.keys[job][key] = value{api.Meta{Key: key, Value: []byte(text), Version: m.version, Owner: owner}, incarnation}
	return m.version
}

func (m *model) deleteWhere(job *uint32, match func(value) bool) (gone []string) {
	for _, key := range slices.Sorted(maps.Keys(m.keys[job])) {
		if match(m.keys[job][key]) {
			gone = append(gone, key)
			delete(m.keys[job], key)
		}
	}
	return gone
}

func (m *model) Put(t *rapid.T) {
	op := api.PutMeta{Job: aJob.Draw(t, "job"), Key: aKey.Draw(t, "key"), Value: []byte(aValue.Draw(t, "value"))}
	if owner := anOwner.Draw(t, "owner"); owner > 0 && op.Job != nil {
		op.Owner, op.Incarnation = "w", owner
	}
	old, exists := m.keys[op.Job][op.Key]
	holds := true
	switch rapid.IntRange(0, 5).Draw(t, "condition") {
	case 2:
		op.IfAbsent, holds = true, !exists
	case 3:
		op.IfExists, holds = true, exists
	case 4:
		op.IfVersion, holds = &old.Version, exists
	case 5:
		op.IfVersion, holds = new(old.Version-1), false
	}
	if got, err := m.store.Put(op); !refused(t, err, api.PreconditionFailed, !holds) {
		equal(t, got.Version, m.set(op.Job, op.Key, string(op.Value), op.Owner, op.Incarnation))
	}
}

func (m *model) Add(t *rapid.T) {
	op := api.AddMeta{Job: aJob.Draw(t, "job"), Key: aKey.Draw(t, "key")}
	op.Add = rapid.SampledFrom([]int64{0, 1, -1, math.MaxInt64, math.MinInt64}).Draw(t, "add")
	old, exists := m.keys[op.Job][op.Key]
	sum, ok := new(big.Int), true
	if exists {
		_, ok = sum.SetString(string(old.Value), 10)
	}
	ok = ok && sum.IsInt64() && sum.Add(sum, big.NewInt(op.Add)).IsInt64()
	if got, err := m.store.Add(op); !refused(t, err, api.Conflict, !ok) {
		equal(t, got, api.Counter{Value: sum.Int64(), Version: m.set(op.Job, op.Key, sum.String(), old.Owner, old.incarnation)})
	}
}

func (m *model) Delete(t *rapid.T) {
	op := api.DeleteMeta{Job: aJob.Draw(t, "job"), Key: aKey.Draw(t, "key")}
	old, exists := m.keys[op.Job][op.Key]
	holds := true
	switch rapid.IntRange(0, 3).Draw(t, "condition") {
	case 1:
		op.IfExists, holds = true, exists
	case 2:
		op.IfVersion, holds = &old.Version, exists
	case 3:
		op.IfVersion, holds = new(old.Version+1), false
	}
	if got, err := m.store.Delete(op); !refused(t, err, api.PreconditionFailed, !holds) {
		equal(t, got, exists)
		delete(m.keys[op.Job], op.Key)
	}
}

func (m *model) Drop(t *rapid.T) {
	job := rapid.SampledFrom(jobs[1:]).Draw(t, "job")
	m.store.Drop(*job)
	clear(m.keys[job])
}

func (m *model) DeletePrefix(t *rapid.T) {
	job, prefix := aJob.Draw(t, "job"), aPrefix.Draw(t, "prefix")
	equal(t, m.store.DeletePrefix(job, prefix), m.deleteWhere(job, func(v value) bool { return strings.HasPrefix(v.Key, prefix) }))
}

func (m *model) OwnerGoes(t *rapid.T) {
	job, owner := rapid.SampledFrom(jobs[1:]).Draw(t, "job"), rapid.Uint64Range(1, 2).Draw(t, "owner")
	equal(t, m.store.DeleteOwned(*job, owner), m.deleteWhere(job, func(v value) bool { return v.incarnation == owner }))
}

func (m *model) Skip(*rapid.T) {
	m.store.Skip(100)
	m.version += 100
}

func (m *model) Reload(t *rapid.T) {
	var buf bytes.Buffer
	w := record.NewWriter(&buf, record.Format)
	m.store.Clone().Save(w.Put)
	equal(t, w.Close(), nil)
	loaded, r := metadata.New(), record.NewReader(&buf)
	r.Load(loaded.Load)
	equal(t, r.Close(), nil)
	equal(t, loaded.Bytes(), m.store.Bytes())
	m.store = loaded
}

func (m *model) Check(t *rapid.T) {
	prefix, from := aPrefix.Draw(t, "prefix"), aPrefix.Draw(t, "from")
	for _, job := range jobs {
		var listed []api.Meta
		for _, key := range keys {
			want, exists := m.keys[job][key]
			got, err := m.store.Get(job, key)
			refused(t, err, api.NotFound, !exists)
			equal(t, got, want.Meta)
			if exists && key >= from && strings.HasPrefix(key, prefix) {
				listed = append(listed, want.Meta)
			}
		}
		equal(t, slices.Collect(m.store.List(job, prefix, from)), listed)
	}
}

func TestStoreFollowsTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{store: metadata.New(), keys: map[*uint32]map[string]value{}}
		for _, job := range jobs {
			m.keys[job] = map[string]value{}
		}
		for range 20 {
			m.Put(t)
		}
		t.Repeat(rapid.StateMachineActions(m))
	})
}

func TestSkipNeverWraps(t *testing.T) {
	s := metadata.New()
	for i := range uint64(2) {
		s.Skip(math.MaxUint64)
		got, err := s.Put(api.PutMeta{Key: "k"})
		equal(t, err, nil)
		equal(t, got.Version, 1<<62+1+i)
	}
}
