package locks

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

var names = []string{"a", "a/b", "b"}

// A model keeps each lock as one line, of which the first so many hold it.
type model struct {
	live   map[uint64]bool
	lines  map[string][]api.Holder
	limits map[string]uint32
	token  uint64
}

func (m *model) place(name string, lease uint64) int {
	return slices.IndexFunc(m.lines[name], func(h api.Holder) bool { return h.Lease == lease })
}

func (m *model) holders(name string) []api.Holder {
	return m.lines[name][:min(len(m.lines[name]), int(m.limits[name]))]
}

// serve returns the lease that it gave the lock to, if any.
func (m *model) serve(name string) (heir uint64) {
	for i, h := range m.holders(name) {
		if h.FencingToken == 0 {
			m.token++
			m.lines[name][i].FencingToken, heir = m.token, h.Lease
		}
	}
	return heir
}

func (m *model) acquire(op api.AcquireLock) (api.Acquired, error) {
	switch {
	case !m.live[op.Lease]:
		return api.Acquired{}, api.Fenced
	case len(m.lines[op.Name]) > 0 && m.limits[op.Name] != *op.Limit:
		return api.Acquired{}, api.Conflict
	case m.place(op.Name, op.Lease) >= 0:
	case op.Try && len(m.lines[op.Name]) >= int(*op.Limit):
		return api.Acquired{}, nil
	default:
		m.limits[op.Name], m.lines[op.Name] = *op.Limit, append(m.lines[op.Name], api.Holder{Lease: op.Lease, Value: op.Value})
		m.serve(op.Name)
	}
	token := m.lines[op.Name][m.place(op.Name, op.Lease)].FencingToken
	return api.Acquired{Held: token != 0, FencingToken: token}, nil
}

func (m *model) release(name string, lease uint64) *Departure {
	i := m.place(name, lease)
	if i < 0 {
		return nil
	}
	m.lines[name] = slices.Delete(m.lines[name], i, i+1)
	return &Departure{Lock: name, Lease: lease, Heir: m.serve(name)}
}

func (m *model) refusal(lease uint64) error {
	if m.live[lease] {
		return nil
	}
	return api.Fenced
}

func (m *model) locks() (locks []api.Lock) {
	for _, name := range names {
		if holders := m.holders(name); len(holders) > 0 {
			locks = append(locks, api.Lock{Name: name, Limit: m.limits[name], Holders: holders, Waiting: uint64(len(m.lines[name]) - len(holders))})
		}
	}
	return locks
}

func same(t rapid.TB, got any, err error, want any, wantErr error) {
	t.Helper()
	if !errors.Is(err, wantErr) || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v and %v, want %+v and %v", got, err, want, wantErr)
	}
}

func saved(table *Table) []byte {
	var buf bytes.Buffer
	w := record.NewWriter(&buf, record.Format)
	table.Save(w.Put)
	_ = w.Close() // a buffer never fails
	return buf.Bytes()
}

func TestTableFollowsTheModel(t *testing.T) {
	handedOn := 0
	rapid.Check(t, func(t *rapid.T) {
		table, ids := New(), &Counters{}
		m := &model{live: map[uint64]bool{}, lines: map[string][]api.Holder{}, limits: map[string]uint32{}}
		grant := func(*rapid.T) { m.live[table.Grant(ids, api.GrantLease{}).Lease] = true }
		for range 4 {
			grant(t)
		}
		aLease := func() uint64 { return rapid.Uint64Range(1, ids.LastLease+1).Draw(t, "lease") }
		aName := func() string { return rapid.SampledFrom(names).Draw(t, "name") }
		acquire := func(t *rapid.T) {
			op := api.AcquireLock{
				Name: aName(), Lease: aLease(), Value: rapid.SampledFrom([]string{"", "v", "w"}).Draw(t, "value"),
				Limit: new(rapid.SampledFrom([]uint32{1, 1, 2}).Draw(t, "limit")), Try: rapid.IntRange(0, 4).Draw(t, "try") == 4,
			}
			before, may := table.Bytes(), table.WouldAdd(op)
			got, added, err := table.Acquire(ids, op)
			want, wantErr := m.acquire(op)
			same(t, got, err, want, wantErr)
			same(t, added && may, nil, table.Bytes() != before, nil)
		}
		t.Repeat(map[string]func(*rapid.T){
			"grant": grant, "acquire": acquire, "acquire again": acquire, "acquire once more": acquire,
			"release": func(t *rapid.T) {
				op, before := api.ReleaseLock{Name: aName(), Lease: aLease()}, table.Bytes()
				got, err := table.Release(ids, op)
				same(t, got, err, m.release(op.Name, op.Lease), m.refusal(op.Lease))
				same(t, table.Bytes() < before, nil, got != nil, nil)
				if got != nil && got.Heir != 0 {
					handedOn++
				}
			},
			"end": func(t *rapid.T) {
				lease := aLease()
				var want []Departure
				for _, name := range names {
					if left := m.release(name, lease); left != nil {
						want = append(want, *left)
					}
				}
				got, err := table.End(ids, lease)
				same(t, got, err, want, m.refusal(lease))
				delete(m.live, lease)
			},
			"reload": func(t *rapid.T) {
				loaded, r := New(), record.NewReader(bytes.NewReader(saved(table.Clone())))
				r.Load(loaded.Load)
				same(t, saved(loaded), r.Close(), saved(table), nil)
				same(t, loaded.Bytes(), nil, table.Bytes(), nil)
				table = loaded
			},
			"": func(t *rapid.T) {
				same(t, slices.Collect(table.List("", "")), nil, m.locks(), nil)
				same(t, len(slices.Collect(table.Leases(0))), nil, len(m.live), nil)
				for _, name := range names {
					for token := range m.token + 2 {
						held := slices.ContainsFunc(m.holders(name), func(h api.Holder) bool { return h.FencingToken == token })
						same(t, table.CheckHeld(name, token) == nil, nil, held, nil)
					}
				}
			},
		})
	})
	if handedOn == 0 {
		t.Error("no lock was handed on")
	}
}

// BenchmarkHandOn releases a lock and queues again, at two lengths of its queue.
func BenchmarkHandOn(b *testing.B) {
	for _, waiters := range []uint64{10, 10_000} {
		b.Run(fmt.Sprint(waiters), func(b *testing.B) {
			table, ids := New(), &Counters{}
			for range waiters + 1 {
				_, _, _ = table.Acquire(ids, api.AcquireLock{Name: "a", Lease: table.Grant(ids, api.GrantLease{}).Lease})
			}
			for holder := uint64(1); b.Loop(); {
				left, _ := table.Release(ids, api.ReleaseLock{Name: "a", Lease: holder})
				_, _, _ = table.Acquire(ids, api.AcquireLock{Name: "a", Lease: holder})
				holder = left.Heir
			}
		})
	}
}
