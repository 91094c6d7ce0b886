package slurm

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testslurm"
)

func TestAnotherUserOfANodeGetsNothing(t *testing.T) {
	f := newFixture(t, "pgid")
	j := f.submit("-N2", "exec nsd run --slurm -- sh -c 'echo >>started; until [ -e go ]; do sleep 0.2; done'")
	f.awaitLines("started", 2)
	token := strings.TrimSpace(f.read("nsd-1/token"))
	addr := regexp.MustCompile(`10\.0\.0\.2:\d+`).FindString(f.read("nsd-1/config.json"))
	if token == "" || addr == "" {
		t.Fatalf("the folder has the token %q and the address %q", token, addr)
	}
	f.write("ca.pem", f.read("nsd-1/ca.pem"))
	for _, node := range []string{"n1", "n2"} {
		asOther := func(script string) string {
			out, err := f.cluster.Run(node, testslurm.Other, "("+script+") 2>&1 || true")
			f.check(err)
			return out
		}
		f.has("reading the token", asOther("cat nsd-1/token"), "Permission denied")
		f.has("using the folder", asOther("nsd ps --state-dir nsd-1"), "nsd: ")
		f.has("a call with no token", asOther("nsd ps --tls-ca ca.pem --addr "+addr), "token")
		if seen := asOther("ps -ef; scontrol show step"); !strings.Contains(seen, "__run") || strings.Contains(seen, token) {
			t.Fatalf("another user sees %s", seen)
		}
	}
	f.has("the owner's call", f.sh("nsd ps --state-dir nsd-1"), "job.sh-1")
	f.write("go", "")
	j.ends("COMPLETED")
	f.leavesNothing(testslurm.Nodes...)
}

func TestBadInputGetsAClearError(t *testing.T) {
	f := newFixture(t, "pgid")
	f.has("outside an allocation", f.sh("nsd run --slurm -- true 2>&1 || echo $?"), "under salloc\n2")
	f.sh("mkdir -m 555 locked")
	fails := func(script, message string) {
		f.Helper()
		f.has(script, f.sh("salloc -Q -N2 -w n[1-2] sh -c '"+script+"' 2>&1 && echo succeeded || echo failed"), message)
		f.equal("what has run", f.sh("find . -name ran"), "")
	}
	const program = " -- touch ran"
	fails("nsd run --slurm --spares 2"+program, "--spares 2 leaves none of the 2 nodes")
	fails("nsd run --slurm --nodes 3"+program, "needs 3 nodes, and there are 2")
	fails("nsd run --slurm --hosts n1"+program, "can't be used together")
	fails("srun nsd run --slurm"+program, "leave out srun")
	fails("nsd work --slurm --job j"+program, "give --state-dir")
	fails("nsd run --slurm -- ./missing", `cannot start "./missing"`)
	f.equal("the state folders", f.sh("find . -name 'nsd-*'"), "")
	fails("nsd run --slurm --state-dir /tmp/state"+program, "is not shared")
	fails("nsd run --slurm --state-dir locked/state"+program, "locked/state")
	fails("cp /usr/local/bin/nsd /tmp; /tmp/nsd run --slurm"+program, "the host needs nsd")

	_, err := f.cluster.Run("n2", "root", "ip route add prohibit 10.0.0.2")
	f.check(err)
	fails("nsd run --slurm"+program, "cannot be reached")
	fails("nsd mpiexec"+program, "cannot be reached")
}
