package slurm

import (
	"testing"

	"github.com/nsd/nsd/internal/testkit/testslurm"
)

func TestAScriptSeesNoDifferenceWhenWarm(t *testing.T) {
	f := newFixture(t, "pgid")
	f.copy("../../internal/launch/testdata/heavy.py")
	f.copy("../../internal/launch/testdata/observe.py")
	f.submit("-N2", `run="nsd run --slurm --master-port 2345"
		$run -- /usr/bin/python3 observe.py >cold.out && $run --preload heavy -- /usr/bin/python3 observe.py >warm.out`).ends("COMPLETED")
	f.equal("the differences", f.sh("sort cold.out warm.out | uniq -u"), "")
	f.equal("the warm starts", sorted(f.read("warm")), "1 0\n1 1\n2 0\n2 1\n")
	f.leavesNothing(testslurm.Nodes...)
}
