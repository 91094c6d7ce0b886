package membership

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// A member is never changed once it is stored.
type member struct {
	Job   uint32 `codec:"job"`
	ID    string `codec:"id"`
	Role  string `codec:"role,omitempty"`
	Host  string `codec:"host"`
	IP    string `codec:"ip"`
	PID   uint32 `codec:"pid,omitempty"`
	Slots uint32 `codec:"slots"`
	Data  string `codec:"data,omitempty"`
	Vpid  uint32 `codec:"vpid"`

	State       api.MemberState `codec:"state"`
	Incarnation uint64          `codec:"incarnation"`
	Generation  uint64          `codec:"generation"`
	Arrival     uint64          `codec:"arrival"` // orders spares: the incarnation with which it came
	Done        bool            `codec:"done,omitempty"`
	Resumed     bool            `codec:"resumed,omitempty"`
	GoneMs      int64           `codec:"gone_ms,omitempty"`
	// SilentMs is how long leaders have logged that it was silent.
	SilentMs int64 `codec:"silent_ms,omitempty"`

	Seat      seat       `codec:"seat,omitempty"`
	Wanted    *uint32    `codec:"wanted,omitempty"` // the rank that it asked for
	Placement *placement `codec:"place,omitempty"`

	// These are zero at format 1.
	FormerSlot *uint32 `codec:"former_slot,omitempty"` // its first, while it is awaited
	Reason     string  `codec:"reason,omitempty"`      // why it was lost, if its unregister said
}

// A seat says whether a live member counts towards its role's min and max.
type seat uint8

const (
	noSeat  seat = iota // it is gone, or in an open pool
	spare               // it waits for a seat to become free
	seated              // it has a rank, or will get one at the seal
	awaited             // it keeps its seat after a reform, if it registers again in time
)

// A placement is what the seal gives a member: its rank, slots and ports.
type placement struct {
	Rank      uint32         `codec:"rank"`
	FirstSlot uint64         `codec:"first_slot"`
	LocalRank uint32         `codec:"local_rank"`
	LocalSize uint32         `codec:"local_size"`
	Ports     *api.PortRange `codec:"ports,omitempty"`
}

func (m *member) live() bool { return m.State == api.Registered }
func (m *member) ref() Ref   { return Ref{m.Job, m.ID, m.Incarnation} }

func (m *member) asRoot() api.Root { return api.Root{ID: m.ID, Host: m.Host, IP: m.IP, Data: m.Data} }

// shown returns m without the fields that no caller sees.
func (m *member) shown() member {
	s := *m
	s.SilentMs, s.Seat, s.Wanted, s.FormerSlot = 0, noSeat, nil, nil
	return s
}

func (m *member) bytes() int {
	bytes := 5*rowCost + len(m.ID) + len(m.Role) + len(m.Host) + len(m.IP) + len(m.Data) + len(m.Reason)
	// No quota can refuse a seal, so it pays now for the index keys that one would add.
	if m.Placement == nil {
		bytes += 16
	}
	if m.Seat == spare {
		bytes += len(m.ID)
	}
	return bytes
}

func (m *member) rank() *uint32 {
	if m.Placement == nil {
		return nil
	}
	return new(m.Placement.Rank)
}

// generationOf returns the generation that a member is registered for. A spare is
// always in the job's, so a reform need not store that.
func (j *job) generationOf(m *member) uint64 {
	if m.Seat == spare {
		return j.Generation
	}
	return m.Generation
}

// storeMember stores m in place of old, which may be nil.
func (ms *Members) storeMember(m, old *member) {
	var had []string
	if old != nil {
		had = old.indexKeys()
		ms.cleanups.remove(old.cleanup())
	}
	keys := m.indexKeys()
	for _, k := range had {
		if !slices.Contains(keys, k) {
			ms.index.Delete(table.PairOf(m.Job, k))
		}
	}
	for _, k := range keys {
		if !slices.Contains(had, k) {
			ms.index.Put(table.PairOf(m.Job, k), m.ID)
		}
	}
	if old == nil || old.Host != m.Host {
		if old != nil {
			ms.byHost.Delete(old.hostKey())
		}
		ms.byHost.Put(m.hostKey(), struct{}{})
	}
	ms.members.Put(table.PairOf(m.Job, m.ID), m)
	ms.cleanups.add(m.cleanup())
}

func (ms *Members) eraseMember(m *member) {
	ms.members.Delete(table.PairOf(m.Job, m.ID))
	for _, k := range m.indexKeys() {
		ms.index.Delete(table.PairOf(m.Job, k))
	}
	ms.byHost.Delete(m.hostKey())
	ms.cleanups.remove(m.cleanup())
}

// member returns nil if the job has none of that ID.
func (ms *Members) member(job uint32, id string) *member {
	m, _ := ms.members.Get(table.PairOf(job, id))
	return m
}

// all returns a job's members, so that the caller may change them.
func (ms *Members) all(job uint32) []*member { return table.AllUnder(ms.members, job) }

// CheckLive refuses an incarnation that is not a live member's current one.
func (ms *Members) CheckLive(job uint32, id string, incarnation uint64) error {
	j, err := ms.find(job)
	if err == nil {
		_, err = ms.current(j, id, incarnation)
	}
	return err
}

// current returns a member if that incarnation of it is live. 0 stands for any.
func (ms *Members) current(j *job, id string, incarnation uint64) (*member, error) {
	const advice = "; stop its work, and register anew"
	switch m := ms.member(j.ID, id); {
	case m == nil && (incarnation == 0 || incarnation > j.Incarnations):
		return nil, errNoMember(j.ID, id)
	case m == nil: // dropped by a reform, or forgotten
		return nil, api.Fenced.Errorf("%q is no longer a member of job %d"+advice, id, j.ID)
	case incarnation != 0 && incarnation != m.Incarnation:
		return nil, api.Fenced.Errorf("the member %q is now incarnation %d, on %s with pid %d, and not %d; stop its work",
			id, m.Incarnation, m.Host, m.PID, incarnation)
	case m.State == api.TimedOut:
		return nil, api.Fenced.Errorf("the member %q has timed out"+advice, id)
	case m.State == api.Unregistered:
		return nil, api.Fenced.Errorf("the member %q has unregistered"+advice, id)
	default:
		return m, nil
	}
}

func errNoMember(job uint32, id string) error {
	return api.NotFound.Errorf("job %d has no member %q; register it first", job, id)
}

func (ms *Members) reply(j *job, m *member) api.Member {
	reply := api.Member{
		Job: j.ID, ID: m.ID, Role: m.Role, Host: m.Host, IP: m.IP, PID: m.PID, Slots: m.Slots, Data: m.Data,
		Incarnation: m.Incarnation, Vpid: m.Vpid, Name: api.ProcessName{Cell: j.Cell, Job: j.ID, Vpid: m.Vpid},
		State: m.State, Generation: j.generationOf(m), Done: m.Done, Resumed: m.Resumed, Reason: m.Reason, Rank: m.rank(),
	}
	if r, p := j.role(m.Role), m.Placement; r != nil && p != nil {
		reply.Placement = &api.Placement{
			Size: r.Size, FirstSlot: p.FirstSlot, WorldSize: r.WorldSize,
			LocalRank: p.LocalRank, LocalSize: p.LocalSize, Ports: p.Ports,
		}
		if root := ms.member(j.ID, r.Root); root != nil {
			reply.Root = root.asRoot()
		}
	}
	return reply
}
