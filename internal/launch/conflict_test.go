package launch

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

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

func TestAReplacedNodeSucceedsOnlyIfItsCommandHas(t *testing.T) {
	r := newFixture(t, 1)
	flags := "--nodes 1 --ttl " + shortTTL
	a := r.nodes(flags, trainer, "a")[0]
	formed(1, 0, a)
	b := r.nodes(flags, trainer+"; true", "b")[0]
	b.says("waiting as a spare")
	a.signal(syscall.SIGSTOP)
	formed(2, 1, b)
	a.signal(syscall.SIGCONT)
	a.says("waiting as a spare")
	c := r.nodes(flags, trainer+"; true", "c")[0]
	c.says("waiting as a spare")
	r.succeed(2, 1, b, c)
	a.exits(1)
	a.says(`command differs .* "b", and has not run to its end`)
}

func TestASpareWhosePipedInputNobodyReadHasNotSucceeded(t *testing.T) {
	r := newFixture(t, 1)
	spare := func(input string) *process {
		stdin, w, err := os.Pipe()
		r.check(err)
		defer stdin.Close()
		defer w.Close()
		_, err = w.WriteString(input)
		r.check(err)
		p := r.startWith(func(cmd *exec.Cmd) { cmd.Stdin = stdin }, "run --job j --nodes 1 -- sh -c", trainer)
		p.says("waiting as a spare")
		return p
	}
	a := r.nodes("--nodes 1", trainer, "a")[0]
	formed(1, 0, a)
	fed, underSSH := spare("data\n"), spare("")
	r.succeed(1, 0, a, underSSH)
	fed.exits(1)
	fed.says("nothing has read this one's standard input")
}
