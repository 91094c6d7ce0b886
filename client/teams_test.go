package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// A team is a namespace with job 0, and a client whose token is in a file.
type team struct {
	t             *testing.T
	admin, client *client.Client
	tokenFile     string
	warnings      chan error
}

func newTeam(t *testing.T) *team {
	t.Parallel()
	const token = "a-token-for-the-client-tests"
	server := call(nsd.Start(nsd.Config{ID: "a", DataDir: t.TempDir(), HTTP: "127.0.0.1:0", Raft: "127.0.0.1:0", Token: token})).must(t)
	t.Cleanup(func() { server.Close() })
	call(0, server.Ready(t.Context())).must(t)
	connect := func(cfg client.Config) *client.Client {
		cfg.Addrs = []string{server.HTTPAddr()}
		c := call(client.New(cfg)).must(t)
		t.Cleanup(c.Close)
		return c
	}
	tm := &team{t: t, tokenFile: filepath.Join(t.TempDir(), "token"), warnings: make(chan error, 10)}
	tm.admin = connect(client.Config{Token: token, Namespace: "vision"})
	tm.setQuota(0)
	tm.giveToken("first")
	tm.client = connect(client.Config{TokenFile: tm.tokenFile, OnWarning: func(err error) { tm.warnings <- err }})
	call(tm.client.CreateJob(t.Context(), api.CreateJob{TTLMs: new(int64(120_000))})).must(t)
	return tm
}

func (tm *team) setQuota(bytes int64) {
	call(tm.admin.PutNamespace(tm.t.Context(), api.PutNamespace{Name: "vision", QuotaBytes: &bytes})).must(tm.t)
}

func (tm *team) giveToken(name string) {
	secret, _, err := tm.admin.CreateToken(tm.t.Context(), name, api.WriteAccess, "vision")
	call(0, errors.Join(err, os.WriteFile(tm.tokenFile, []byte(secret), 0o600))).must(tm.t)
}

// work starts a worker on one task, which gives result once the gate opens.
func (tm *team) work(g gate, result []byte) (wait func() error) {
	return startWork(tm.t.Context(), tm.client, client.WorkConfig{UntilEmpty: true}, func(ctx context.Context, slot int, a api.Attempt) ([]byte, error) {
		_, err := g.run(ctx, slot, a)
		return result, err
	})
}

// wantOneAttempt checks that the worker ended well, and that task 0 ran once and has its result.
func (tm *team) wantOneAttempt(wait func() error, result []byte) {
	call(0, wait()).must(tm.t)
	task := call(tm.admin.Task(tm.t.Context(), 0, 0)).must(tm.t)
	same(tm.t, fmt.Sprint(task.State, task.Attempt, len(task.Result)), fmt.Sprint(api.Done, 1, len(result)))
}

func TestNamespacesAndTokens(t *testing.T) {
	tm, ctx := newTeam(t), t.Context()
	call(tm.client.WhoAmI(ctx)).is(t, api.Identity{Name: "first", Access: api.WriteAccess, Namespace: "vision"})
	call(tm.admin.WhoAmI(ctx)).is(t, api.Identity{Access: api.AdminAccess, Namespace: "vision"})
	same(t, len(all(tm.admin.Namespaces(ctx)).must(t)), 2)
	same(t, call(tm.client.Usage(ctx, 1)).must(t).Namespaces[0].Name, "vision")
	same(t, all(tm.admin.Tokens(ctx)).must(t)[0].Name, "first")
	all(tm.client.Tokens(ctx)).fails(t, api.Forbidden)
	secret, _, err := tm.admin.CreateToken(ctx, "first", api.ReadAccess, "")
	call(0, err).fails(t, api.Conflict)
	same(t, secret, "")

	call(0, tm.admin.DeleteNamespace(ctx, "vision")).must(t)
	call(tm.admin.Namespace(ctx, "vision")).fails(t, api.NotFound)
	call(tm.admin.NewTag(ctx)).fails(t, api.NotFound)
	call(0, tm.client.Work(ctx, client.WorkConfig{}, echo)).fails(t, api.Unauthorized)
	same(t, len(tm.warnings), 0)
}

func TestWorkOutlastsARefusedToken(t *testing.T) {
	tm, g, result := newTeam(t), newGate(), []byte("kept")
	submit(t, tm.client, "x")
	wait := tm.work(g, result)
	<-g.begun
	call(0, tm.admin.RevokeToken(t.Context(), "first")).must(t)
	close(g.open)
	call(0, <-tm.warnings).fails(t, api.Unauthorized)
	tm.giveToken("second")
	tm.wantOneAttempt(wait, result)
	same(t, len(tm.warnings), 0)
}

func TestASessionOutlastsARefusedToken(t *testing.T) {
	tm, ctx := newTeam(t), t.Context()
	s := call(tm.client.Join(ctx, api.Register{ID: "a"})).must(t)
	call(0, tm.admin.RevokeToken(ctx, "first")).must(t)
	joined := later(func() (api.Group, error) { return s.JoinGroup(ctx, "g") })
	call(0, <-tm.warnings).fails(t, api.Unauthorized)
	tm.giveToken("second")
	joined().must(t)
	call(0, s.Leave(ctx, true)).must(t)
}

func TestAWorkerThatStartsAtAFullQuotaWaits(t *testing.T) {
	tm, g := newTeam(t), newGate()
	close(g.open)
	submit(t, tm.client, "x")
	tm.setQuota(1)
	wait := tm.work(g, nil)
	call(0, <-tm.warnings).fails(t, api.NoSpace)
	tm.setQuota(0)
	<-g.begun
	tm.wantOneAttempt(wait, nil)

	tm.setQuota(1) // with nothing left to do, it needs no space
	call(0, tm.work(g, nil)()).must(t)
	call(tm.client.CancelJob(t.Context(), 0)).must(t)
	call(0, tm.client.Work(t.Context(), client.WorkConfig{}, echo)).must(t)
}

func TestWorkWaitsForSpace(t *testing.T) {
	tm, g, result := newTeam(t), newGate(), make([]byte, api.MaxValueBytes)
	submit(t, tm.client, "x")
	wait := tm.work(g, result)
	<-g.begun
	for i := range 20 { // past any margin
		call(tm.client.Meta().Put(t.Context(), fmt.Sprint(i), result)).must(t)
	}
	tm.setQuota(1)
	close(g.open)
	call(0, <-tm.warnings).fails(t, api.NoSpace)
	tm.setQuota(0)
	tm.wantOneAttempt(wait, result)
}

func TestAWorkerSaysWhyItGetsNoTask(t *testing.T) {
	tm, g := newTeam(t), newGate()
	submit(t, tm.client, "first")
	wait := tm.work(g, nil)
	<-g.begun
	submit(t, tm.client, "second")
	tm.setQuota(1)
	close(g.open)
	warning := <-tm.warnings
	call(0, warning).fails(t, api.NoSpace)
	same(t, strings.Contains(warning.Error(), `no task can start until there is space: no_space: the namespace "vision"`), true)
	tm.setQuota(0)
	tm.wantOneAttempt(wait, nil)
}
