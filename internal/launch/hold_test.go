package launch

import (
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// The first program leaves a grandchild that ignores SIGTERM. The second fails if either is alive.
const (
	firstHolder = `(trap "" TERM; exec sleep 600) & echo $$ $! >pids; echo token $NSD_FENCING_TOKEN; wait`
	nextHolder  = `for pid in $(cat pids); do ps -o stat= -p $pid | grep -v Z && exit 9; done; echo token $NSD_FENCING_TOKEN`
)

func (r *fixture) awaitLock(holders int, waiting uint64) (lock api.Lock) {
	r.Helper()
	testcluster.Eventually(r, "the lock's users", func() (err error) {
		if lock, err = r.client.GetLock(r.Context(), "l"); err == nil && (len(lock.Holders) != holders || lock.Waiting != waiting) {
			return fmt.Errorf("it is %+v", lock)
		}
		return err
	})
	return lock
}

// cuttable returns another address of the one server, and a function after which nothing is answered there.
func (r *fixture) cuttable() (addr string, cut func()) {
	var isCut atomic.Bool
	return r.proxy(func(_ []byte, forward func()) {
		if !isCut.Load() {
			forward()
		}
		if isCut.Load() {
			<-r.Context().Done()
		}
	}), func() { isCut.Store(true) }
}

func TestALockedProgramIsDeadBeforeTheNextStarts(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"kill -9": syscall.SIGKILL, "Ctrl-Z": syscall.SIGTSTP, "SIGSTOP": syscall.SIGSTOP, "a cut": 0} {
		t.Run(name, func(t *testing.T) {
			r, ttl := newFixture(t, 1), "3s"
			if sig == syscall.SIGKILL {
				ttl = "1h" // so the guardian must hand the lock on
			}
			addr, cut := r.cuttable()
			first := r.startWith(func(c *exec.Cmd) { c.Env = append(c.Env, "NSD_ADDR="+addr) }, "lock l --ttl "+ttl+" -- sh -c", firstHolder)
			first.prints("token 1")
			next := r.start("lock l -- sh -c", nextHolder)
			if r.awaitLock(1, 1); sig == 0 {
				cut()
			} else {
				first.signal(sig)
			}
			r.equal("the next program's output", next.exits(0), "token 2\n")
			if sig != syscall.SIGKILL {
				_ = first.cmd.Process.Signal(syscall.SIGCONT) // one that was cut off may have ended
				first.exits(76)
				first.says("the lock was lost")
			}
			r.start("meta put k v --if-lock l --fencing-token 1").says("fenced")
		})
	}
}

func TestLockEndsAsItsProgramDoes(t *testing.T) {
	r := newFixture(t, 1)
	exit := r.startWith(func(c *exec.Cmd) { c.Stdin = strings.NewReader("in") }, "lock l -- sh -c", `cat; $NSD meta put k v --if-lock l; exit 7`)
	r.equal("output", exit.exits(7)+read(exit.stderr), "in1\n")
	r.start("lock l -- sh -c", "kill -9 $$").exits(137)
	r.start("lock l -- ./missing").exits(1)
	for _, bad := range []string{"--limit 0", "--limit 10001", "--ttl 0", "--ttl 1ms"} {
		r.start("lock l " + bad + " -- true").exits(2)
	}

	holder := r.start("lock l --value here -- sh -c", `trap "exit 5" TERM; echo ready; while sleep 0.05; do :; done`)
	holder.prints("ready")
	r.start("lock l --try -- true").exits(75)
	r.start("lock l --limit 2 -- true").says("limit of 1, not 2")
	waiter := r.start("lock l -- true")
	lock := r.awaitLock(1, 1)
	r.equal("the list", r.start("locks").exits(0), fmt.Sprintf("l\t1\t1\t%d\t%d\t\"here\"\n", lock.Holders[0].Lease, lock.Holders[0].FencingToken))
	waiter.signal(syscall.SIGINT)
	waiter.exits(130)
	holder.signal(syscall.SIGTERM)
	holder.exits(5)
	for lease := range r.client.Leases(r.Context()) {
		t.Errorf("lease %d is left", lease.Lease)
	}
}

func TestALockWhoseLeaseIsDeletedKillsItsProgram(t *testing.T) {
	r := newFixture(t, 1)
	p := r.start("lock l --ttl 4s -- sh -c", firstHolder)
	p.prints("token")
	r.check(r.client.RevokeLease(r.Context(), r.awaitLock(1, 0).Holders[0].Lease))
	p.exits(76)
}

func TestAnAnnouncedKeyLastsAsLongAsItsProgram(t *testing.T) {
	r := newFixture(t, 1)
	awaitValue := func(want string) (key api.Meta) {
		t.Helper()
		testcluster.Eventually(t, "the key to be "+want, func() (err error) {
			key = api.Meta{}
			for key, err = range r.client.Meta().List(t.Context(), "k") {
				r.check(err)
			}
			if string(key.Value) != want {
				return fmt.Errorf("it is %+v", key)
			}
			return nil
		})
		return key
	}
	first := r.start("announce k first --ttl 1h -- sleep 600")
	r.check(r.client.RevokeLease(t.Context(), awaitValue("first").Lease))
	awaitValue("first")
	r.equal("what a second sees", r.start("announce k second -- sh -c", "$NSD meta get k; exit 3").exits(3), "second")
	version := awaitValue("first").Version
	watcher := r.start("meta watch --prefix k")
	watcher.prints(fmt.Sprintf("put\tk\t%d\t\"first\"\n", version))
	first.kill()
	watcher.prints("delete\tk\n")
}
