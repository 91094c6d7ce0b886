package upgrade

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestUpgradeWaitsForEveryServer(t *testing.T) {
	released, today := versions(t)
	t.Parallel()
	c := testcluster.New(t, testcluster.Config{Nodes: 3})
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	n3.Binary = released.binary
	c.StartAll()
	c.WaitReady()
	s := scene{t, c, c.Client(), released, today}
	refusedFor := func(n *testcluster.Node) {
		t.Helper()
		_, err := today.nsd(c, "cluster", "upgrade", "--addr", n1.HTTP)
		wantError(t, err, "conflict", n.ID)
		waitFormat(t, c, releaseFormat)
	}

	t.Log("one released founder keeps the cluster at its format, whoever leads")
	waitFormat(t, c, releaseFormat)
	s.lead(n3)
	refusedFor(n3)
	s.lead(n1)
	refusedFor(n3)

	t.Log("so does a server that does not answer")
	today.install(n3)
	n2.Kill()
	refusedFor(n2)
	today.install(n2)

	t.Log("nothing but the command raises it, and that can be repeated")
	s.lead(n2)
	s.verify()
	waitFormat(t, c, releaseFormat)
	for range 2 {
		format, err := s.client.Upgrade(t.Context())
		must(t, cmp.Or(err, expect("the format", format, todaysFormat)))
	}
	waitFormat(t, c, todaysFormat)
	s.verify()
}

func TestReleaseIsRefusedAfterTheUpgrade(t *testing.T) {
	released, today := versions(t)
	t.Parallel()
	c := released.start(t, 1)
	n, cl := c.Nodes[0], c.Client()
	n.Join = n.HTTP // or it takes no company
	today.install(n)
	_, err := cl.Upgrade(t.Context())
	must(t, err)

	t.Log("it cannot join")
	joiner := c.Add()
	joiner.Join = n.HTTP
	joiner.Start()
	must(t, expect("its exit code", joiner.Wait(), 1))
	wantError(t, errors.New(joiner.Log()), "the cluster is at format 3")
	status, err := n.Status()
	must(t, cmp.Or(err, expect("the number of servers", len(status.Servers), 1)))

	t.Log("it keeps no backup that it cannot verify")
	_, err = released.nsd(c, "backup", filepath.Join(t.TempDir(), "backup"))
	wantError(t, err, "newer release")

	t.Log("it refuses the folder, and leaves it whole")
	tag, err := cl.AssignTag(t.Context(), "kept")
	must(t, err)
	n.Kill()
	n.Binary = released.binary
	n.Start()
	must(t, expect("its exit code", n.Wait(), 1))
	wantError(t, errors.New(n.Log()), "newer release", "format 3")
	today.install(n)
	kept, err := cl.Tag(t.Context(), "kept")
	must(t, cmp.Or(err, expect("the tag", kept, tag)))
}

func TestReleasedServerJoinsBeforeTheUpgrade(t *testing.T) {
	released, today := versions(t)
	t.Parallel()
	c := released.start(t, 1)
	joiner := c.Add()
	c.Nodes[0].Join = joiner.HTTP
	today.install(c.Nodes[0])
	joiner.Join = c.Nodes[0].HTTP
	released.install(joiner)
	c.WaitEqual()
	waitFormat(t, c, releaseFormat)
}

func TestFormat1IsRaisedByItself(t *testing.T) {
	released, today := versions(t)
	t.Parallel()
	first, err := build(firstCommit, t.TempDir())
	must(t, err)
	c := first.start(t, 3)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	s := scene{t, c, c.Client(), released, today}
	today.install(n1)
	released.install(n2)

	t.Log("whoever leads, the new server waits and the others serve")
	tags := map[string]uint32{}
	for _, leader := range c.Nodes {
		s.lead(leader)
		tags[leader.ID], err = s.client.AssignTag(t.Context(), leader.ID)
		must(t, err)
		reply, err := http.Get(n1.URL("/v1/tags"))
		must(t, err)
		body, err := io.ReadAll(reply.Body)
		must(t, cmp.Or(err, reply.Body.Close()))
		wantError(t, errors.New(string(body)), "unavailable", n2.ID, n3.ID)
		status, err := today.nsd(c, "status", "--addr", n1.HTTP)
		must(t, cmp.Or(err, expect("a note of format 1 in "+status, strings.Contains(status, "at format 1"), true)))
	}
	s.verify()

	today.install(n2, n3)
	waitFormat(t, c, todaysFormat)
	s.verify()
	for name, tag := range tags {
		kept, err := s.client.Tag(t.Context(), name)
		must(t, cmp.Or(err, expect("the tag", kept, tag)))
	}
}

func TestNewClusterHasTodaysFormat(t *testing.T) {
	released, today := versions(t)
	t.Parallel()
	old := released.start(t, 1)
	tag, err := old.Client().AssignTag(t.Context(), "kept")
	must(t, err)
	backup := filepath.Join(t.TempDir(), "backup")
	_, err = released.nsd(old, "backup", backup)
	must(t, err)

	restored := testcluster.New(t, testcluster.Config{Nodes: 1})
	_, err = today.nsd(restored, "restore", backup, "--data-dir", restored.Nodes[0].Dir, "--skip", "10")
	must(t, err)
	today.install(restored.Nodes[0])
	must(t, checkFormat(restored, todaysFormat)) // with no wait, as it is ready
	kept, err := restored.Client().Tag(t.Context(), "kept")
	must(t, cmp.Or(err, expect("the tag", kept, tag)))

	must(t, checkFormat(today.start(t, 3), todaysFormat))
}

func checkFormat(c *testcluster.Cluster, format int) error {
	for _, n := range c.Live() {
		status, err := n.Status()
		if err := cmp.Or(err, expect(n.ID+"'s format", status.Format, format)); err != nil {
			return err
		}
	}
	return nil
}

func waitFormat(t *testing.T, c *testcluster.Cluster, format int) {
	t.Helper()
	testcluster.Eventually(t, "the format", func() error { return checkFormat(c, format) })
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v; want an error with %q", err, word)
		}
	}
}
