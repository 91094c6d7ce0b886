package deploy_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/pki"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const day = 24 * time.Hour

func theCertificateIsShort(t *testing.T, alert string) { reloadShort(t, alert, 3650*day, 20*day) }
func theCAIsShort(t *testing.T, alert string)          { reloadShort(t, alert, 80*day, 365*day) }

// reloadShort has a running server take up files with these lives.
func reloadShort(t *testing.T, alert string, caLife, life time.Duration) {
	dir := t.TempDir()
	trust := writeCertificates(t, dir, 3650*day, 365*day)
	flags := []string{"--tls-cert", dir + "/cert.pem", "--tls-key", dir + "/key.pem", "--tls-ca", dir + "/ca.pem"}
	c := testcluster.New(t, testcluster.Config{Nodes: 1, Flags: flags, TLS: trust})
	c.StartAll()
	c.WaitReady()
	n := c.Nodes[0]
	m := watch(t, &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}, n.URL("/metrics"))
	m.fires()

	m.http = &http.Client{Transport: &http.Transport{TLSClientConfig: writeCertificates(t, dir, caLife, life)}}
	n.Signal(syscall.SIGHUP)
	m.until(n, "nsd_has_leader 1") // under the new CA
	m.fires(alert)
}

func writeCertificates(t *testing.T, dir string, caLife, life time.Duration) (trust *tls.Config) {
	ca, err := pki.NewCA("ca", caLife)
	must(t, err)
	own, err := pki.Issue(ca, "server", []string{testcluster.Host}, life)
	must(t, err, os.WriteFile(dir+"/ca.pem", pki.PEM(ca), 0o600),
		os.WriteFile(dir+"/cert.pem", pki.PEM(own), 0o600), os.WriteFile(dir+"/key.pem", pki.KeyPEM(own), 0o600))
	pool, err := certpool.Read(dir + "/ca.pem")
	must(t, err)
	return &tls.Config{RootCAs: pool}
}

// initAsForKubernetes runs the manual's nsd init, with loopback in place of the pods' names.
func initAsForKubernetes(t *testing.T) (dir string) {
	var servers []string
	for i, id := range find(t, "../docs/install.md", `(nsd-\d)=nsd-\d\.\$D`) {
		servers = append(servers, fmt.Sprintf("%s=127.0.0.%d", id, i+1))
	}
	dir = filepath.Join(t.TempDir(), "cluster")
	run(t, testcluster.Command(t, "init", dir, "--servers", strings.Join(servers, ","), "--names", "nsd.default.svc"))
	return dir
}

func TestThePodsMountWhatInitWrites(t *testing.T) {
	t.Parallel()
	dir := initAsForKubernetes(t)
	mounted := find(t, manifest, `mountPath: /etc/nsd/([\w-]+)`)
	if want := strings.Fields(find(t, "../docs/install.md", `for name in (.*); do`)[0]); !slices.Equal(mounted, want) {
		t.Errorf("the pods mount %q, and the manual makes secrets of %q", mounted, want)
	}
	for _, name := range mounted {
		read(t, filepath.Join(dir, name, "config.json"))
		find(t, manifest, `name: (`+name+`), secret: \{ secretName: nsd-config-`+name+`,`)
	}
}

// Python checks as strictly since 3.13.
func TestCertificatesPassAStrictCheck(t *testing.T) {
	t.Parallel()
	dir := initAsForKubernetes(t)
	verify := []string{"verify", "-x509_strict", "-verify_hostname", "nsd.default.svc", "-CAfile", dir + "/admin/ca.pem", dir + "/nsd-0/cert.pem"}
	run(t, tool(t, "openssl", verify...))
	run(t, testcluster.Command(t, "init", dir, "--renew"))
	run(t, tool(t, "openssl", verify...))
}
