// Package scripttest runs scripts of nsd commands against real servers. The README in
// testdata/script lists the commands that it adds to testscript's.
package scripttest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// Config says which scripts to run, and with which programs.
type Config struct {
	Files  []string
	Golden string // the folder of golden dumps, as an absolute path
	CLI    string // the program that a script calls nsd
	// Start starts a script's cluster, as [testcluster.Start] does.
	Start func(t testcluster.T, size int, flags ...string) *testcluster.Cluster
}

// Run runs each script as a parallel subtest.
func Run(t *testing.T, config Config) {
	testscript.Run(t, testscript.Params{
		Files: config.Files,
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			env.Setenv("PATH", filepath.Dir(config.CLI)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("GOLDEN", config.Golden)
			env.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
			// Nothing listens here, so no script can reach a developer's cluster.
			env.Setenv("NSD_ADDR", testcluster.FreeAddr(t))
			env.Setenv("NSD_SERVE_HTTP", testcluster.FreeAddr(t))
			env.Setenv("NSD_SERVE_RAFT", testcluster.FreeAddr(t))
			env.Values[worldKey{}] = &world{start: func(size int, flags []string) *testcluster.Cluster {
				return config.Start(t, size, flags...)
			}}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"cluster":  scriptCluster,
			"node":     scriptNode,
			"exits":    scriptExits,
			"unescape": scriptUnescape,
		},
	})
}

type worldKey struct{}

// A world is what one script has started.
type world struct {
	start   func(size int, flags []string) *testcluster.Cluster
	cluster *testcluster.Cluster
}

func scriptCluster(ts *testscript.TestScript, _ bool, args []string) {
	w := ts.Value(worldKey{}).(*world)
	size, err := strconv.Atoi(args[0])
	ts.Check(err)
	w.cluster = w.start(size, args[1:])
	for _, n := range w.cluster.Nodes {
		exportNode(ts, n)
	}
	ts.Setenv("NSD_ADDR", w.cluster.Nodes[0].HTTP)
	ts.Setenv("NSD_TIMEOUT", testcluster.Patience.String())
}

func exportNode(ts *testscript.TestScript, n *testcluster.Node) {
	ts.Setenv(n.ID, n.HTTP)
	ts.Setenv(n.ID+"_raft", n.Raft)
	ts.Setenv(n.ID+"_dir", n.Dir)
}

func scriptNode(ts *testscript.TestScript, _ bool, args []string) {
	cluster := ts.Value(worldKey{}).(*world).cluster
	if args[0] == "add" {
		exportNode(ts, cluster.Add())
		return
	}
	n := cluster.Nodes[slices.IndexFunc(cluster.Nodes, func(n *testcluster.Node) bool { return n.ID == args[1] })]
	switch args[0] {
	case "start":
		n.Peers, n.Flags = "", args[2:]
		n.Start()
		n.WaitReady()
	case "stop":
		n.Stop()
	case "kill":
		n.Kill()
	default:
		ts.Fatalf("node: unknown verb %q", args[0])
	}
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v; want exit status %s", err, args[0])
	}
}

func scriptUnescape(ts *testscript.TestScript, _ bool, args []string) {
	value, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Setenv(args[0], value)
}
