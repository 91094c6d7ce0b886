package launch

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// outputs returns the events of the job j that have output.
func (r *fixture) outputs() (all []api.Event) {
	r.Helper()
	for e, err := range r.client.Events(r.Context(), r.job().Job) {
		if r.check(err); e.Output != "" {
			all = append(all, e)
		}
	}
	return all
}

func TestEveryFailureIsKeptWithItsOutput(t *testing.T) {
	r := newFixture(t, 1)
	p := r.start("run --job j --nodes 1 --procs-per-node 2 -- sh -c", `[ $RANK = 1 ] || exec sleep 120
		printf %s '{"message": {"message": "ValueError: bad\nbatch"}}' >$TORCHELASTIC_ERROR_FILE
		seq 9999 >&2; printf "\\377 in $NSD_GENERATION" >&2; echo not this; exit $NSD_GENERATION`)
	p.exits(1)
	p.says(`failed: rank 1 on \S+: exit status 4 \(ValueError: bad\); no restart is left of 3`)
	job, events := r.job(), r.outputs()
	r.equal("restarts, generation and last failure", fmt.Sprint(job.Restarts, job.Generation, " ", job.LastFailure.Message), "3 4 exit status 4 (ValueError: bad)")
	r.equal("the failures", len(events), 4)
	for i, e := range events {
		if *e.Rank != 1 || len(e.Output) != api.MaxOutputBytes || !strings.HasSuffix(e.Output, fmt.Sprint("9999\n? in ", i+1)) {
			t.Errorf("rank %d has %d bytes that end in %q", *e.Rank, len(e.Output), e.Output[len(e.Output)-20:])
		}
	}
}

func TestAKilledLauncherIsMissedAtOnceAndBlamed(t *testing.T) {
	r := newFixture(t, 1)
	// The child of a fails as soon as that of b is dead, as over a broken connection.
	r.check(syscall.Mkfifo(filepath.Join(r.dir, "link"), 0o600))
	script := `case $NSD_GENERATION$RANK in 20) exec 3<link; ` + announce + `cat <&3; exit 1;; 21) exec 3>link; trap 'echo watched' USR1; ` +
		announce + `while :; do sleep 0.05 3>&-; done;; esac; ` + trainer
	const flags = "--nodes 1:2 --settle 0s --ttl 1h"
	a := r.nodes(flags, script, "a")[0]
	formed(1, 0, a)
	b := r.nodes(flags, script, "b")[0]
	formed(2, 0, a, b)
	b.signal(syscall.SIGUSR1) // which is passed on only once the guardian has been told of the child
	b.prints("watched")
	b.kill()
	formed(3, 1, a)
	a.says(`rank 1 on \S+: the node "b" was lost: its launcher was killed`)
	r.succeed(3, 1, a)
	b.says("sending SIGKILL to the children of a launcher that has died")
	left, _ := filepath.Glob(filepath.Join(r.dir, "nsd-run-*"))
	r.equal("the temporary folders", len(left), 0)
}

func TestABrokenNodeGivesItsPlaceToASpare(t *testing.T) {
	r := newFixture(t, 1)
	const script = `[ ! -e broken-$PPID ] || exit 1; ` + announce + `until [ -e go ]; do [ ! -e broken-$PPID ] || exit 1; sleep 0.05; done`
	n := r.nodes("--nodes 2", script, "a", "b")
	formed(1, 0, n...)
	spare := r.nodes("--nodes 2", script, "c")[0]
	spare.says("waiting as a spare")
	r.write(fmt.Sprint("broken-", n[1].cmd.Process.Pid), "")
	formed(3, 2, n[0], spare)
	n[1].says("waiting as a spare")
	r.succeed(3, 2, n[0], n[1], spare)
}

func TestExcludeAndCancelEndLaunchers(t *testing.T) {
	r := newFixture(t, 1)
	const flags = "--nodes 1:2 --settle 0s --ttl 1h"
	a := r.nodes(flags, trainer, "a")[0]
	formed(1, 0, a)
	b := r.nodes(flags, trainer, "b")[0]
	formed(2, 0, a, b)
	r.start("job exclude j b").exits(0)
	for _, p := range []*process{b, r.nodes(flags, trainer, "b")[0]} {
		p.exits(1)
		p.says(`this node is excluded from job "j"`)
	}
	testcluster.AwaitDeath(t, childOf(b))
	formed(3, 0, a)
	r.start("job cancel j").exits(0)
	a.exits(1)
	a.says(`job "j" was canceled`)
}

// The child of a fails on its broken connection before anybody knows that b is lost.
func TestALostNodeOutranksItsPeersFailure(t *testing.T) {
	for _, restarts := range []int{0, 1} {
		for how, c := range map[string]struct {
			ttl   string
			known func(b *process)
		}{
			"timed out":                         {shortTTL, func(*process) {}},
			"was lost: its launcher was killed": {"1h", (*process).kill},
		} {
			t.Run(fmt.Sprint(how, " ", restarts), func(t *testing.T) {
				r := newFixture(t, 1)
				script := announce + `until [ -e broken$NSD_GENERATION$RANK ]; do [ ! -e go ] || exit 0; sleep 0.05; done; echo reset >&2; exit 1`
				flags := fmt.Sprintf("--nodes 1:2 --settle 0s --ttl %s --max-restarts %d", c.ttl, restarts)
				a := r.nodes(flags, script, "a")[0]
				formed(1, 0, a)
				b := r.nodes(flags, script, "b")[0]
				formed(2, 0, a, b)
				wait := r.start("job wait j")
				b.signal(syscall.SIGSTOP)
				r.write("broken20", "")
				testcluster.Eventually(t, "the peer's report", func() error {
					if r.job().LastFailure == nil {
						return errors.New("there is no failure")
					}
					return nil
				})
				if restarts == 0 && c.ttl != shortTTL {
					a.says("waiting for the other nodes")
				}
				c.known(b)
				cause := `rank 1 on \S+: the node "b" ` + how
				if a.says(cause); restarts == 1 {
					r.succeed(3, 1, a)
					wait.exits(0)
				} else {
					for _, p := range []*process{a, wait} {
						p.exits(1)
						p.says("failed: " + cause + "; no restart is left of 0")
					}
				}
				r.equal("the last failure", r.job().LastFailure.Message, `the node "b" `+how)
			})
		}
	}
}

func TestANodeThatIsStoppedAfterTheJobHasFailedIsNotBlamed(t *testing.T) {
	r := newFixture(t, 1)
	script := `trap 'echo saving' TERM; trap 'exit 1' INT; ` + announce + `until [ -e broken$RANK ]; do sleep 0.05; done; exit 7`
	n := r.nodes("--nodes 2 --max-restarts 0 --grace 1h", script, "a", "b")
	formed(1, 0, n...)
	r.write("broken0", "")
	n[1].prints("saving")
	n[1].signal(syscall.SIGINT)
	n[1].exits(1)
	n[0].exits(1)
	r.equal("the last failure", r.job().LastFailure.Message, "exit status 7")
}

func TestABrokenConnectionIsTheCauseOnlyIfNothingElseIs(t *testing.T) {
	// In generation 1, rank 1 fails after rank 0 has gone. In generation 2 it does not fail.
	const script = `if [ $RANK = 0 ]; then echo $$ >pid; echo Connection closed by peer >&2; exit 1; fi
		[ $NSD_GENERATION = 1 ] || exec sleep 120
		until [ -s pid ] && ! kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done; echo ValueError >&2; exit 2`
	for flags, ids := range map[string][]string{"--nodes 2": {"a", "b"}, "--nodes 1 --procs-per-node 2": {"a"}} {
		t.Run(flags, func(t *testing.T) {
			r := newFixture(t, 1)
			for _, p := range r.nodes(flags+" --max-restarts 1", script, ids...) {
				p.exits(1)
			}
			var got []string
			for _, e := range r.outputs() {
				got = append(got, fmt.Sprint(*e.Rank, " ", strings.TrimSpace(e.Output)))
			}
			r.equal("the failures", strings.Join(got, ", "), "1 ValueError, 0 Connection closed by peer")
		})
	}
}

func TestNoTextDecidesAnExitCode(t *testing.T) {
	r := newFixture(t, 1)
	const forged = "x failed: on h: exit status 42"
	r.start("mpiexec -n 1 --job", forged, "sh", "-c", "exit 7").exits(7)
	r.start("mpiexec -n 1 --job", forged, "sh", "-c", "kill -USR1 $$").exits(128 + int(syscall.SIGUSR1))
	for _, message := range []string{"rank 0 on h: exit status 42; no restart is left of 0", "generation 1 stalled"} {
		p := r.start("mpiexec -n 1 --job j --stall-timeout 1h sh -c", `trap 'echo ABRT' ABRT; `+trainer)
		p.prints("gen 1")
		_, err := r.client.Abort(t.Context(), r.job().Job, message)
		r.check(err)
		r.equal("whether stacks were taken", strings.Contains(p.exits(1), "ABRT"), false)
	}
}

func TestEveryNodeExitsWithTheCodeOfTheRankThatFailed(t *testing.T) {
	r := newFixture(t, 1)
	const line, script = "mpiexec --job j --nodes 2 -n 2 sh -c", `[ $RANK = 1 ] && exit 7; exec sleep 120`
	for _, p := range []*process{r.start(line, script), r.start(line, script)} {
		p.exits(7)
	}
}

func TestARankThatOnlyWarnedOfAConnectionIsBlamed(t *testing.T) {
	r := newFixture(t, 1)
	p := r.start("mpiexec -n 2 sh -c", `if [ $RANK = 1 ]; then until [ -e gone ]; do sleep 0.05; done; sleep 3; exit 3; fi
		printf 'Connection reset by peer\nTraceback (most recent call last):\nValueError\n' >&2; touch gone; exit 7`)
	p.exits(7)
	p.says(`failed: rank 0 on \S+: exit status 7`)
}
