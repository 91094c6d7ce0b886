package deploy_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/cluster/replica"
	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/testkit/testcluster"
	"github.com/nsd/nsd/transport"
)

// conditions has, for each alert, a test that brings real servers into its condition.
var conditions = map[string]func(t *testing.T, alert string){
	"NsdServerDown":               oneServerDies,
	"NsdServerMissing":            aTargetIsDropped,
	"NsdMetricsAbsent":            allTargetsAreDropped,
	"NsdServersDiffer":            aServerDiffers,
	"NsdNoLeader":                 theQuorumIsLost,
	"NsdServerCutOff":             aServerCannotBeReached,
	"NsdFrequentElections":        theLeadKeepsMoving,
	"NsdFollowerLags":             aFollowerMissesWrites,
	"NsdSlowDisk":                 syncsAreSlow,
	"NsdDiskNearlyFull":           theDiskFills,
	"NsdQuotaNearlyUsed":          theStateGrows,
	"NsdNamespaceQuotaNearlyUsed": aNamespaceGrows,
	"NsdRefusingData":             oneWriteIsRefused,
	"NsdOverloaded":               backupsPileUp,
	"NsdFewIDsLeft":               aLimitIsNear,
	"NsdIDsRunningOut":            idsGoSteadily,
	"NsdBackupOverdue":            backupsFail,
	"NsdCertificateExpiresSoon":   theCertificateIsShort,
	"NsdCAExpiresSoon":            theCAIsShort,
}

func TestEachAlertFiresOnRealServers(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it starts a cluster for each alert")
	}
	run(t, tool(t, "promtool", "check", "rules", alerts))
	for _, alert := range find(t, alerts, `alert: (\w+)`) {
		t.Run(alert, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(read(t, "../docs/monitoring.md"), "`"+alert+"`") {
				t.Error("docs/monitoring.md does not list it")
			}
			if conditions[alert] == nil {
				t.Fatal("it has no test")
			}
			conditions[alert](t, alert)
		})
	}
}

func TestAHealthyClusterRaisesNoAlert(t *testing.T) {
	t.Parallel()
	if tool(t, "promtool"); testing.Short() {
		t.Skip("it goes with the test of each alert")
	}
	c := testcluster.Start(t, 3)
	cl := c.Client()
	var m *monitor
	var after scrape
	testcluster.Eventually(t, "a write too quick to hold a slow sync", func() error {
		c.WaitEqual()
		m = watchCluster(t, c)
		start := time.Now()
		_, err := cl.NewTag(t.Context())
		must(t, err)
		c.WaitEqual()
		if took := time.Since(start); took > 250*time.Millisecond {
			return fmt.Errorf("it took %v", took)
		}
		after = m.scrape()
		return nil
	})
	m.lasts, m.repeat, m.ignore = 7*time.Hour, "nsd_sync", ""
	m.firesOn(after)
}

func oneServerDies(t *testing.T, alert string) {
	c := testcluster.Start(t, 3)
	m := watchCluster(t, c)
	c.Leader().Kill()
	c.Leader()
	for _, n := range c.Live() {
		m.until(n, "nsd_has_leader 1")
	}
	m.fires(alert)
}

func aTargetIsDropped(t *testing.T, alert string) {
	m := watchCluster(t, testcluster.Start(t, 3))
	m.targets = m.targets[:2]
	m.fires(alert)
}

func allTargetsAreDropped(t *testing.T, alert string) {
	m := watchCluster(t, testcluster.Start(t, 1))
	m.targets = nil
	m.fires(alert)
}

// aServerDiffers changes one server's state behind its log, as a bug could.
func aServerDiffers(t *testing.T, alert string) {
	c := testcluster.New(t, testcluster.Config{Nodes: 2})
	odd, other := c.Nodes[0], c.Nodes[1]
	raftPort, err := net.Listen("tcp", odd.Raft)
	must(t, err)
	r, err := replica.Start(replica.Config{
		Name: odd.ID, DataDir: odd.Dir, Listener: raftPort, RaftAddr: odd.Raft, HTTPAddr: odd.HTTP,
		Peers:      map[string]string{odd.ID: odd.Raft, other.ID: other.Raft},
		QuotaBytes: 1 << 30, Metrics: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	defer r.Close()
	other.Start()
	other.WaitReady()
	m := watch(t, http.DefaultClient, other.URL("/metrics"))
	r.Machine().Skip(1, 1)
	other.Stop()
	other.Start()
	m.until(other, "nsd_servers_differ 1")
	m.fires(alert, "NsdServerMissing") // the odd one serves no metrics
}

func theQuorumIsLost(t *testing.T, alert string) {
	c := testcluster.Start(t, 2)
	m := watchCluster(t, c)
	c.Nodes[0].Kill()
	m.until(c.Nodes[1], "nsd_has_leader 0")
	m.fires(alert, "NsdServerDown")
	c.KillAll()
	m.fires(alert, "NsdServerDown")
}

func aServerCannotBeReached(t *testing.T, alert string) {
	c := testcluster.Start(t, 3)
	m := watchCluster(t, c)
	n := c.Others(c.Leader())[0]
	n.Kill()
	n.Flags, n.Raft = []string{"--advertise-raft", n.Raft}, testcluster.FreeAddr(t)
	n.Start()
	m.until(n, "nsd_has_leader 0")
	m.fires(alert)
}

func theLeadKeepsMoving(t *testing.T, alert string) {
	c := testcluster.Start(t, 3)
	m, cl := watchCluster(t, c), c.Client()
	for range 6 {
		testcluster.Eventually(t, "a transfer", func() error {
			_, err := cl.Transfer(t.Context(), "")
			return err
		})
		c.WaitReady()
	}
	m.fires(alert)
}

func aFollowerMissesWrites(t *testing.T, alert string) {
	c := testcluster.Start(t, 3)
	m, cl := watchCluster(t, c), c.Client()
	c.Others(c.Leader())[0].Kill()
	for range 1001 {
		_, err := cl.NewTag(t.Context())
		must(t, err)
	}
	m.fires(alert, "NsdServerDown")
}

// onDisk runs a server's replica and HTTP layer in this process, since only there
// can a test slow down or fill the disk.
func onDisk(t *testing.T, disk storage.Options) (*monitor, *client.Client) {
	listen := func() net.Listener {
		port, err := net.Listen("tcp", net.JoinHostPort(testcluster.Host, "0"))
		must(t, err)
		return port
	}
	raftPort, httpPort, metrics := listen(), listen(), prometheus.NewRegistry()
	addr := httpPort.Addr().String()
	r, err := replica.Start(replica.Config{
		Name: "n1", DataDir: t.TempDir(), Listener: raftPort, RaftAddr: raftPort.Addr().String(), HTTPAddr: addr,
		QuotaBytes: 1 << 30, Storage: disk, Metrics: metrics, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	server := transport.New(transport.Config{Backend: r, Metrics: metrics})
	served := make(chan error, 1)
	go func() { served <- server.Serve(httpPort) }()
	cl, err := client.New(client.Config{Addrs: []string{addr}, Patience: testcluster.Patience})
	must(t, err)
	t.Cleanup(func() {
		cl.Close()
		_ = server.Shutdown(t.Context()) // which has ended, so nothing is waited for
		must(t, <-served, r.Close())
	})
	testcluster.Eventually(t, "the server", r.Ready)
	return watch(t, http.DefaultClient, "http://"+addr+"/metrics"), cl
}

func syncsAreSlow(t *testing.T, alert string) {
	m, cl := onDisk(t, storage.Options{BeforeWrite: func(label string) error {
		if label == "append to the log" {
			time.Sleep(260 * time.Millisecond)
		}
		return nil
	}})
	_, err := cl.NewTag(t.Context())
	must(t, err)
	m.repeat, m.ignore = "nsd_sync", ""
	m.fires(alert)
}

func theDiskFills(t *testing.T, alert string) {
	m, cl := onDisk(t, storage.Options{Space: func() (free, total int64) { return 500 << 20, 100 << 30 }})
	_, err := cl.NewTag(t.Context())
	must(t, err) // the warning comes before any refusal
	m.fires(alert)
}

// withState starts a server that has a quota of 64 KiB and holds a value of this size.
func withState(t *testing.T, size int) (*testcluster.Cluster, *monitor) {
	c := testcluster.Start(t, 1, "--quota", "64KiB")
	_, err := c.Client().Meta().Put(t.Context(), "k", make([]byte, size))
	must(t, err)
	return c, watchCluster(t, c)
}

func theStateGrows(t *testing.T, alert string) {
	_, m := withState(t, 56<<10)
	m.fires(alert)
}

func aNamespaceGrows(t *testing.T, alert string) {
	c := testcluster.Start(t, 1)
	cl := c.Client()
	_, err := cl.PutNamespace(t.Context(), api.PutNamespace{Name: api.DefaultNamespace, QuotaBytes: new(int64(64 << 10))})
	must(t, err)
	m := watchCluster(t, c)
	m.fires()
	_, err = cl.Meta().Put(t.Context(), "k", make([]byte, 56<<10))
	must(t, err)
	m.fires(alert)
}

func oneWriteIsRefused(t *testing.T, alert string) {
	for caller, assign := range map[string]func(*testing.T, *testcluster.Cluster) (refused bool){
		"Go client": func(t *testing.T, c *testcluster.Cluster) bool {
			_, err := c.Client().AssignTag(t.Context(), "x")
			return errors.Is(err, api.NoSpace)
		},
		"CLI": func(t *testing.T, c *testcluster.Cluster) bool {
			out, err := testcluster.Command(t, "tag", "assign", "x", "--addr", c.Nodes[0].HTTP).CombinedOutput()
			return err != nil && strings.Contains(string(out), "quota")
		},
		"HTTP": func(t *testing.T, c *testcluster.Cluster) bool {
			resp, err := http.Post(c.Nodes[0].URL("/v1/tags"), "application/json", strings.NewReader(`{"name":"x"}`))
			must(t, err)
			defer resp.Body.Close()
			return resp.StatusCode == api.NoSpace.Status()
		},
	} {
		t.Run(caller, func(t *testing.T) {
			c, m := withState(t, 100_000)
			if !assign(t, c) {
				t.Fatal("the write was not refused for lack of space")
			}
			m.fires(alert, "NsdQuotaNearlyUsed")
		})
	}
}

func backupsPileUp(t *testing.T, alert string) {
	c := testcluster.Start(t, 1)
	m, meta := watchCluster(t, c), c.Client().Meta()
	for i := range 64 { // more than the buffers of a connection hold
		_, err := meta.Put(t.Context(), fmt.Sprint(i), make([]byte, 256<<10))
		must(t, err)
	}
	for range 10 {
		resp, err := http.Get(c.Nodes[0].URL("/v1/backup"))
		must(t, err)
		defer resp.Body.Close()
	}
	m.repeat = "nsd_http_requests"
	m.fires(alert)
}

func aLimitIsNear(t *testing.T, alert string) {
	c := testcluster.Start(t, 1)
	m := watchCluster(t, c)
	_, err := c.Client().SetLimits(t.Context(), api.SetLimits{MaxTag: new(uint32(2020))})
	must(t, err)
	m.fires(alert)
}

func idsGoSteadily(t *testing.T, alert string) {
	c := testcluster.Start(t, 1)
	cl := c.Client()
	_, err := cl.SetLimits(t.Context(), api.SetLimits{MaxTag: new(uint32(7000))})
	must(t, err)
	m := watchCluster(t, c)
	_, err = cl.NewTag(t.Context())
	must(t, err)
	m.lasts, m.repeat = 7*time.Hour, "nsd_ids_left"
	m.fires(alert)
}

func backupsFail(t *testing.T, alert string) {
	dir := filepath.Join(t.TempDir(), "backups")
	must(t, os.WriteFile(dir, nil, 0o600))
	c := testcluster.Start(t, 1, "--backup-dir", dir)
	m := watchCluster(t, c)
	m.until(c.Nodes[0], "nsd_backup_failures_total 1")
	m.fires(alert)

	c.Nodes[0].Stop()
	must(t, os.Remove(dir))
	c.Nodes[0].Start()
	m.until(c.Nodes[0], "nsd_backup_overdue_seconds 0")
	watchCluster(t, c).fires()
}
