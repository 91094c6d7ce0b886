package pmix

import (
	"testing"

	"github.com/nsd/nsd/internal/testkit/otheruser"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestAnotherUserIsRefusedAndFailsNothing(t *testing.T) {
	otheruser.Need(t)
	nodes, ranks := startJob(t, testcluster.Start(t, 1).Client(), 1, 1)
	ranks[0].asks(command(cmdFinalize), 0) // so that its number is free
	socket := must(otheruser.Dial(nodes[0].server.listener.Addr().String()))
	defer socket.Close()
	_, _ = socket.Write(greeting(ranks[0].Proc, "v3")) // fails if it is closed already
	isRefused(t, socket)
	nodes[0].Says(t, "note: warning: refused a PMIx connection: user 54321")
	initialize([]peer{nodes[0].connect(ranks[0].Proc)}, "")
}
