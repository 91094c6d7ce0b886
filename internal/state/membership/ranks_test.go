package membership

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
)

func TestRanksGoByIPAndThenByID(t *testing.T) {
	want := []api.Register{
		{ID: "z", IP: "10.0.0.9"},
		{ID: "node07", IP: "10.0.0.10"},
		{ID: "node7", IP: "::ffff:10.0.0.10"},
		{ID: "node66", IP: "10.0.0.10"},
		{ID: "node100000000000000000000", IP: "10.0.0.10"},
		{ID: "a", IP: "::1"},
	}
	rapid.Check(t, func(t *rapid.T) {
		r := newFixture(t, workers(6, 6))
		for _, op := range rapid.Permutation(want).Draw(t, "order") {
			r.register(op)
		}
		for rank, op := range want {
			equal(t, *r.get(op.ID).Rank, uint32(rank))
		}
	})
}

func TestTheOrderOfIDsIsTotal(t *testing.T) {
	anID := rapid.StringMatching(`[a0-2.]{0,4}`)
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			a, b, c := anID.Draw(t, "a"), anID.Draw(t, "b"), anID.Draw(t, "c")
			equal(t, compareIDs(a, b), -compareIDs(b, a))
			equal(t, compareIDs(a, b) == 0, a == b)
			if compareIDs(a, b) < 0 && compareIDs(b, c) < 0 {
				equal(t, compareIDs(a, c), -1)
			}
		}
	})
}

func TestAnyOrderOfArrivalGivesTheSamePlacements(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ops := make([]api.Register, rapid.IntRange(1, 12).Draw(t, "size"))
		for i := range ops {
			ops[i] = api.Register{
				ID: fmt.Sprint("n", i), IP: fmt.Sprint("10.0.0.", rapid.IntRange(8, 11).Draw(t, "ip")),
				Slots: new(rapid.Uint32Range(1, 4).Draw(t, "slots")),
			}
			if rapid.IntRange(0, 3).Draw(t, "asks") == 0 {
				ops[i].Rank = new(uint32(len(ops) - 1 - i))
			}
		}
		form := func(order []api.Register) *fixture {
			r := newFixture(t, workers(uint32(len(ops)), uint32(len(ops))))
			for _, op := range order {
				r.register(op)
			}
			r.checkInvariants()
			return r
		}
		a, b := form(ops), form(rapid.Permutation(ops).Draw(t, "order"))
		for _, op := range ops {
			equal(t, *a.get(op.ID).Rank, *cmp.Or(op.Rank, b.get(op.ID).Rank))
			equal(t, a.get(op.ID).Placement, b.get(op.ID).Placement)
		}
	})
}

func TestOneReplyTellsAWorkerAll(t *testing.T) {
	r := newFixture(t, api.CreateJob{Roles: map[string]api.Role{"ps": {Min: 1}, "w": {Min: 3}}})
	r.register(api.Register{ID: "n10", Role: new("w"), Host: "b", IP: "10.0.0.2", Slots: new(uint32(4))})
	r.register(api.Register{ID: "n9", Role: new("w"), Host: "b", IP: "10.0.0.2", Slots: new(uint32(2))})
	r.register(api.Register{ID: "ps", Role: new("ps"), Host: "b", IP: "10.0.0.2"})
	r.register(api.Register{ID: "x", Role: new("w"), Data: new("29500")})
	equal(t, r.ranked(), []string{"ps", "x", "n9", "n10"})
	equal(t, *r.get("n10").Placement, api.Placement{
		Size: 3, FirstSlot: 3, WorldSize: 7, LocalRank: 1, LocalSize: 2,
		Ports: &api.PortRange{First: 9483, Last: 10847},
		Root:  api.Root{ID: "x", Host: "10.0.0.1", IP: "10.0.0.1", Data: "29500"},
	})
	equal(t, *r.get("n9").Ports, api.PortRange{First: 8118, Last: 9482})
	equal(t, *r.get("ps").Ports, api.PortRange{First: 10848, Last: 12212})
}

func TestTooFewPortsGiveNone(t *testing.T) {
	op := workers(3, 3)
	op.Ports = &api.PortBlock{First: 9000, Count: 2}
	r := newFixture(t, op)
	r.join("a", "b", "c")
	equal(t, r.get("a").Ports, nil)
}

func TestARankThatCannotBeHadIsRefusedAtOnce(t *testing.T) {
	r := newFixture(t, workers(2, 3))
	ask := func(id string, rank uint32) error { return errOf(r.try(api.Register{ID: id, Rank: &rank})) }
	is(t, ask("a", 1), nil)
	is(t, ask("b", 1), api.Conflict) // taken
	is(t, ask("b", 2), api.Conflict) // not below min
	r.leave("a", false)
	is(t, ask("b", 1), nil)
	r.join("c", "d")
	is(t, ask("e", 0), api.Conflict) // no seat
	equal(t, r.ranked(), []string{"c", "b", "d"})
	equal(t, r.vpids, 4)
}

func TestListsPageAndFilter(t *testing.T) {
	r := newFixture(t, api.CreateJob{Roles: map[string]api.Role{"a": {Min: 1}, "ab": {Min: 2}}})
	is(t, errOf(r.Hosts(0, new("a"), 0)), api.Conflict)
	for _, who := range [][2]string{{"y", "ab"}, {"x", "ab"}, {"z", "a"}, {"spare", "a"}} {
		r.register(api.Register{ID: who[0], Role: &who[1], Host: who[0] + ".lab"})
	}
	ids := func(f Filter, cursor string) (ids []string) {
		members, err := r.List(0, f, cursor)
		is(t, err, nil)
		for m := range members {
			ids = append(ids, m.ID)
		}
		return ids
	}
	equal(t, ids(Filter{}, ""), []string{"z", "spare", "x", "y"})
	equal(t, ids(Filter{}, Position(r.get("spare"))), []string{"spare", "x", "y"})
	equal(t, ids(Filter{Role: new("a")}, ""), []string{"z", "spare"})
	equal(t, ids(Filter{Role: new("ab")}, Position(r.get("y"))), []string{"y"})
	equal(t, ids(Filter{Vpid: new(uint32(1))}, ""), []string{"x"})
	is(t, errOf(r.List(0, Filter{Role: new("b")}, "")), api.BadRequest)
	is(t, errOf(r.Hosts(0, nil, 0)), api.BadRequest)
	hosts, err := r.Hosts(0, new("ab"), 1)
	is(t, err, nil)
	equal(t, slices.Collect(hosts), []api.RankHost{{Rank: 1, Host: "y.lab"}})
}
