package e2e

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// issueIDs takes an ID from every space, and returns them.
func issueIDs(t *testing.T, s *nsd.Server, name string) map[string]uint32 {
	t.Helper()
	c, ctx := connect(t, s), t.Context()
	tag, tagErr := c.NewTag(ctx)
	typ, typeErr := c.DefineType(ctx, name)
	cell, cellErr := c.CreateCell(ctx, name, name)
	nodes, nodeErr := c.AddNodes(ctx, 0, []string{name})
	job, jobErr := c.CreateJob(ctx, api.CreateJob{})
	vpids, vpidErr := c.ReserveVpids(ctx, 0, 1)
	must(t, tagErr, typeErr, cellErr, nodeErr, jobErr, vpidErr)
	return map[string]uint32{"tag": tag, "type": typ, "cell": cell.Cell, "node": nodes[0], "job": job.Job, "vpid": vpids.Start}
}

// wantSkipped starts a restored server and empty ones, and checks that every ID
// follows the old ones by the skip.
func wantSkipped(t *testing.T, configs []nsd.Config, old map[string]uint32, skip nsd.Skip) []*nsd.Server {
	t.Helper()
	servers := start(t, configs...)
	for space, id := range issueIDs(t, servers[len(servers)-1], "new") {
		want := old[space] + 1 + uint32(skip.IDs)
		if space == "type" {
			want = old[space] + 1 + uint32(skip.Types)
		}
		if id != want {
			t.Errorf("the next %s is %d, not %d", space, id, want)
		}
	}
	wantEqual(t, connect(t, servers[0]), len(servers))
	return servers
}

func TestAnOldBackupWithASkipIssuesNoIDTwice(t *testing.T) {
	t.Parallel()
	s := start(t, config(t, "a"))[0]
	saved := issueIDs(t, s, "saved")
	var backup bytes.Buffer
	must(t, connect(t, s).Backup(t.Context(), &backup))
	issueIDs(t, s, "lost")

	for name, arrange := range map[string]func([]nsd.Config) []nsd.Config{
		"alone":                func([]nsd.Config) []nsd.Config { return []nsd.Config{config(t, "b")} },
		"the first of --peers": func(all []nsd.Config) []nsd.Config { return all },
		"the last of --peers":  func(all []nsd.Config) []nsd.Config { slices.Reverse(all); return all },
		"with --join":          joining,
	} {
		t.Run(name, func(t *testing.T) {
			configs, skip := arrange(founders(t)), nsd.Skip{IDs: 100, Types: 5}
			must(t, nsd.Restore(bytes.NewReader(backup.Bytes()), configs[0].DataDir, skip))
			wantLine(t, nsd.Restore(bytes.NewReader(backup.Bytes()), configs[0].DataDir, skip), "not empty")
			wantSkipped(t, configs, saved, skip)
		})
	}
}

// joining gives every server the same --join in place of --peers.
func joining(configs []nsd.Config) []nsd.Config {
	var addrs []string
	for _, cfg := range configs {
		addrs = append(addrs, cfg.HTTP)
	}
	for i := range configs {
		configs[i].Peers, configs[i].Join = nil, strings.Join(addrs, ",")
	}
	return configs
}

func stopsWith(t *testing.T, s *nsd.Server, parts ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	wantLine(t, s.Ready(ctx), parts...)
	must(t, s.Close())
}

func TestARestoredServerFoundsNothingUntilAllOthersAreEmpty(t *testing.T) {
	t.Parallel()
	backup, err := os.ReadFile(format1.path("backup"))
	must(t, err)
	for flag, configs := range map[string][]nsd.Config{"--peers": founders(t), "--join": joining(founders(t))} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			a, b, c := configs[0], configs[1], configs[2]
			must(t, nsd.Restore(bytes.NewReader(backup), a.DataDir, nsd.Skip{}), nsd.Restore(bytes.NewReader(backup), c.DataDir, nsd.Skip{}))
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			must(t, err)
			defer log.Close()
			a.Logger = slog.New(slog.NewTextHandler(log, nil))
			first, empty := launch(t, a), launch(t, b)
			testcluster.Eventually(t, "it to wait for c", func() error {
				if !strings.Contains(readText(t, log.Name()), "answer that they are empty") {
					return errors.New("it has not said so")
				}
				return nil
			})
			second := launch(t, c)
			stopsWith(t, second, `so was that of the server "a"`)
			must(t, first.Close(), os.RemoveAll(c.DataDir))
			start(t, a, c)
			must(t, empty.Ready(t.Context()))
		})
	}
}

func TestASurvivorIsRecoveredOnceTheOldClusterHasGone(t *testing.T) {
	t.Parallel()
	configs := founders(t)
	servers := start(t, configs...)
	saved := issueIDs(t, servers[0], "saved")
	c := connect(t, servers[0])
	wantEqual(t, c, 3)
	before, err := c.Status(t.Context())
	must(t, err, servers[0].Close())

	skip := nsd.Skip{IDs: 100, Types: 5}
	must(t, nsd.Recover(configs[0].DataDir, skip))
	stopsWith(t, launch(t, configs[0]), `the server "b"`, before.ClusterID)
	must(t, servers[1].Close(), servers[2].Close(), os.RemoveAll(configs[1].DataDir), os.RemoveAll(configs[2].DataDir))
	after, err := connect(t, wantSkipped(t, configs, saved, skip)[0]).Status(t.Context())
	if must(t, err); after.ClusterID == before.ClusterID {
		t.Errorf("the cluster's ID is still %s", after.ClusterID)
	}
}

func TestABadBackupIsRefusedWithNothingWritten(t *testing.T) {
	t.Parallel()
	whole, err := os.ReadFile(format1.path("backup"))
	must(t, err)
	refused := func(backup []byte, why string) {
		dir := config(t, "a").DataDir
		wantLine(t, nsd.Restore(bytes.NewReader(backup), dir, nsd.Skip{}), why)
		_, err := nsd.VerifyBackup(bytes.NewReader(backup))
		wantLine(t, err, why)
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the folder was made", why)
		}
	}
	for _, size := range []int{0, 9, len(whole) / 2, len(whole) - 1} {
		refused(whole[:size], "cut off")
	}
	refused([]byte(strings.Replace(string(whole), "nsdstate\x01", "nsdstate\x7f", 1)), "newer release")
	refused([]byte(strings.Replace(string(whole), "checkpoint", "checkpoinu", 1)), "checksum")
}
