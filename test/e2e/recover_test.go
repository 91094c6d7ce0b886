package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestDumpAndRecoverCanLeaveOutTheEndOfTheLog(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1)
	n, cl := c.Nodes[0], c.Client()
	assigns(t, cl, "kept", 0)
	before := fmt.Sprint("--before=", c.WaitEqual().Index+1)
	assigns(t, cl, "lost", 1)
	n.Stop()
	run := func(args ...string) string {
		t.Helper()
		out, err := testcluster.Command(t, append(args, "--data-dir", n.Dir, before)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	if dump := run("dump", "tags"); !strings.Contains(dump, "kept") || strings.Contains(dump, "lost") {
		t.Errorf("the dump is %s", dump)
	}
	if said := run("recover", "--skip=10"); !strings.Contains(said, "are lost") {
		t.Errorf("recover said %s", said)
	}
	n.Peers = ""
	n.Start()
	cl = c.Client()
	assigns(t, cl, "kept", 0)
	assigns(t, cl, "lost", 11)
}
