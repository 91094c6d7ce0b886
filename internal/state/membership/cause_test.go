package membership

import (
	"testing"

	"github.com/nsd/nsd/api"
)

// trio has a, b and c ranked on hosts of their own, with two slots each.
func trio(t *testing.T, spares ...string) *fixture {
	r := newFixture(t, workers(3, 3))
	for _, id := range append([]string{"a", "b", "c"}, spares...) {
		r.register(api.Register{ID: id, Host: "host-" + id, Slots: new(uint32(2))})
	}
	r.pass(60_000)
	return r
}

func exit1(id string) *api.Failure { return &api.Failure{Host: "host-" + id, Message: "exit status 1"} }

// crash reports that a member's own process has failed.
func (r *fixture) crash(id string) {
	r.t.Helper()
	is(r.t, r.Reform(r, api.Reform{Generation: r.job().Generation, Failure: exit1(id), Member: id}), nil)
}

func (r *fixture) kill(id string) {
	r.t.Helper()
	is(r.t, errOf(r.Unregister(r, api.Unregister{ID: id, Reason: "it was killed"})), nil)
}

func (r *fixture) rejoinAll() {
	for _, m := range r.list() {
		if m.State == api.Registered {
			r.rejoin(m.ID)
		}
	}
}

func (r *fixture) kinds() (kinds []api.EventKind) {
	for _, e := range r.events {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

func TestCause(t *testing.T) {
	lostC := func(how string) *api.Failure {
		return &api.Failure{Rank: new(uint32(4)), Host: "host-c", Message: `the node "c" ` + how}
	}
	abort := func(r *fixture) { is(r.t, r.Abort(r, api.Abort{Failure: exit1("a"), Member: "a"}), nil) }
	for name, c := range map[string]struct {
		story func(*fixture)
		want  *api.Failure
	}{
		"a crash alone":           {func(r *fixture) { r.crash("a") }, exit1("a")},
		"a timeout, then a crash": {func(r *fixture) { r.timeOut("c"); r.crash("a") }, lostC("timed out")},
		"a leave, then a crash":   {func(r *fixture) { r.leave("c", false); r.crash("a") }, exit1("a")},
		"a success, then a crash": {func(r *fixture) { r.leave("c", true); r.crash("a") }, exit1("a")},
		"the first of two losses": {func(r *fixture) { r.timeOut("c"); r.pass(1); r.timeOut("b"); r.crash("a") }, lostC("timed out")},
		"a loss that was mended": {func(r *fixture) {
			r.timeOut("c")
			r.register(api.Register{ID: "c", Host: "host-c", Slots: new(uint32(2))})
			r.crash("a")
		}, exit1("a")},
		"a kill that is told late":   {func(r *fixture) { r.crash("a"); r.kill("c"); r.kill("b") }, lostC("was lost: it was killed")},
		"a silence from before":      {func(r *fixture) { r.crash("a"); r.pass(29_000); r.timeOut("c") }, lostC("timed out")},
		"a silence from after":       {func(r *fixture) { r.crash("a"); r.pass(35_000); r.timeOut("c") }, exit1("a")},
		"a kill after its return":    {func(r *fixture) { r.crash("a"); r.rejoin("c"); r.kill("c") }, exit1("a")},
		"a kill of the same node":    {func(r *fixture) { r.crash("a"); r.kill("a") }, exit1("a")},
		"a kill of a spare":          {func(r *fixture) { r.crash("a"); r.kill("d") }, exit1("a")},
		"a leave after the crash":    {func(r *fixture) { r.crash("a"); r.leave("c", false) }, exit1("a")},
		"a slow return":              {func(r *fixture) { r.crash("a"); r.pass(api.DefaultRejoinMs) }, exit1("a")},
		"a kill after the abort":     {func(r *fixture) { abort(r); r.leave("b", false); r.kill("c") }, lostC("was lost: it was killed")},
		"a crash named by its host":  {func(r *fixture) { r.reform(1, exit1("a")); r.kill("c") }, lostC("was lost: it was killed")},
		"a peer's word of the kill":  {func(r *fixture) { r.kill("c"); r.reform(1, lostC("left")) }, lostC("was lost: it was killed")},
		"a peer's word of a timeout": {func(r *fixture) { r.timeOut("c"); r.reform(1, lostC("is gone")) }, lostC("is gone")},
	} {
		t.Run(name, func(t *testing.T) {
			r := trio(t, "d")
			c.story(r)
			equal(t, r.job().LastFailure, c.want)
			var failures []*api.Failure
			for _, e := range r.events {
				if e.Kind == api.EventFailure {
					failures = append(failures, &api.Failure{Rank: e.Rank, Host: e.Host, Message: e.Message})
				}
			}
			equal(t, failures, []*api.Failure{c.want})
		})
	}
}

func TestANodeThatKeepsFailingMakesWay(t *testing.T) {
	r := trio(t, "d", "e")
	for _, round := range []struct {
		crashes string
		then    []string
	}{
		{"a", []string{"a", "b", "c"}},
		{"b", []string{"a", "b", "c"}},
		{"a", []string{"a", "b", "c"}}, // twice, but not in a row
		{"a", []string{"b", "c", "d"}},
		{"b", []string{"b", "c", "d"}},
		{"b", []string{"c", "d", "e"}}, // e has waited longer than a
		{"c", []string{"c", "d", "e"}},
		{"c", []string{"a", "d", "e"}},
	} {
		r.crash(round.crashes)
		r.rejoinAll()
		equal(t, r.ranked(), round.then)
	}
	equal(t, r.events[len(r.events)-1].Message,
		`size 3, world size 6; "c" was the first to fail 2 times in a row, and gave its place to "a"`)
}

func TestAFailingNodeStaysUntilThereIsASpare(t *testing.T) {
	r := trio(t)
	for range 3 {
		r.crash("a")
		r.rejoinAll()
		equal(t, r.ranked(), []string{"a", "b", "c"})
	}
	r.join("d")
	r.crash("a")
	r.rejoinAll()
	equal(t, r.ranked(), []string{"b", "c", "d"})
}

func TestAFailureThatALossCausedIsNoStrike(t *testing.T) {
	r := trio(t, "d", "e")
	r.crash("a")
	r.rejoinAll()
	r.crash("a")
	r.rejoin("a")
	r.kill("c")
	r.rejoinAll()
	equal(t, r.ranked(), []string{"a", "b", "d"})
}

func TestExclude(t *testing.T) {
	for _, name := range []string{"b", "host-b"} {
		r := trio(t, "d")
		b := r.ref("b")
		is(t, r.Exclude(r, api.Exclude{Name: name}), nil)
		is(t, r.Exclude(r, api.Exclude{Name: name}), nil)
		is(t, r.CheckLive(0, b.ID, b.Incarnation), api.Fenced)
		equal(t, r.gone[b], false)

		r.reform(1, exit1("a")) // a broken connection
		is(t, errOf(r.try(api.Register{ID: "b", Host: "host-b"})), api.Conflict)
		r.rejoinAll()
		equal(t, r.ranked(), []string{"a", "c", "d"})
		equal(t, r.job().Restarts, 0)
		equal(t, r.kinds(), []api.EventKind{api.EventSealed, api.EventExcluded, api.EventReformed, api.EventSealed})

		is(t, r.Exclude(r, api.Exclude{Name: name, Undo: true}), nil)
		r.register(api.Register{ID: "b", Host: "host-b"})
	}
}

func TestExcludeReformsOnlyForWorkThatIsLeft(t *testing.T) {
	r := trio(t, "d")
	is(t, r.Exclude(r, api.Exclude{Name: "d"}), nil)
	equal(t, r.job().Pulse, api.Pulse{State: api.Ready, Generation: 1, Epoch: 2, Alive: 3})
	r.leave("a", true)
	is(t, r.Exclude(r, api.Exclude{Name: "b"}), nil)
	equal(t, r.job().Generation, 1)
}
