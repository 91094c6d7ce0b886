package fsm

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/idempotency"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// Values come from small sets, so that operations meet, and from the edges.
var (
	aName = rapid.SampledFrom([]string{"a", "b", "c", "A", "é", "a/b"})
	anID  = rapid.SampledFrom([]uint32{0, 0, 0, 1, 1, 2, 3, 4, api.HighestID - 1, api.HighestID, math.MaxUint32})

	aCount    = rapid.SampledFrom([]uint32{1, 2, 3, api.HighestID, api.HighestID + 1, api.HighestID + 2, math.MaxUint32})
	aLimit    = rapid.SampledFrom([]uint32{0, 1, 2, 4, api.HighestID - 1, api.HighestID})
	aTagLimit = rapid.SampledFrom([]uint32{2000, 2001, 2004, api.HighestTag - 1, api.HighestTag})
)

func draw[T any](t *rapid.T, g *rapid.Generator[T]) T   { return g.Draw(t, "value") }
func maybe[T any](t *rapid.T, g *rapid.Generator[T]) *T { return draw(t, rapid.Ptr(g, true)) }

// A maker draws one kind of valid operation.
type maker func(*rapid.T) api.Op

var nameOps = []maker{
	func(t *rapid.T) api.Op { return api.AssignTag{Name: maybe(t, aName)} },
	func(t *rapid.T) api.Op { return api.AssignTags{Names: draw(t, rapid.SliceOfN(aName, 0, 4))} },
	func(t *rapid.T) api.Op { return api.DefineType{Name: draw(t, aName)} },
	func(t *rapid.T) api.Op { return api.CreateCell{Site: draw(t, aName), Resource: draw(t, aName)} },
	func(t *rapid.T) api.Op {
		return api.AddNodes{Cell: draw(t, anID), Names: draw(t, rapid.SliceOfN(aName, 0, 4))}
	},
	func(t *rapid.T) api.Op {
		return api.CreateJob{Name: maybe(t, aName), Cell: maybe(t, anID), Parent: maybe(t, anID), Renew: draw(t, rapid.Bool())}
	},
	func(t *rapid.T) api.Op { return api.DeleteJob{Job: draw(t, anID), Force: draw(t, rapid.Bool())} },
	func(t *rapid.T) api.Op { return api.ReserveVpids{Job: draw(t, anID), Count: draw(t, aCount)} },
	func(*rapid.T) api.Op { return api.CreateName{} },
	func(t *rapid.T) api.Op {
		return api.SetLimits{
			MaxTag: maybe(t, aTagLimit), MaxType: maybe(t, aLimit), MaxCell: maybe(t, aLimit),
			MaxNode: maybe(t, aLimit), MaxJob: maybe(t, aLimit), MaxVpid: maybe(t, aLimit),
		}
	},
}

// allOps feeds the tests that hold for any operation. A new area adds its list here.
var allOps = slices.Concat(nameOps, memberOps, metaOps, taskOps, namespaceOps, lockOps, []maker{
	func(t *rapid.T) api.Op { return state.Upgrade{Format: draw(t, rapid.IntRange(1, record.Format))} },
})

func anOpOf(makers []maker) *rapid.Generator[api.Op] {
	return rapid.Custom(func(t *rapid.T) api.Op {
		// A wide draw, as rapid favours the low end of a narrow one.
		return makers[draw(t, rapid.IntRange(0, 1<<16))%len(makers)](t)
	})
}

var aCommand = rapid.Custom(func(t *rapid.T) Command {
	return Command{
		Namespace: draw(t, rapid.SampledFrom([]string{"", "", "", "a", "b"})),
		Ops:       draw(t, rapid.SliceOfN(anOpOf(allOps), 1, 4)),
		Batch:     draw(t, rapid.Bool()),
		Key:       draw(t, rapid.SampledFrom([]string{"", "", "k1", "k2", "k3"})),
		Wait:      draw(t, rapid.SampledFrom([]time.Duration{0, api.MaxWait})),
	}
})

var anEntry = rapid.Custom(func(t *rapid.T) []byte {
	return entryOf(Header{
		Term:      draw(t, rapid.SampledFrom([]uint64{1, 1, 1, 2})),
		ElapsedMs: draw(t, rapid.SampledFrom([]int64{0, 1, idempotency.KeepMs / 2, idempotency.KeepMs})),
		Full:      draw(t, rapid.SampledFrom([]string{"", "", "", "the disk is full"})),
	}, draw(t, rapid.SliceOfN(aCommand, 0, 3))...)
})

// coversAllOperations fails unless names has each row of the dispatch table.
func coversAllOperations(t *testing.T, names []string) {
	t.Helper()
	equal(t, slices.Compact(slices.Sorted(slices.Values(names))), slices.Sorted(maps.Keys(operations)))
}

func TestEveryOperationIsGenerated(t *testing.T) {
	var names []string
	for i := range 50 * len(allOps) {
		op := anOpOf(allOps).Example(i)
		must(t, op.Validate())
		names = append(names, op.OpName())
	}
	coversAllOperations(t, names)
}
