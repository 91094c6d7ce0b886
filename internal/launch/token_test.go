package launch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestARevokedTokenStopsNoChildAndLosesNoResult(t *testing.T) {
	t.Parallel()
	const secret = "the-secret-of-the-admin"
	dir := t.TempDir()
	admin := filepath.Join(dir, "admin")
	if err := os.WriteFile(admin, []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster := testcluster.New(t, testcluster.Config{Nodes: 1, Flags: []string{"--token-file", admin}, Token: secret})
	cluster.StartAll()
	cluster.WaitReady()
	r := &fixture{t, cluster, cluster.Client(), dir, cluster.Addrs()[0]}
	r.start("namespace create team --token-file admin").exits(0)
	newToken := func(name string) {
		r.write("token", r.start("token create --token-file admin --namespace team "+name).exits(0))
	}
	newToken("old")

	const as = " --token-file token --namespace team "
	const script = `echo $$ >$0; ` + untilGo + `; echo $NSD_NAMESPACE`
	r.start("submit --job sweep --ttl 10m" + as + "x").exits(0)
	launchers := []*process{
		r.start("run --job j --nodes 1 --ttl 10m"+as+"-- sh -c", script, "rank"),
		r.start("work --job sweep --until-empty"+as+"-- sh -c", script, "task"),
	}
	children := []int{testcluster.AwaitPid(t, dir, "rank"), testcluster.AwaitPid(t, dir, "task")}
	r.start("token revoke old --token-file admin").exits(0)
	for i, p := range launchers {
		p.says("refuses the token")
		r.equal("whether the child runs", testcluster.Running(children[i]), true)
	}
	r.write("go", "")
	testcluster.AwaitDeath(t, children[0])
	testcluster.AwaitDeath(t, children[1])
	newToken("new")
	r.equal("the rank's output", launchers[0].exits(0), "team\n")
	launchers[1].exits(0)
	r.equal("the result", r.start("results --job sweep"+as).exits(0), "team\n")
}
