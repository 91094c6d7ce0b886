package membership

import (
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// A group is kept when it is empty, since a watcher must miss no drain.
type group struct {
	Job    uint32 `codec:"job"`
	Name   string `codec:"name"`
	Count  uint32 `codec:"count"`
	Drains uint64 `codec:"drains"`
}

func (ms *Members) group(job uint32, name string) group {
	g, _ := ms.groups.Get(table.PairOf(job, name))
	g.Job, g.Name = job, name
	return g
}

// Group returns a group. One that nobody has joined is empty.
func (ms *Members) Group(job uint32, name string) (api.Group, error) {
	_, err := ms.find(job)
	g := ms.group(job, name)
	return api.Group{Count: g.Count, Drains: g.Drains}, err
}

// GroupMembers yields the members of a group by ID, starting at from.
func (ms *Members) GroupMembers(job uint32, name, from string) (iter.Seq[api.Member], error) {
	j, err := ms.find(job)
	if err != nil {
		return nil, err
	}
	links := table.Prefixed(ms.links, job, inGroup+name+sep, from)
	return table.Map(links, func(l link) api.Member { return ms.reply(j, ms.member(job, l.Member)) }), nil
}

// InGroup reports whether op would change nothing.
func (ms *Members) InGroup(op api.JoinGroup) bool {
	_, in := ms.links.Get(table.PairOf(op.Job, inGroup+op.Group+sep+op.ID))
	return in
}

// Join applies op.
func (ms *Members) Join(env Env, op api.JoinGroup) (api.Group, error) {
	return ms.changeGroup(env, op, (*edit).join)
}

// Leave applies op.
func (ms *Members) Leave(env Env, op api.LeaveGroup) (api.Group, error) {
	return ms.changeGroup(env, api.JoinGroup(op), (*edit).leave)
}

func (ms *Members) changeGroup(env Env, op api.JoinGroup, change func(e *edit, group, id string)) (api.Group, error) {
	if err := ms.ClearSilence(Ref{op.Job, op.ID, op.Incarnation}); err != nil {
		return api.Group{}, err
	}
	e, _ := ms.edit(env, op.Job)
	change(e, op.Group, op.ID)
	return ms.Group(op.Job, op.Group)
}

func (e *edit) join(name, id string) {
	if !e.link(inGroup+name+sep+id, id) {
		return
	}
	e.link(groupsOf+id+sep+name, id)
	g := e.group(e.ID, name)
	g.Count++
	e.groups.Put(table.PairOf(e.ID, name), g)
	e.env.Changed(e.ID, Detail, "")
}

func (e *edit) leave(name, id string) {
	if !e.unlink(inGroup + name + sep + id) {
		return
	}
	e.unlink(groupsOf + id + sep + name)
	g, change := e.group(e.ID, name), Detail
	if g.Count--; g.Count == 0 {
		g.Drains++
		change = Group
	}
	e.groups.Put(table.PairOf(e.ID, name), g)
	e.env.Changed(e.ID, change, name)
}
