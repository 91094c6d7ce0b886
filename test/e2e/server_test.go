package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestCloseLeavesNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, configs := range [][]nsd.Config{{config(t, "alone")}, founders(t)} {
		for i, name := range []string{"first", "on the same ports and folders"} {
			servers := start(t, configs...)
			c := connect(t, servers[0])
			assigns(t, c, name, uint32(i))
			wantEqual(t, c, len(servers))
			c.Close()
			for _, s := range servers {
				must(t, s.Close(), s.Err())
				<-s.Done()
			}
		}
	}
}

func TestAFailedStartLeavesNothingBehind(t *testing.T) {
	running := config(t, "a")
	start(t, running)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	cfg := config(t, "a")
	for want, clash := range map[string]func(*nsd.Config){
		"another with --http":   func(c *nsd.Config) { c.HTTP = running.HTTP },
		"another with --raft":   func(c *nsd.Config) { c.Raft = running.Raft },
		"in use by another nsd": func(c *nsd.Config) { c.DataDir = running.DataDir },
	} {
		clashing := cfg
		clash(&clashing)
		_, err := nsd.Start(clashing)
		wantLine(t, err, want)
	}
	must(t, start(t, cfg)[0].Close())
}

func TestAServerAloneAdvertisesItsNewAddresses(t *testing.T) {
	t.Parallel()
	cfg := config(t, "a")
	must(t, start(t, cfg)[0].Close())
	joiner := config(t, "b")
	cfg.HTTP, cfg.Raft, cfg.Join = "127.0.0.1:0", "127.0.0.1:0", joiner.HTTP
	s := start(t, cfg)[0]
	joiner.Join = s.HTTPAddr()
	status, err := connect(t, start(t, joiner)[0]).Status(t.Context())
	if must(t, err); status.Servers[0].HTTP != s.HTTPAddr() || status.Servers[0].Raft != s.RaftAddr() {
		t.Errorf("got %+v", status)
	}
}

func TestFilesArePrivate(t *testing.T) {
	t.Parallel()
	cfg := config(t, "a")
	cfg.SnapshotBytes = 1
	s := start(t, cfg)[0]
	snapshotOf(t, cfg.DataDir)
	must(t, s.Close(), nsd.Recover(cfg.DataDir, nsd.Skip{}))
	must(t, filepath.Walk(cfg.DataDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	servers := start(t, founders(t)...)
	c := connect(t, servers[0])
	testcluster.Eventually(t, "a to lead", func() error {
		_, err := c.Transfer(t.Context(), "a")
		return err
	})
	addr := servers[0].HTTPAddr()
	var logged int // a cluster's first leader has logged a command of its own
	_, sum, _ := strings.Cut(request(t, addr, "GET /metrics", ""), "\nnsd_batch_commands_sum ")
	_, err := fmt.Sscan(sum, &logged)
	must(t, err)
	request(t, addr, "POST /v1/tags", "")
	request(t, addr, "POST /v1/types", `{"name":"x"}`)
	request(t, addr, "GET /v1/jobs/7", "")
	page := request(t, addr, "GET /metrics", "")
	for _, want := range []string{
		`nsd_http_requests_total{code="ok",route="POST /v1/tags"} 1`,
		`nsd_http_requests_total{code="not_found",route="GET /v1/jobs/{job}"} 1`,
		`nsd_ids_left{space="type"} 253`, `nsd_ids_left{space="tag"}`, `nsd_ids_left{space="cell"}`,
		`nsd_ids_left{space="node"}`, `nsd_ids_left{space="job"}`, `nsd_ids_left{space="vpid"}`,
		`nsd_follower_lag_entries{server="b"}`, "nsd_has_leader 1", "nsd_is_leader 1",
		fmt.Sprintln("nsd_batch_commands_sum", logged+2),
	} {
		if !strings.Contains(page, "\n"+want) {
			t.Errorf("there is no %s", want)
		}
	}
	for _, name := range []string{
		"nsd_commit_duration_seconds_count", "nsd_sync_duration_seconds_count", "nsd_elections_total", "nsd_term",
		"nsd_applied_index", "nsd_state_bytes", "nsd_quota_bytes", "nsd_disk_free_bytes",
	} {
		if !strings.Contains(page, "\n"+name+" ") || strings.Contains(page, "\n"+name+" 0\n") {
			t.Errorf("%s is missing or zero", name)
		}
	}
}

func TestAClientTakesNoIDFromANewClusterAtTheOldAddress(t *testing.T) {
	t.Parallel()
	cfg := config(t, "a")
	old := start(t, cfg)[0]
	c := connect(t, old)
	_, err := c.AssignTag(t.Context(), "x")
	must(t, err, old.Close())
	cfg.DataDir = t.TempDir()
	start(t, cfg)
	_, err = c.AssignTag(t.Context(), "y")
	wantLine(t, err, "belongs to cluster")
}
