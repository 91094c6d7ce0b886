package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestAWorkerOutlastsAShortageOfFiles(t *testing.T) {
	r := newFixture(t, 1)
	worker := r.start("work --job j --until-empty -- cat")
	r.awaitQueue("a worker", func(q api.Queue) bool { return q.IdleWorkers == 1 })
	pid := worker.cmd.Process.Pid
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	r.check(err)
	var usual unix.Rlimit
	r.check(unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &usual))
	// This leaves room for its connections, but not for the three pipes of a command.
	r.check(unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(len(open) + 3), Max: usual.Max}, nil))
	r.start("submit --job j --max-attempts 1 x").exits(0)
	worker.says(`handing task 0 back: cannot start "cat": too many open files`)
	r.check(unix.Prlimit(pid, unix.RLIMIT_NOFILE, &usual, nil))
	worker.exits(0)
	r.equal("the result", r.start("results --job j").exits(0), "x\n")
}

// childrenOf returns the processes that pid has started.
func childrenOf(pid int) (children []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		if _, rest, _ := strings.Cut(read(path), ") "); len(rest) > 2 && strings.HasPrefix(rest[2:], fmt.Sprint(pid, " ")) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children = append(children, child)
		}
	}
	return children
}

func TestATaskThatSavesOnASignalToEveryProcessIsHandedBack(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 x").exits(0)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT} {
		name := unix.SignalName(sig)
		p := r.start("work --job j --grace 1h -- sh -c",
			`trap 'saving=1' INT QUIT; sleep 1.1; echo $$ >$0; until [ "$saving" ] && [ -e go-$0 ]; do sleep 0.05; done; echo saved >&2`, name)
		testcluster.AwaitPid(t, r.dir, name)
		for _, pid := range append(childrenOf(p.cmd.Process.Pid), p.cmd.Process.Pid) {
			r.check(syscall.Kill(pid, sig))
		}
		p.says(name + " has gone to the tasks too")
		r.write("go-"+name, "")
		p.exits(0)
		p.says("] saved")
		r.unspent(0)
	}
}
