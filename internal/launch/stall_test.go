package launch

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestAStallKeepsTheStacksThatDiffer(t *testing.T) {
	r := newFixture(t, 1)
	// Rank 0 makes progress until the others have set their handlers, and then cannot print a stack.
	script := `[ $RANK != 0 ] || { trap 'echo saved; exit' TERM; until [ -e go ]; do echo; sleep 0.05; done; sleep 120 & wait; }
		[ $RANK = 3 ] && at=sleep || at=all_reduce; PLAY=faulthandler ` + self() + ` $at; true`
	n := r.nodes("--nodes 2 --procs-per-node 3 --stall-timeout 1s --max-restarts 0", script, "a", "b")
	n[0].prints(`(?s)ready.*ready`)
	n[1].prints(`(?s)ready.*ready.*ready`)
	r.write("go", "")
	for _, p := range n {
		p.exits(1)
		p.says(`failed: generation 1 stalled: no rank has written .* for 1s`)
	}
	n[0].prints("saved")
	stacks := map[uint32]string{}
	for _, e := range r.outputs() {
		_, stacks[*e.Rank], _ = strings.Cut(e.Output, "Thread ")
	}
	if !strings.Contains(stacks[1], "all_reduce") || !strings.Contains(stacks[3], "sleep") || stacks[2] != "" {
		t.Errorf("the stacks are %v", stacks)
	}
}

func TestProgressOnAnyNodeIsNoStall(t *testing.T) {
	r := newFixture(t, 1)
	// Each way of making progress is the only one for longer than the timeout.
	script := `[ $RANK = 1 ] || { ` + untilGo + `; exit; }
		for way in 'echo' 'echo >&2' 'touch $NSD_PROGRESS_FILE'; do for i in $(seq 25); do eval "$way"; sleep 0.1; done; done; touch go`
	for _, p := range r.nodes("--nodes 2 --stall-timeout 1500ms --max-restarts 0", script, "a", "b") {
		p.exits(0)
	}
}

func TestAStallIsNoticedWhenTheFirstNodeHasSucceeded(t *testing.T) {
	r := newFixture(t, 1)
	for _, p := range r.nodes("--nodes 2 --stall-timeout 300ms --max-restarts 0", `[ $RANK = 0 ] || exec sleep 120`, "a", "b") {
		p.exits(1)
		p.says("generation 1 stalled")
	}
}

func TestARankThatWaitsForItsReaderHasNotStalled(t *testing.T) {
	for name, to := range map[string]func(*os.File) func(*exec.Cmd){"1": stdoutTo, "2": stderrTo} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, 1)
			reader, writer := r.pipe()
			p := r.startWith(to(writer), "run --job j --nodes 1 --stall-timeout 1s --max-restarts 0 -- sh -c", `echo $$ >pid; exec seq 200000 >&`+name)
			writer.Close()
			testcluster.AwaitPid(t, r.dir, "pid")
			// A job that starts later, with twice the timeout, shows that the time has passed.
			r.start("run --job clock --nodes 1 --stall-timeout 2s --max-restarts 0 -- sleep 120").exits(1)
			text, err := io.ReadAll(reader)
			r.check(err)
			r.equal("the end", strings.HasSuffix(string(text), "\n200000\n"), true)
			p.exits(0)
		})
	}
}
