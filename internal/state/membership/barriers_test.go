package membership

import (
	"fmt"
	"testing"

	"github.com/nsd/nsd/api"
)

// arrive returns a function that reads the barrier's state.
func (r *fixture) arrive(id string) func() (api.Barrier, error) {
	r.t.Helper()
	op := api.Arrive{Name: "b", Member: id, Incarnation: r.get(id).Incarnation, Generation: r.job().Generation}
	arrival, refusal := r.Arrive(r, op)
	return func() (api.Barrier, error) {
		if refusal != nil {
			return api.Barrier{}, refusal
		}
		return r.Barrier(op, arrival, true)
	}
}

func (r *fixture) expect(look func() (api.Barrier, error), missing ...string) {
	r.t.Helper()
	b, err := look()
	is(r.t, err, nil)
	equal(r.t, b, api.Barrier{Released: missing == nil, Missing: missing})
}

func TestABarrierNamesWhoIsMissing(t *testing.T) {
	r := newFixture(t, workers(3, 3))
	r.join("a", "b", "c", "spare")
	a := r.arrive("a")
	r.expect(r.arrive("a"), "b", "c")
	is(t, errOf(r.arrive("spare")()), api.Conflict)
	b := r.arrive("b")
	r.register(api.Register{ID: "b", Replace: true})
	is(t, errOf(b()), api.Fenced)
	r.expect(r.arrive("c"), "b")
	r.expect(r.arrive("b"))
	r.timeOut("c")
	r.expect(a) // it stays released
	r.reform(1, nil)
	is(t, errOf(a()), api.Conflict)
}

func TestABarrierNamesAtMostAHundred(t *testing.T) {
	r := newFixture(t, workers(150, 150))
	var ids []string
	for i := range 150 {
		ids = append(ids, fmt.Sprint("n", i))
	}
	r.join(ids...)
	r.expect(r.arrive("n0"), ids[1:101]...)
}

func TestABarrierEndsWhenTheJobIsNotReady(t *testing.T) {
	r := newFixture(t, workers(2, 2))
	r.join("a", "b")
	a := r.arrive("a")
	r.leave("b", false)
	is(t, errOf(a()), api.Conflict)
	r.join("b")
	r.expect(a, "b")
}

func TestASlowWaiterSeesAReleaseThatWasDeletedSince(t *testing.T) {
	r := newFixture(t, workers(2, 2))
	r.join("a", "b")
	slow := r.arrive("a")
	r.expect(r.arrive("b"))
	is(t, r.DeleteBarrier(r, api.DeleteBarrier{Name: "b"}), nil)
	next := r.arrive("b")
	r.expect(next, "a")
	r.expect(slow)
	is(t, r.DeleteBarrier(r, api.DeleteBarrier{Name: "b"}), nil)
	is(t, errOf(next()), api.Conflict)
	r.pass(keepReleasedMs)
	equal(t, r.released.Len()+r.open.Len()+r.links.Len(), 0)
}

func TestAGroupCountsItsDrains(t *testing.T) {
	r := newFixture(t, api.CreateJob{})
	r.join("a", "b", "c")
	expect := func(count uint32, drains uint64) {
		t.Helper()
		g, err := r.Group(0, "g")
		is(t, err, nil)
		equal(t, g, api.Group{Count: count, Drains: drains})
	}
	join := func(id string) error { return errOf(r.Join(r, api.JoinGroup{Group: "g", ID: id})) }
	is(t, errOf(r.Leave(r, api.LeaveGroup{Group: "g", ID: "a"})), nil)
	expect(0, 0)
	for _, id := range []string{"a", "a", "b", "c"} {
		is(t, join(id), nil)
	}
	r.rejoin("a")
	expect(3, 0)
	r.timeOut("a")
	r.leave("b", true)
	expect(1, 0)
	r.register(api.Register{ID: "c", Replace: true})
	expect(0, 1)
	is(t, join("a"), api.Fenced)
	is(t, join("c"), nil)
	is(t, errOf(r.Leave(r, api.LeaveGroup{Group: "g", ID: "c"})), nil)
	expect(0, 2)
}
