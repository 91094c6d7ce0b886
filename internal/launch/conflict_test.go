package launch

import "testing"

func TestASweepKeepsItsName(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j x").exits(0)
	r.start("work --job j --until-empty cat").exits(0)
	p := r.start("run --job j --nodes 1 true")
	p.exits(1)
	p.says(`the name "j" holds a sweep`)
	r.equal("the results", r.start("results --job j").exits(0), "x\n")
}

func TestARunKeepsItsName(t *testing.T) {
	r := newFixture(t, 1)
	a := r.nodes("--nodes 1", trainer, "a")[0]
	formed(1, 0, a)
	for _, command := range []string{"submit --job j x", "submit --job j --wait", "work --job j --until-empty cat"} {
		p := r.start(command)
		p.exits(1)
		p.says(`the name "j" holds a job of nsd run`)
	}
	r.succeed(1, 0, a)

	r.start("job create gang --role worker=2").exits(0) // whose own program may claim tasks
	r.start("submit --job gang x").exits(0)
}

func TestAnotherCommandIsNoSuccessUnlessItHasRun(t *testing.T) {
	r := newFixture(t, 1)
	a := r.nodes("--nodes 2", trainer, "a")[0]
	a.says("1 of 2 nodes")
	b := r.nodes("--nodes 2", trainer+"; true", "b")[0]
	b.says(`command differs from that of the first node of job "j", "a"`)
	formed(1, 0, a, b)
	c := r.nodes("--nodes 2", "false", "c")[0]
	c.says("waiting as a spare")
	r.succeed(1, 0, a, b)
	c.exits(1)
	c.says("command differs .* and has never run")
}
