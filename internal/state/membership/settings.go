package membership

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
)

func or[T any](given *T, fallback T) T {
	if given != nil {
		return *given
	}
	return fallback
}

func rolesOf(op api.CreateJob) (roles []role) {
	for _, name := range slices.Sorted(maps.Keys(op.Roles)) {
		r := op.Roles[name]
		roles = append(roles, role{Name: name, Min: int(r.Min), Max: int(cmp.Or(r.Max, r.Min))})
	}
	return roles
}

// Add starts the membership of a new job.
func (ms *Members) Add(id, cell uint32, op api.CreateJob) {
	j := &job{
		ID:         id,
		Cell:       cell,
		Roles:      rolesOf(op),
		TTLMs:      or(op.TTLMs, api.DefaultTTLMs),
		SettleMs:   or(op.SettleMs, api.DefaultSettleMs),
		RejoinMs:   or(op.RejoinMs, api.DefaultRejoinMs),
		Ports:      or(op.Ports, api.PortBlock{First: api.DefaultPort, Count: api.DefaultPorts}),
		State:      api.Open,
		Generation: 1,
		Epoch:      1,
	}
	if len(j.Roles) > 0 {
		j.State = api.Forming
	}
	ms.storeJob(j)
}

// CheckSame refuses op if it gives a setting that the job does not have.
func (ms *Members) CheckSame(id uint32, op api.CreateJob) error {
	j, err := ms.find(id)
	if err != nil {
		return err
	}
	const advice = "; ask for the same, or use another name"
	sameRole := func(a, b role) bool { return a.Name == b.Name && a.Min == b.Min && a.Max == b.Max }
	switch {
	case op.Roles != nil && !slices.EqualFunc(j.Roles, rolesOf(op), sameRole):
		return api.Conflict.Errorf("that name belongs to job %d, which has other roles: %s"+advice, id, j.listRoles())
	case or(op.TTLMs, j.TTLMs) != j.TTLMs:
		return api.Conflict.Errorf("that name belongs to job %d, which has ttl_ms %d"+advice, id, j.TTLMs)
	case or(op.SettleMs, j.SettleMs) != j.SettleMs:
		return api.Conflict.Errorf("that name belongs to job %d, which has settle_ms %d"+advice, id, j.SettleMs)
	case or(op.RejoinMs, j.RejoinMs) != j.RejoinMs:
		return api.Conflict.Errorf("that name belongs to job %d, which has rejoin_ms %d"+advice, id, j.RejoinMs)
	case or(op.Ports, j.Ports) != j.Ports:
		return api.Conflict.Errorf("that name belongs to job %d, which has %d ports from %d"+advice, id, j.Ports.Count, j.Ports.First)
	}
	return nil
}

func (j *job) listRoles() string {
	var list []string
	for _, r := range j.Roles {
		list = append(list, fmt.Sprintf("%q (%d to %d)", r.Name, r.Min, r.Max))
	}
	return cmp.Or(strings.Join(list, ", "), "none")
}

// pickRole returns the name of the role that a request means, which is "" in an open pool.
func (j *job) pickRole(name *string) (string, error) {
	switch {
	case name != nil && j.role(*name) == nil:
		return "", api.BadRequest.Errorf("job %d has no role %q; its roles are: %s", j.ID, *name, j.listRoles())
	case name != nil:
		return *name, nil
	case len(j.Roles) > 1:
		return "", api.BadRequest.Errorf("role is missing; job %d has these: %s", j.ID, j.listRoles())
	case len(j.Roles) == 1:
		return j.Roles[0].Name, nil
	}
	return "", nil
}
