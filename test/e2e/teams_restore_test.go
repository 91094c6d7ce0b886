package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A teamServer is one server with the namespace vision, in which one tag is assigned.
type teamServer struct {
	t         *testing.T
	cluster   *testcluster.Cluster
	node      *testcluster.Node
	tokenFile string
	secret    string // of vision's token
}

const adminSecret = "the-cluster-token"

func startTeamServer(t *testing.T) *teamServer {
	s := &teamServer{t: t, tokenFile: filepath.Join(t.TempDir(), "token")}
	must(t, os.WriteFile(s.tokenFile, []byte(adminSecret), 0o600))
	s.cluster = testcluster.New(t, testcluster.Config{
		Nodes: 1, Token: adminSecret, Flags: []string{"--token-file", s.tokenFile, "--log-level", "debug"},
	})
	s.node = s.cluster.Nodes[0]
	s.start()
	s.nsd("namespace", "create", "vision", "--quota", "1MiB")
	s.secret = strings.TrimSpace(s.nsd("token", "create", "ci", "--namespace", "vision"))
	assigns(t, s.client(s.secret, ""), "of-vision", 0)
	assigns(t, s.client(adminSecret, ""), "of-default", 0)
	return s
}

func (s *teamServer) start() {
	s.node.Start()
	s.node.WaitReady()
}

// nsd runs a command as the admin, and returns its standard output.
func (s *teamServer) nsd(args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := testcluster.Command(s.t, args...)
	cmd.Env, cmd.Stderr = append(cmd.Env, "NSD_ADDR="+s.node.HTTP, "NSD_TOKEN_FILE="+s.tokenFile, "NSD_TIMEOUT=1m"), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("nsd %q: %v: %s", args, err, &stderr)
	}
	return string(out)
}

func (s *teamServer) client(token, namespace string) *client.Client {
	c, err := client.New(client.Config{Addrs: []string{s.node.HTTP}, Token: token, Namespace: namespace, Patience: testcluster.Patience})
	must(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// wantSkips checks a server that was restored or recovered with --skip 100 --skip-types 10.
func (s *teamServer) wantSkips() {
	s.nsd("namespace", "create", "later")
	for namespace, assigned := range map[string]uint32{"default": 1, "vision": 1, "later": 0} {
		c := s.client(adminSecret, namespace)
		if assigned > 0 {
			assigns(s.t, c, "of-"+namespace, 0)
		}
		assigns(s.t, c, "new", assigned+100)
		if id, err := c.DefineType(s.t.Context(), "new"); id != 10 || err != nil {
			s.t.Errorf("the first type of %s is %d, %v; want 10", namespace, id, err)
		}
	}
	if _, err := s.client(s.secret, "").WhoAmI(s.t.Context()); !errors.Is(err, api.Unauthorized) || !strings.Contains(err.Error(), "token resume ci") {
		s.t.Errorf("a token of the old cluster got %v", err)
	}
	if list := s.nsd("token", "list", "--json"); !strings.Contains(list, `"suspended":true`) {
		s.t.Errorf("the tokens are %s", list)
	}
	if first, second := s.nsd("token", "resume", "--all"), s.nsd("token", "resume", "--all"); first != "ci\n" || second != "" {
		s.t.Errorf("it resumed %q, and then %q", first, second)
	}
	if n, err := s.client(s.secret, "").Namespace(s.t.Context(), "vision"); n.QuotaBytes != 1<<20 || err != nil {
		s.t.Errorf("vision's token sees %+v, %v", n, err)
	}
}

func TestARestoreSkipsInEveryNamespaceAndSuspendsTheTokens(t *testing.T) {
	t.Parallel()
	s, backup := startTeamServer(t), filepath.Join(t.TempDir(), "nsd.bak")
	s.nsd("backup", backup)
	s.nsd("namespace", "create", "later")
	assigns(t, s.client(adminSecret, "later"), "lost", 0)
	s.nsd("token", "revoke", "ci")
	if _, err := s.client(s.secret, "").WhoAmI(t.Context()); !errors.Is(err, api.Unauthorized) {
		t.Fatalf("the revoked token got %v", err)
	}
	s.node.Wipe()
	s.nsd("restore", backup, "--data-dir", s.node.Dir, "--skip=100", "--skip-types=10")
	s.start()
	s.wantSkips()
	wantNoSecret(t, []string{adminSecret, s.secret}, map[string]string{"the backup": readText(t, backup), "the output": s.node.Log()})
}

func TestDumpAndRecoverKeepNamespacesApart(t *testing.T) {
	t.Parallel()
	s := startTeamServer(t)
	texts := map[string]string{}
	for namespace, other := range map[string]string{"default": "vision", "vision": "default"} {
		dump := s.nsd("dump", "--namespace", namespace)
		if texts[namespace] = dump; !strings.Contains(dump, "of-"+namespace) || strings.Contains(dump, "of-"+other) {
			t.Errorf("the dump of %s is:\n%s", namespace, dump)
		}
	}
	s.node.Stop()
	for namespace, online := range texts {
		if offline := s.nsd("dump", "--namespace", namespace, "--data-dir", s.node.Dir); offline != online {
			t.Errorf("the folder's dump of %s is:\n%s", namespace, offline)
		}
	}
	must(t, filepath.WalkDir(s.node.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			texts[path] = readText(t, path)
		}
		return err
	}))
	if !strings.Contains(texts[filepath.Join(s.node.Dir, "journal")], "of-vision") {
		t.Error("the raft log is not plain to read, so a search of it proves nothing")
	}
	wantNoSecret(t, []string{adminSecret, s.secret}, texts)

	s.nsd("recover", "--data-dir", s.node.Dir, "--skip=100", "--skip-types=10")
	s.start()
	s.wantSkips()
}
