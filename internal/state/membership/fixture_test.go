package membership

import (
	"errors"
	"reflect"
	"slices"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
)

// A fixture is job 0 and its Env.
type fixture struct {
	*Members
	t       rapid.TB
	nowMs   int64
	vpids   uint32
	changes int
	gone    map[Ref]bool // to whether it was lost
	events  []api.Event
	watched map[string]api.Member // as a watcher knows them
}

func newFixture(t rapid.TB, op api.CreateJob) *fixture {
	r := &fixture{Members: New(), t: t, gone: map[Ref]bool{}, watched: map[string]api.Member{}}
	r.Add(0, 0, op)
	return r
}

func workers(least, most uint32) api.CreateJob {
	return api.CreateJob{Roles: map[string]api.Role{"w": {Min: least, Max: most}}}
}

func (r *fixture) NowMs() int64                   { return r.nowMs }
func (r *fixture) Changed(uint32, Change, string) { r.changes++ }

func (r *fixture) Publish(m api.Member, dropped bool) {
	if r.watched[m.ID] = m; dropped {
		delete(r.watched, m.ID)
	}
}

func (r *fixture) PublishAll(uint32) { r.watched = r.byID() }

func (r *fixture) byID() map[string]api.Member {
	members := map[string]api.Member{}
	for _, m := range r.list() {
		members[m.ID] = m
	}
	return members
}

func (r *fixture) ReserveVpid(uint32) (uint32, error) {
	r.vpids++
	return r.vpids - 1, nil
}

func (r *fixture) Gone(who Ref, lost bool) {
	if _, twice := r.gone[who]; twice {
		r.t.Fatalf("%v went twice", who)
	}
	r.gone[who] = lost
}

func (r *fixture) Format() int { return 3 }

func (r *fixture) Record(_ uint32, e api.Event) api.Event {
	e.Seq = uint64(len(r.events) + 1)
	r.events = append(r.events, e)
	return e
}

func (r *fixture) Amend(_ uint32, seq uint64, cause api.Event) bool {
	e := &r.events[seq-1]
	e.Member, e.Host, e.Rank, e.Message = cause.Member, cause.Host, cause.Rank, cause.Message
	return true
}

func (r *fixture) try(op api.Register) (api.Member, error) { return r.Register(r, op, "10.0.0.1") }

func (r *fixture) register(op api.Register) api.Member {
	r.t.Helper()
	m, err := r.try(op)
	is(r.t, err, nil)
	return m
}

func (r *fixture) join(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		r.register(api.Register{ID: id})
	}
}

func (r *fixture) rejoin(id string) api.Member {
	r.t.Helper()
	return r.register(api.Register{ID: id, Incarnation: r.get(id).Incarnation})
}

func (r *fixture) get(id string) api.Member {
	r.t.Helper()
	m, err := r.Get(0, id)
	is(r.t, err, nil)
	return m
}

func (r *fixture) ref(id string) Ref { return Ref{0, id, r.get(id).Incarnation} }
func (r *fixture) timeOut(id string) { r.RecordSilence(r, r.ref(id), api.DefaultTTLMs) }
func (r *fixture) job() api.Job      { return r.Describe(api.Job{}) }

func (r *fixture) leave(id string, done bool) {
	r.t.Helper()
	_, err := r.Unregister(r, api.Unregister{ID: id, Done: done})
	is(r.t, err, nil)
}

func (r *fixture) reform(generation uint64, failure *api.Failure) {
	r.t.Helper()
	is(r.t, r.Reform(r, api.Reform{Generation: generation, Failure: failure}), nil)
}

func (r *fixture) pass(ms int64) {
	r.nowMs += ms
	r.Advance(r)
}

func (r *fixture) list() []api.Member {
	members, err := r.List(0, Filter{}, "")
	is(r.t, err, nil)
	return slices.Collect(members)
}

// ranked returns the IDs that have ranks, in order.
func (r *fixture) ranked() (ids []string) {
	for _, m := range r.list() {
		if m.Rank != nil {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func equal[T any](t rapid.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func is(t rapid.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func errOf[T any](_ T, err error) error { return err }
