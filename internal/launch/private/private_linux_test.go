package private

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/settings"
	"github.com/nsd/nsd/internal/testkit/otheruser"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestMpiexecBringsACluster(t *testing.T) {
	f := newFixture(t)
	mpiexec := func(env ...string) *process {
		cmd := testcluster.Command(t, "mpiexec", "-n", "2", "sh", "-c", `echo ${NSD_ADDR-none} ${NSD_TOKEN_FILE-none}`)
		return f.start(cmd, append(env, "NSD_STATE_DIR=", "NSD_TIMEOUT=2s")...)
	}
	mpiexec().prints("none none\nnone none\n")
	mpiexec("NSD_ADDR=127.0.0.1:1").fails(3, "127.0.0.1:1")
}

func TestStandaloneTakesOnlyAFolderThatAFlagNames(t *testing.T) {
	f := newFixture(t)
	f.nsd("run --standalone -- sh -c", `"$NSD" tag assign t`).prints("2000\n")
	if !f.isMissing(f.dir) {
		t.Error("--standalone has used the folder of a variable")
	}
	f.nsd("run --standalone --state-dir", f.dir, "--", "sh", "-c", `"$NSD" tag assign kept`).exits(0)
	f.nsd("tag get kept").prints("2000\n")
}

var patient = settings.Settings{Timeout: testcluster.Patience}

func (f *fixture) open(t Target) *Conn {
	f.Helper()
	conn, err := t.Open(f.Context())
	f.must(err)
	f.Cleanup(func() { conn.Close() })
	return conn
}

func TestAPrivateServerStaysForTheOthers(t *testing.T) {
	f := newFixture(t)
	first, err := Target{Private: true, Settings: patient}.Open(t.Context())
	f.must(err)
	other := f.open(first.Others)
	if first.Env != nil || other.Env != nil || first.Others.Contact.CA == nil {
		t.Errorf("children get %q and %q, and the CA is %q", first.Env, other.Env, first.Others.Contact.CA)
	}
	guardian, err := Reconnect(other.Others.Encode())
	f.must(err)
	_, err = guardian.Status(t.Context())
	f.must(err)
	guardian.Close()
	job, err := other.Client.CreateJob(t.Context(), api.CreateJob{})
	f.must(err)
	member, err := other.Client.Join(t.Context(), api.Register{Job: job.Job, ID: "other"})
	f.must(err)

	closed := make(chan error, 1)
	go func() { closed <- first.Close() }()
	select {
	case <-closed:
		t.Fatal("the server has left a member behind")
	case <-time.After(lastCalls + time.Second):
	}
	f.must(member.Leave(t.Context(), true))
	f.must(other.Close())
	f.must(<-closed)
	if _, err := first.Others.Open(t.Context()); !errors.Is(err, api.Unavailable) || !strings.Contains(err.Error(), "cannot be reached") {
		t.Errorf("a node that cannot reach the first gets %v", err)
	}
}

func TestOnlyTheTokenGetsIn(t *testing.T) {
	f := newFixture(t)
	for _, alone := range []bool{false, true} {
		others := f.open(Target{Private: true, Alone: alone, Settings: patient}).Others
		for _, token := range []string{"", "guess"} {
			others.Contact = &statedir.Contact{Addrs: others.Contact.Addrs, CA: others.Contact.CA, Token: token}
			if _, err := others.Open(context.Background()); !errors.Is(err, api.Unauthorized) {
				t.Errorf("with the token %q: %v", token, err)
			}
		}
	}
}

func TestAnotherUserIsKeptOut(t *testing.T) {
	if os.Getenv(isolatedVariable) != "0" {
		t.Skip("only root can act as another user")
	}
	f := newFixture(t)
	f.must(os.Mkdir(f.dir, 0o755))
	f.must(errors.Join(os.Chmod(f.work, 0o755), os.Chmod(filepath.Dir(f.work), 0o755)))
	f.nsd("submit --job sweep a").exits(0)
	worker := f.worker("a")
	config, err := settings.Read(f.dir)
	f.must(err)
	token, err := os.ReadFile(config.TokenFile)
	f.must(err)

	other := func(script string) *process {
		cmd := testcluster.CommandOf("sh", "-c", script)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: otheruser.UID, Gid: otheruser.UID}
		return f.start(cmd)
	}
	other(`ls -d "$NSD_STATE_DIR"`).exits(0)
	other(`cat "$NSD_STATE_DIR/token"`).fails(1, "Permission denied")
	if visible := other(`cat /proc/[0-9]*/cmdline; true`).exits(0); strings.Contains(visible, strings.TrimSpace(string(token))) {
		t.Error("the token is on a command line")
	}
	tokenless := testcluster.Command(t, "tag", "list", "--addr", config.Addr[0], "--tls-ca", config.TLSCA)
	f.start(tokenless).fails(1, "unauthorized")

	f.touch("go")
	worker.exits(0)
	f.must(os.Chown(f.dir, otheruser.UID, otheruser.UID))
	f.nsd("tag assign t").fails(1, "belongs to another user")
}
