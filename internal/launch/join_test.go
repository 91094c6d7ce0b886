package launch

import (
	"context"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// registerBeside registers a launcher that offers the port 1111, in a job where a
// member with the same ID, host and pid offers holderPort. It returns both members.
func (r *fixture) registerBeside(holderPort string) (own, holder api.Member) {
	ctx, cancel := context.WithTimeout(r.Context(), testcluster.Patience)
	defer cancel()
	l := &launcher{
		RunConfig:  RunConfig{Job: "j", MinNodes: 2, MaxNodes: 2, TTL: new(time.Hour), Procs: 1},
		supervisor: testSupervisor(r.T),
		client:     r.client, host: "host",
	}
	l.ID = l.defaultID()
	r.check(l.findJob(ctx, true))
	s, err := r.client.Enter(ctx, api.Register{Job: l.job.Job, ID: l.ID, Host: l.host, Data: &holderPort})
	r.check(err)
	r.check(l.register(ctx, "1111"))
	return l.session.Member(), s.Member()
}

func TestARegistrationWhoseReplyWasLostIsTakenUp(t *testing.T) {
	r := newFixture(t, 1)
	own, holder := r.registerBeside("1111")
	r.equal("the ID", own.ID, holder.ID)
	r.equal("the incarnation", own.Incarnation, holder.Incarnation)
}

func TestContainersWithOneHostNameAndPidBothJoin(t *testing.T) {
	r := newFixture(t, 1)
	own, holder := r.registerBeside("2222")
	r.equal("the start of the ID", own.ID[:len(holder.ID)+1], holder.ID+"-")
	r.equal("the live members", r.job().Alive, uint32(2))
}
