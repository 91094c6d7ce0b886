package slurm

import (
	"os"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testslurm"
)

// everyNode has a call for each slot, which ends once all have begun. Its argument and result are files.
const everyNode = `
import os, socket, time
from nsd_client import Executor

def meet(n, ballast):
    open(f"began-{n}", "w").close()
    while not all(os.path.exists(f"began-{other}") for other in range(4)):
        time.sleep(0.1)
    return socket.gethostname(), ballast

with Executor(launch=["--slurm"]) as pool:
    for host, ballast in pool.map(meet, range(4), ["x" * 300_000] * 4):
        print(host, len(ballast))
`

func TestAPythonScriptUsesEveryNode(t *testing.T) {
	f := newFixture(t, "linuxproc")
	f.use("torch/bin/python")
	f.check(os.CopyFS(f.cluster.Path("nsd_client"), os.DirFS("../../python/src/nsd_client")))
	f.write("sweep.py", everyNode)
	j := f.submit("-N4 --no-kill", "python sweep.py").ends("COMPLETED")
	f.equal("the results", j.printed(), strings.Join(testslurm.Nodes, " 300000\n")+" 300000\n")
	f.equal("the folders left", f.sh("find . -name 'nsd-*'"), "")
	f.leavesNothing(testslurm.Nodes...)
}
