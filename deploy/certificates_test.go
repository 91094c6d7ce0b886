package deploy_test

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// recipe returns the two blocks of openssl commands in the manual.
func recipe(t *testing.T) (makeCA, makeCert string) {
	t.Helper()
	blocks := find(t, "../docs/install.md", "(?s)```sh\n(openssl .*?)```")
	if len(blocks) != 2 {
		t.Fatalf("docs/install.md has %d blocks of openssl commands, want 2", len(blocks))
	}
	return blocks[0], blocks[1]
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	tool(t, "openssl")
	cmd := tool(t, "sh", "-euc", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "NAMES=DNS:*.nsd-peers.default.svc,IP:"+testcluster.Host)
	run(t, cmd)
}

func tlsFlags(dir string) []string {
	return []string{"--tls-cert", dir + "/cert.pem", "--tls-key", dir + "/key.pem", "--tls-ca", dir + "/ca.pem"}
}

func trust(t *testing.T, dir string) *tls.Config {
	t.Helper()
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(read(t, filepath.Join(dir, "ca.pem"))))
	return &tls.Config{RootCAs: pool}
}

func TestTheRecipeSecuresACluster(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	makeCA, makeCert := recipe(t)
	shell(t, dir, makeCA)
	token := read(t, dir+"/token")
	c := testcluster.New(t, testcluster.Config{Nodes: 3, TLS: trust(t, dir), Token: token[:len(token)-len("\n")]})
	for _, n := range c.Nodes {
		shell(t, dir, makeCert)
		shell(t, dir, "openssl verify -x509_strict -CAfile ca.pem cert.pem") // as Python checks since 3.13
		own := t.TempDir()
		must(t, os.CopyFS(own, os.DirFS(dir)))
		n.Flags = append(tlsFlags(own), "--token-file", own+"/token", "--read-token-file", own+"/read-token")
	}
	c.StartAll()
	c.WaitReady()
	access := []string{"--addr", c.Nodes[0].HTTP, "--tls-ca", dir + "/ca.pem", "--token-file", dir + "/token"}
	if out := run(t, testcluster.Command(t, append(access, "tag", "assign", "x")...)); out != "2000\n" {
		t.Errorf("got %q, want the first tag", out)
	}
	c.WaitEqual()
}
