package hosts

import (
	"slices"
	"strings"
	"testing"
)

func TestAScriptSeesNoDifferenceWhenWarm(t *testing.T) {
	withCluster(t)("on two hosts", func(f *fixture) {
		for _, name := range []string{"heavy.py", "observe.py"} {
			f.write(name, read("../../internal/launch/testdata/"+name))
		}
		const run = "run --job warm --hosts a,b --rsh ./rsh --master-port 2345 "
		cold := f.nsd(run + "-- /usr/bin/python3 observe.py").exits(0)
		f.equal("the output", f.nsd(run+"--preload heavy -- /usr/bin/python3 observe.py").exits(0), cold)
		f.equal("the warm starts", strings.Join(slices.Sorted(strings.Lines(f.read("warm"))), ""), "1 0\n1 1\n2 0\n2 1\n")
		f.leavesNothing()
	})
}
