package hosts

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// alone returns a fixture whose settings are those of a cluster that does not exist.
func alone(t *testing.T) *fixture {
	t.Parallel()
	f := newFixture(t, "NSD_ADDR="+testcluster.FreeAddr(t), "NSD_NAMESPACE=team", "NSD_TOKEN_FILE=missing", "NSD_TLS_CA=missing")
	tmp := filepath.Join(f.dir, "tmp/here")
	f.check(os.Mkdir(tmp, 0o700))
	f.env = append(f.env, "TMPDIR="+tmp)
	return f
}

func TestStandaloneHasAPrivateServer(t *testing.T) {
	f := alone(t)
	p := f.nsd("run --standalone --procs-per-node 2 -- sh -c", `[ $NSD_GENERATION = 2 ] || exit 1
		echo $RANK $("$0" tag assign t) $(NSD_TOKEN_FILE= "$0" tag assign t 2>/dev/null || echo refused)`, testcluster.Binary(t))
	f.equal("the output", p.exits(0), "0 2000 refused\n1 2000 refused\n")
	f.nsd("mpiexec --standalone -n 2 sh -c", "exit 7").fails(7, "exit status 7")
	f.leavesNothing()
}

func TestStandaloneLeavesNothingAfterASignal(t *testing.T) {
	f := alone(t)
	for i, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		p := f.nsd("run --standalone -- sh -c", forever)
		f.awaitLines("started", i+1)
		p.signal(sig)
		f.leavesNothing()
	}
}

func TestMpiexecWithNoClusterPointsToStandalone(t *testing.T) {
	t.Parallel()
	newFixture(t, "NSD_TIMEOUT=100ms").nsd("mpiexec --addr "+testcluster.FreeAddr(t)+" true").fails(3, "--standalone")
}
