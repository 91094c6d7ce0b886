package launch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nsd/nsd/api"
)

const checked = " --health-check ./check"

func (r *fixture) makeSick() {
	r.write("check", "#!/bin/sh\n[ ! -e sick ] || { echo GPU 3 is gone; exit 4; }\n")
	r.write("sick", "")
}

func (r *fixture) heal() { r.check(os.Remove(filepath.Join(r.dir, "sick"))) }

func TestASickNodeStaysOutUntilItIsWell(t *testing.T) {
	r := newFixture(t, 1)
	const flags = "--nodes 1:2 --settle 0s --ttl 10m"
	r.makeSick()
	b := r.nodes(flags+checked, trainer, "b")[0]
	b.says("stays out while its health check fails: exit status 4: GPU 3 is gone")
	sweep := r.start("submit --job j x") // though no node has joined
	sweep.exits(1)
	sweep.says("holds a job of nsd run")
	a := r.nodes(flags, trainer, "a")[0]
	formed(1, 0, a)
	r.heal()
	formed(2, 0, a, b)

	r.write("sick", "")
	r.start("job reform j").exits(0)
	formed(3, 0, a)
	r.succeed(3, 0, a, b)
}

func TestASpareIsCheckedWhenItStepsIn(t *testing.T) {
	r := newFixture(t, 1)
	r.makeSick()
	r.heal()
	a := r.nodes("--nodes 1", trainer, "a")[0]
	formed(1, 0, a)
	b := r.nodes("--nodes 1"+checked, trainer, "b")[0]
	b.says("waiting as a spare")
	c := r.nodes("--nodes 1", trainer, "c")[0]
	c.says("waiting as a spare")
	r.write("sick", "")
	a.kill()
	formed(3, 1, c)
	r.succeed(3, 1, b, c)
	r.equal("the sick node's output", read(b.stdout), "")
}

func TestASickNodeFailsWhenItsNameMovesToAnotherKindOfJob(t *testing.T) {
	for state, script := range map[api.JobState]string{api.Finished: "true", api.Ready: trainer} {
		t.Run(string(state), func(t *testing.T) {
			r := newFixture(t, 1)
			// Job 0 is somebody else's, and has used more restarts than the sick node allows.
			other := r.start("run --job other --nodes 1 -- sh -c", `[ $NSD_GENERATION = 2 ] || exit 1; `+script)
			other.says("generation 2")
			r.makeSick()
			sick := r.nodes("--nodes 3 --max-restarts 0"+checked, trainer, "a")[0]
			sick.says("stays out")
			r.start("member register j gone").exits(0) // a name moves only from a job that has lost its members
			r.start("member unregister j gone").exits(0)
			r.nodes("--nodes 2", trainer, "b")[0].says("1 of 2 nodes")
			sick.exits(1)
			sick.says(`the name "j" has moved to another job`)
			r.write("go", "")
			other.exits(0)
		})
	}
}

func TestASickNodeSucceedsOnlyWithTheJobsCommand(t *testing.T) {
	r := newFixture(t, 1)
	r.makeSick()
	a := r.nodes("--nodes 1", trainer, "a")[0]
	formed(1, 0, a)
	same, other := r.nodes("--nodes 1"+checked, trainer, "b")[0], r.nodes("--nodes 1"+checked, "echo", "c")[0]
	same.says("stays out")
	other.says("stays out")
	r.succeed(1, 0, a, same)
	other.exits(1)
	other.says("command differs .* and has never run")
}
