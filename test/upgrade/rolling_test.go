package upgrade

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestRollingUpgrade(t *testing.T) {
	released, today := versions(t)
	t.Parallel()
	c := released.start(t, 3, "--snapshot-bytes", "4KiB", "--log-level", "debug")
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	s := scene{t, c, c.Client(), released, today}
	load := startLoad(s)
	// Each step ends with the load making progress, and with equal hashes.
	step := func(what string, format int, do func()) {
		t.Log(what)
		do()
		load.progress()
		s.verify()
		waitFormat(t, c, format)
	}

	step("a released leader sends a snapshot to today's server", releaseFormat, func() {
		s.lead(n3)
		s.installBySnapshot(today, n1)
	})
	step("today's server leads two released ones", releaseFormat, func() { s.lead(n1) })
	step("today's leader sends a snapshot to a released server", releaseFormat, func() { s.installBySnapshot(released, n2) })
	step("the second server is replaced while it leads", releaseFormat, func() {
		s.lead(n2)
		today.install(n2)
	})
	step("the last released server leads", releaseFormat, func() { s.lead(n3) })
	step("it is replaced", releaseFormat, func() { today.install(n3) })
	step("the first server goes back, and leads", releaseFormat, func() {
		released.install(n1)
		s.lead(n1)
	})
	step("it is replaced again", releaseFormat, func() { today.install(n1) })
	step("the format is raised", todaysFormat, func() {
		_, err := today.nsd(c, "cluster", "upgrade")
		must(t, err)
	})
	step("a server restarts at the new format", todaysFormat, func() { today.install(c.Leader()) })

	load.end()
	c.WaitEqual()
}

// lead makes n the leader. A transfer can lose to an election, so it is repeated.
func (s scene) lead(n *testcluster.Node) {
	s.t.Helper()
	testcluster.Eventually(s.t, n.ID+" to lead", func() error {
		leader, err := s.client.Transfer(s.t.Context(), n.ID)
		return cmp.Or(err, expect("the leader", leader, n.ID))
	})
}

// verify fails the test at once if two servers differ.
func (s scene) verify() {
	s.t.Helper()
	testcluster.Eventually(s.t, "a hash from every server", func() error {
		v, err := s.client.Verify(s.t.Context())
		if err != nil {
			return err
		}
		for _, server := range v.Servers {
			if server.Error != "" {
				return fmt.Errorf("%s: %s", server.ID, server.Error)
			}
		}
		if !v.Equal || len(v.Servers) != len(s.cluster.Nodes) {
			s.t.Fatalf("the servers differ: %+v", v)
		}
		return nil
	})
}

// installBySnapshot is [version.install], but keeps n down until only a snapshot can bring it back.
func (s scene) installBySnapshot(v version, n *testcluster.Node) {
	s.t.Helper()
	installs := func() int { return strings.Count(n.Log(), "Installed remote snapshot") }
	n.Stop()
	before := installs()
	for range 250 { // entries, of which a server keeps 64 and those of its last two snapshots or so
		_, err := s.client.Meta().Put(s.t.Context(), "filler", make([]byte, 256))
		must(s.t, err)
	}
	v.install(n)
	testcluster.Eventually(s.t, n.ID+" to install a snapshot", func() error {
		return expect("a new install in its log", installs() > before, true)
	})
}
