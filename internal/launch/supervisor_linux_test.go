package launch

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func (r *fixture) awaitSuspended(want bool, pids ...int) {
	r.Helper()
	testcluster.Eventually(r, fmt.Sprint("suspended to be ", want), func() error {
		for _, pid := range pids {
			if stat := read(fmt.Sprintf("/proc/%d/stat", pid)); strings.Contains(stat, ") T ") != want {
				return fmt.Errorf("the state is %.40s", stat)
			}
		}
		return nil
	})
}

func TestCtrlZSuspendsTheChildrenToo(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job sweep x").exits(0)
	for name, flags := range map[string]string{"run": "--job j --nodes 1", "work": "--job sweep"} {
		p := r.start(name+" "+flags+" -- sh -c", `sleep 120 & echo $! >$0; wait`, name)
		pids := []int{p.cmd.Process.Pid, testcluster.AwaitPid(t, r.dir, name)}
		for range 2 {
			p.signal(syscall.SIGTSTP)
			r.awaitSuspended(true, pids...)
			p.signal(syscall.SIGCONT)
			r.awaitSuspended(false, pids...)
		}
	}
}

func TestAContainersFirstProcessLeavesNoZombies(t *testing.T) {
	r := newFixture(t, 1)
	asInit := func(c *exec.Cmd) {
		c.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		}
	}
	probe := exec.Command("true")
	if asInit(probe); probe.Run() != nil {
		t.Skip("this user cannot make a PID namespace")
	}
	const orphan = `sleep 0.05 & echo x`
	r.start("submit --job j", strings.Fields(strings.Repeat("x ", 20))...).exits(0)
	worker := r.startWith(asInit, "work --job j --slots 4 -- sh -c", orphan)
	r.awaitQueue("all tasks", func(q api.Queue) bool { return q.Done == 20 })
	launcher := r.startWith(asInit, "run --job train --nodes 1 -- sh -c", `for i in 1 2 3; do (`+orphan+`); done; echo ready; exec sleep 120`)
	launcher.prints("ready")
	for p, want := range map[*process]int{worker: 1, launcher: 2} { // the guardian, and a rank
		testcluster.Eventually(t, "the orphans to be reaped", func() error {
			if children := len(childrenOf(p.cmd.Process.Pid)); children != want {
				return fmt.Errorf("%s has %d children", p.cmd.Args[1], children)
			}
			return nil
		})
	}
}
