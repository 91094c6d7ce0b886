package membership

import (
	"testing"

	"github.com/nsd/nsd/api"
)

func TestAJobSealsWhenNoNewIDHasComeForTheSettleTime(t *testing.T) {
	r := newFixture(t, workers(2, 4))
	r.join("a")
	r.pass(10 * api.DefaultSettleMs)
	r.join("b")
	r.pass(api.DefaultSettleMs - 1)
	r.join("c")
	r.pass(api.DefaultSettleMs - 1)
	r.register(api.Register{ID: "a", Replace: true}) // not a new ID
	equal(t, r.job().Pulse, api.Pulse{State: api.Forming, Generation: 1, Epoch: 1, Alive: 3})
	r.pass(1)
	equal(t, r.job().Pulse, api.Pulse{State: api.Ready, Generation: 1, Epoch: 2, Alive: 3})
}

func TestALiveIDNeedsItsIncarnationOrReplace(t *testing.T) {
	r := newFixture(t, api.CreateJob{})
	first := r.register(api.Register{ID: "a", Data: new("1")})
	is(t, errOf(r.try(api.Register{ID: "a"})), api.Conflict)
	is(t, errOf(r.try(api.Register{ID: "a", Incarnation: 1, Host: "other"})), api.Conflict)
	is(t, errOf(r.try(api.Register{ID: "b", Role: new("w")})), api.BadRequest)
	equal(t, r.rejoin("a"), first)
	equal(t, r.register(api.Register{ID: "a", Incarnation: 1, Data: new("2")}).Data, "2")

	second := r.register(api.Register{ID: "a", Replace: true})
	equal(t, [2]uint64{second.Incarnation, uint64(second.Vpid)}, [2]uint64{2, 0})
	equal(t, r.gone, map[Ref]bool{{0, "a", 1}: true})
	is(t, r.CheckLive(0, "a", 1), api.Fenced)
	is(t, errOf(r.try(api.Register{ID: "a", Incarnation: 1})), api.Fenced)
	is(t, errOf(r.Unregister(r, api.Unregister{ID: "a", Incarnation: 1})), api.Fenced)
	is(t, r.CheckLive(0, "nobody", 9), api.NotFound)
}

func TestARankIsRecovered(t *testing.T) {
	r := newFixture(t, workers(2, 2))
	r.join("a", "b")
	before := r.get("b")
	r.timeOut("b")
	equal(t, r.job().Pulse, api.Pulse{State: api.Degraded, Generation: 1, Epoch: 3, Alive: 1, TimedOut: 1})
	is(t, errOf(r.try(api.Register{ID: "b", Slots: new(uint32(2))})), api.Conflict)
	after := r.register(api.Register{ID: "b"})
	before.Incarnation, before.Resumed = 3, true
	equal(t, after, before)
	equal(t, r.job().Pulse, api.Pulse{State: api.Ready, Generation: 1, Epoch: 4, Alive: 2})
	r.register(api.Register{ID: "b", Replace: true})
	equal(t, r.job().Epoch, 5)
}

func TestASpareDisturbsNobodyAndThenStepsIn(t *testing.T) {
	r := newFixture(t, workers(2, 2))
	r.join("a", "b", "older", "newer")
	equal(t, r.job().Pulse, api.Pulse{State: api.Ready, Generation: 1, Epoch: 2, Alive: 4})
	r.timeOut("a")
	equal(t, r.job().Waiting, 1)
	r.reform(1, nil)
	equal(t, r.job().State, api.Forming) // b holds it up
	is(t, errOf(r.Get(0, "a")), api.NotFound)
	is(t, r.CheckLive(0, "a", 1), api.Fenced)
	r.rejoin("b")
	equal(t, r.ranked(), []string{"b", "older"})
}

func TestASpareThatAReformWouldAdmitRaisesTheEpochOnce(t *testing.T) {
	r := newFixture(t, workers(1, 3))
	r.join("a")
	r.pass(api.DefaultSettleMs)
	r.join("b", "c", "d")
	equal(t, r.job().Pulse, api.Pulse{State: api.Ready, Generation: 1, Epoch: 3, Alive: 4, Waiting: 2})
}

func TestAWholeJobMayReformAtOnce(t *testing.T) {
	r := newFixture(t, workers(2, 2))
	r.join("a", "b")
	r.reform(2, &api.Failure{Message: "not yet"})
	r.reform(1, nil)
	r.reform(1, &api.Failure{Message: "first"})
	r.reform(1, &api.Failure{Message: "second"})
	r.reform(2, &api.Failure{Message: "not sealed"})
	job := r.job()
	equal(t, [2]uint64{job.Generation, job.Restarts}, [2]uint64{2, 1})
	equal(t, job.LastFailure.Message, "first")
	equal(t, r.ranked(), nil)
}

func TestAMemberThatDoesNotRejoinTimesOut(t *testing.T) {
	r := newFixture(t, workers(1, 2))
	r.join("a", "b")
	r.reform(1, nil)
	r.rejoin("a")
	r.pass(api.DefaultRejoinMs - 1)
	equal(t, r.job().State, api.Forming)
	r.pass(1)
	equal(t, r.ranked(), []string{"a"})
	equal(t, r.get("b").State, api.TimedOut)
	r.pass(forgetMs - 1)
	equal(t, r.job().TimedOut, 1)
	r.pass(1)
	is(t, errOf(r.Get(0, "b")), api.NotFound)
	equal(t, r.job().TimedOut, 0)
}

func TestAClosedJobStaysAsItIs(t *testing.T) {
	r := newFixture(t, workers(2, 2))
	r.join("a", "b", "spare")
	r.leave("a", true)
	r.leave("a", true)
	equal(t, [2]any{r.job().State, r.Ended(0)}, [2]any{api.Ready, false})
	r.leave("b", true)
	equal(t, [2]any{r.job().State, r.Ended(0)}, [2]any{api.Finished, true})
	finished := r.job()
	r.reform(1, &api.Failure{})
	is(t, r.Abort(r, api.Abort{}), nil)
	is(t, errOf(r.try(api.Register{ID: "c"})), api.Conflict)
	equal(t, r.job(), finished)
}

func TestOnlySettingsThatAreGivenMustBeTheSame(t *testing.T) {
	r := newFixture(t, workers(2, 2))
	is(t, r.CheckSame(0, api.CreateJob{}), nil)
	is(t, r.CheckSame(0, api.CreateJob{Roles: map[string]api.Role{"w": {Min: 2}}, TTLMs: new(int64(api.DefaultTTLMs))}), nil)
	for _, op := range []api.CreateJob{
		workers(2, 3), {Roles: map[string]api.Role{}}, {Ports: &api.PortBlock{First: 1, Count: 1}},
		{TTLMs: new(int64(500))}, {SettleMs: new(int64(0))}, {RejoinMs: new(int64(1))},
	} {
		is(t, r.CheckSame(0, op), api.Conflict)
	}
}

func TestSkipFencesEveryoneAndRepeatsNoToken(t *testing.T) {
	r := newFixture(t, workers(1, 1))
	r.join("a")
	r.Skip(r, 100)
	is(t, r.CheckLive(0, "a", 1), api.Fenced)
	is(t, r.CheckLive(0, "since the backup", 50), api.Fenced)
	m := r.register(api.Register{ID: "a"})
	equal(t, [2]uint64{m.Incarnation, m.Generation}, [2]uint64{102, 102})
}
