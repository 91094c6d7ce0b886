package run

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// registerBeside registers a launcher that offers the port 1111, in a job where a
// member with the same ID, host and pid offers holderPort. It returns both members.
func registerBeside(t *testing.T, holderPort string) (own, holder api.Member) {
	t.Parallel()
	j := &job{
		spec: JobSpec{Job: "j", MinNodes: 2, MaxNodes: 2, TTL: new(time.Hour)},
		self: node{defaultID("host"), "host"}, client: testcluster.Start(t, 1).Client(), notef: t.Logf,
	}
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	errFind := j.findFirst(ctx)
	s, errEnter := j.client.Enter(ctx, api.Register{Job: j.id(), ID: j.self.id, Host: "host", Data: &holderPort})
	m := &member{spec: NodeSpec{Procs: 1}, job: j, setWill: func([]byte) {}}
	if err := cmp.Or(errFind, errEnter, m.register(ctx, "1111")); err != nil {
		t.Fatal(err)
	}
	return m.session.Member(), s.Member()
}

func TestARegistrationWhoseReplyWasLostIsTakenUp(t *testing.T) {
	if own, holder := registerBeside(t, "1111"); own.ID != holder.ID || own.Incarnation != holder.Incarnation {
		t.Errorf("it is %+v, beside %+v", own, holder)
	}
}

func TestContainersWithOneHostNameAndPidBothJoin(t *testing.T) {
	if own, holder := registerBeside(t, "2222"); !strings.HasPrefix(own.ID, holder.ID+"-") {
		t.Errorf("it is %q, beside %q", own.ID, holder.ID)
	}
}
