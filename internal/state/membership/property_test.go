package membership

import (
	"bytes"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

var twoRoles = api.CreateJob{
	Roles: map[string]api.Role{"ps": {Min: 1}, "w": {Min: 2, Max: 3}},
	Ports: &api.PortBlock{First: 9000, Count: 3},
}

func (r *fixture) saved() []byte {
	var buf bytes.Buffer
	w := record.NewWriter(&buf, record.Format)
	r.Save(w.Put)
	is(r.t, w.Close(), nil)
	return buf.Bytes()
}

// reload goes on from a snapshot, so that all that is derived must be rebuilt.
func (r *fixture) reload() {
	reader, size := record.NewReader(bytes.NewReader(r.saved())), r.Bytes()
	r.Members = New()
	reader.Load(r.Load)
	is(r.t, reader.Close(), nil)
	equal(r.t, r.Bytes(), size)
}

// step does one thing at random, which may be refused.
func (r *fixture) step(t *rapid.T) (err error) {
	pick := func(n int) int { return rapid.IntRange(0, 1<<16).Draw(t, "pick") % n } // rapid favours low values
	n := pick(7)
	id, role := fmt.Sprint("m", n), "w"
	if n < 2 || pick(20) == 0 {
		role = "ps"
	}
	m, _ := r.Get(0, id)
	switch pick(16) {
	case 0, 1, 2, 3, 4:
		op := api.Register{ID: id, Role: &role, IP: fmt.Sprint("10.0.0.", (n+pick(8)/7)%2), Replace: pick(4) == 0}
		if pick(2) == 0 {
			op.Data = new(fmt.Sprint(pick(3)))
		}
		if pick(5) == 0 {
			op.Rank = new(uint32(pick(3)))
		}
		_, err = r.try(op)
	case 5, 6, 7:
		_, err = r.try(api.Register{ID: id, Incarnation: max(m.Incarnation, 1)})
	case 8:
		_, err = r.Unregister(r, api.Unregister{ID: id, Done: pick(2) == 0})
	case 9:
		r.RecordSilence(r, Ref{0, id, m.Incarnation}, api.DefaultTTLMs)
	case 10:
		r.reform(r.job().Generation, nil)
	case 11:
		r.pass([]int64{api.DefaultSettleMs, api.DefaultSettleMs, api.DefaultRejoinMs, forgetMs}[pick(4)])
	case 12, 13:
		_, err = r.Arrive(r, api.Arrive{Name: "b", Member: id, Incarnation: m.Incarnation, Generation: r.job().Generation})
	case 14:
		_, err = r.Join(r, api.JoinGroup{Group: "g", ID: id})
	default:
		r.reload()
	}
	return err
}

// checkInvariants works everything out anew from the list of members.
func (r *fixture) checkInvariants() {
	t, job := r.t, r.job()
	var alive, timedOut, lost, working, done uint32
	ranks, slots, ports, vpids := map[string]uint32{}, map[string]uint64{}, map[string]bool{}, map[uint32]bool{}
	for _, m := range r.list() {
		equal(t, vpids[m.Vpid], false)
		vpids[m.Vpid] = true
		_, gone := r.gone[Ref{0, m.ID, m.Incarnation}]
		equal(t, gone, m.State != api.Registered)
		alive += count(!gone)
		timedOut += count(m.State == api.TimedOut)
		_, indexed := r.byHost.Get(hostKey{0, m.Host, m.ID})
		equal(t, indexed, true)
		if m.Rank == nil {
			continue
		}
		lost += count(gone && !m.Done)
		working += count(!gone)
		done += count(m.Done)
		if _, open := r.open.Get(key{B: "b"}); open && gone {
			_, missing := r.findMissing("b", r.member(0, m.ID))
			equal(t, missing, true)
		}
		equal(t, *m.Rank, ranks[m.Role]) // no holes, and no doubles
		equal(t, m.FirstSlot, slots[m.Role])
		equal(t, m.Generation, job.Generation)
		ranks[m.Role]++
		slots[m.Role] += uint64(m.Slots)
		for port := or(m.Ports, api.PortRange{First: 1}); port.First <= port.Last; port.First++ {
			at := fmt.Sprint(m.Host, ":", port.First)
			equal(t, ports[at] || port.First < job.Ports.First || port.First >= job.Ports.First+job.Ports.Count, false)
			ports[at] = true
		}
	}
	equal(t, [2]uint32{job.Alive, job.TimedOut}, [2]uint32{alive, timedOut})
	equal(t, r.byHost.Len(), len(vpids))
	if j, _ := r.find(0); j.sealed() {
		equal(t, j.ranksDone(), int(done))
	}
	equal(t, job.State == api.Forming, len(ranks) == 0)
	equal(t, job.State == api.Degraded, lost > 0)
	equal(t, job.State == api.Ready, lost == 0 && working > 0)
	for name, size := range ranks {
		equal(t, size >= job.Roles[name].Min && size <= job.Roles[name].Max, true)
	}
	barriers, _ := r.OpenBarriers(0, "")
	for b := range barriers {
		equal(t, int(b.Absent), len(b.Missing))
	}
	group, _ := r.GroupMembers(0, "g", "")
	for m := range group {
		equal(t, m.State, api.Registered)
	}
}

func count(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func TestAnySequenceKeepsTheInvariantsAndCanFinish(t *testing.T) {
	seen := map[api.JobState]bool{}
	rapid.Check(t, func(t *rapid.T) {
		r := newFixture(t, twoRoles)
		for range rapid.IntRange(20, 120).Draw(t, "steps") {
			before, was, vpids := r.saved(), r.job(), r.vpids
			if err := r.step(t); err != nil { // a refusal changes nothing
				equal(t, r.saved(), before)
				equal(t, r.vpids, vpids)
			}
			r.checkInvariants()
			equal(t, r.watched, r.byID())
			now := r.job()
			if now.State != was.State || now.Generation != was.Generation || was.Waiting == 0 && now.Waiting > 0 {
				equal(t, now.Epoch > was.Epoch, true)
			}
			seen[now.State] = true
		}
		r.driveToFinish()
		r.Drop(0)
		equal(t, r.Bytes()+int64(r.cleanups.byJob.Len()+r.cleanups.earliest.Len()+r.deadlines.byJob.Len()+r.deadlines.earliest.Len()+r.missingRanks.Len()), 0)
		equal(t, r.byHost.Len()+r.withdrawn.Len(), 0)
	})
	equal(t, seen[api.Ready] && seen[api.Degraded], true)
}

// driveToFinish brings a job that is not closed to its finish, with new members alone.
func (r *fixture) driveToFinish() {
	if r.job().State.Closed() {
		return
	}
	r.reform(r.job().Generation, nil)
	for i, role := range []string{"ps", "w", "w"} {
		r.register(api.Register{ID: fmt.Sprint("new", i), Role: &role})
	}
	r.pass(api.DefaultRejoinMs)
	for _, id := range r.ranked() {
		r.leave(id, true)
	}
	equal(r.t, r.job().State, api.Finished)
}
