package browser

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// TestFailures checks that the page tells how a job went wrong.
func TestFailures(t *testing.T) {
	s := newFixture(t, testcluster.Config{Nodes: 1})
	s.start()
	s.open(s.node.URL("/ui/"))
	s.follow([]step{
		{"launchers give up", showsAnAbandonedJob},
		{"killed launcher", showsAKilledLauncherAsLost},
		{"many lost", countsEveryLoss},
		{"progress bar", showsOutputAsATerminalDoes},
		{"rank taken over", marksOnlyTheNodeThatFailed},
		{"locks, sizes and space", showsLocksSizesAndSpace},
		{"names", comparesNamesAsPeopleDo},
		{"fields", keepsFieldsInItsAddress},
		{"state folder", showsAStateFolder},
	})
}

// lose does what the guardian of a killed launcher does.
func (j *job) lose(m member) {
	j.write("DELETE "+j.path+"/members/"+m.ID+"?reason="+url.QueryEscape("its launcher was killed"), object{}, nil)
}

func showsAnAbandonedJob(s *fixture) {
	s.newJob("not-yet", "worker", 2)
	_ = s.nsd("run", "--job", "short", "--nodes", "3", "--join-timeout", "500ms", "--", "true").Wait() // it gives up
	s.goTo("short")
	s.refresh()
	s.sees("#jobs tbody tr:first-child .badge.bad", "abandoned")
	s.sees("#summary .note.bad", "Abandoned", "never started", "needs 3 members")
	s.sees("#attention", "1 needs attention")
	s.counts("#summary .warn", 0)
	s.screenshot("abandoned")

	restarted := s.newJob("restarted", "worker", 2)
	restarted.register(2, 1, "w", "gpu-")
	restarted.fail(1, "gpu-01", "exit status 1", traceback)
	for _, m := range restarted.members {
		s.write("DELETE "+restarted.path+"/members/"+m.ID, object{}, nil)
	}
	restarted.show()
	s.sees("#summary", "abandoned", "could not start again", "Last failure", "exit status 1")

	killed := s.newJob("killed", "worker", 1)
	killed.register(1, 1, "w", "gpu-")
	killed.lose(killed.members[0])
	killed.show()
	s.refresh()
	s.sees("#summary .note.bad", "Abandoned", "its launcher was killed")
	s.sees("#attention", "3 need attention")
}

func showsAKilledLauncherAsLost(s *fixture) {
	run := []string{"run", "--job", "fragile", "--nodes", "2", "--procs-per-node", "2", "--max-restarts", "0"}
	s.nsd(append(run, "--id", "a", "--", "sleep", "600")...)
	victim := s.nsd(append(run, "--id", "b", "--", "sleep", "600")...)
	s.goTo("fragile")
	s.eagerly(func() {
		s.counts("#grid .live", 4)
		check(s.t, victim.Process.Kill())
		s.sees("#summary", "failed", "lost\n1")
		s.counts("#grid .lost", 2)
	})
	s.sees("#summary .note", "Failed", `the node "b" was lost`)
	shown, err := testcluster.Command(s.t, "job", "show", "fragile", "--addr", s.node.HTTP).Output()
	if err != nil || !strings.Contains(string(shown), "1 lost") {
		s.t.Errorf("nsd job show does not agree: %v\n%s", err, shown)
	}
	s.screenshot("killed")
}

// countsEveryLoss loses more members at once than get an event each.
func countsEveryLoss(s *fixture) {
	j := s.newJob("rack", "worker", 8)
	j.register(8, 1, "w", "gpu-")
	for _, m := range j.members[2:] {
		j.lose(m)
	}
	j.show()
	s.sees("#summary", "rack", "degraded", "lost\n6")
	s.counts("#grid .lost", 6)

	j.fail(2, "gpu-02", "a peer went", "")
	s.refresh()
	s.sees("#summary", "forming", "lost\n6")
}

func showsOutputAsATerminalDoes(s *fixture) {
	const script = `printf '  0%%|  |\r 50%%|# |\r100%%|##|\n\033[1;31mValueError\033[0m: the loss is NaN\r\n' >&2; exit 1`
	_ = s.nsd("run", "--job", "bar", "--nodes", "1", "--max-restarts", "0", "--", "sh", "-c", script).Wait() // it fails
	s.goTo("bar")
	s.until(`document.querySelector("#timeline .output")?.textContent == %q`, "100%|##|\nValueError: the loss is NaN")
	s.sees("#timeline .output .bad.bold", "ValueError")
	s.screenshot("progress")

	cases := [][2]string{
		{"a long bar\r\x1b[Kdone", "done"},
		{"a long bar\x1b[2K\x1b[1Gdone", "done"},
		{"12345\rab", "ab345"},
		{"1/9\b\b\b2/9", "2/9"},
		{"outer 0\ninner 0\x1b[A\router 1\ninner 1\n", "outer 1\ninner 1"},
		{"\x1b[?25l\x1b[38;5;31mgrö\x1b[38;2;1;1;1mße\x1b(B\x1b[m 🙂\a\x1b[?25h", "größe 🙂"},
		{"\x1b]8;;file:///a.py\x1b\\a.py\x1b]8;;\x1b\\ \x1b]0;title\afailed\x1b[3", "a.py failed"},
		{"a\x1b[999999999999B\x1b[999999999999C\x1b[999999999999Db", "b"},
	}
	sweep := s.newSweep("colors", make([]string, len(cases))...)
	sweep.claim(len(cases))
	for i, c := range cases {
		sweep.failTask(i, "\x1b[31mexit\x1b[0m status 1\n"+c[0])
	}
	sweep.show()
	s.sees("#tasks .dead p.bad", "exit status 1")
	for i, c := range cases {
		if got := s.eval(`document.querySelectorAll("#tasks .output")[%d].textContent`, i); got != c[1] {
			s.t.Errorf("%q reads %q; want %q", c[0], got, c[1])
		}
	}
	s.tabsPastOutputs()
}

func marksOnlyTheNodeThatFailed(s *fixture) {
	j := s.newJob("takeover", "worker", 2)
	j.register(2, 2, "w", "gpu-")
	j.fail(1, "gpu-00", "exit status 1", "")
	s.write("DELETE "+j.path+"/members/w1", object{}, nil)
	j.register(1, 2, "w", "gpu-")
	s.write("PUT "+j.path+"/members/x", object{"host": "gpu-00"}, nil)
	j.show()
	s.sees("#summary", "takeover", "Recovered from a failure", "rank 1")
	s.counts("#grid .live", 2)
}

func showsLocksSizesAndSpace(s *fixture) {
	for i := range 3 {
		lease := s.lease()
		s.write("POST /v1/locks/stage-10", object{"lease": lease, "limit": 2, "value": fmt.Sprint("gpu-", i)}, nil)
	}
	s.write("POST /v1/locks/stage-9", object{"lease": s.lease()}, nil)
	check(s.t, s.nsd("submit", "--job", "sized", "--cpus", "2", "fits").Wait())
	check(s.t, s.nsd("submit", "--job", "sized", "--gpus", "8", "--cpus", "32", "huge").Wait())
	s.nsd("work", "--job", "sized", "--slots", "2", "--", "sh", "-c", "sleep 600", "{}")
	s.write("PUT /v1/namespaces/tight", object{"quota_bytes": 1 << 20}, nil)
	s.goTo("sized")
	s.eagerly(func() {
		s.sees("#tasks .running", "fits", "2 slots")
		s.sees("#tasks .pending", "huge", "8 GPUs and 32 slots")
		s.sees("#queue .note", "No live worker is large enough for 1 task", "Task 1 needs 8 GPUs and 32 slots")
		s.sees("#jobs", "1 too large")
		s.sees("#summary .launches", "sleep 600")
		s.sees("#usage", "the cluster", " of 2 GiB", "namespace tight", " of 1 MiB", "tasks ", "locks ", "rack")
	})
	s.sees("#locks li:first-child", "stage-9", "lease ", "fencing token ")
	s.sees("#locks li:last-child", "stage-10", "2 of 2 held", "1 waiting", "gpu-0", "gpu-1")
	s.showsAll("main")
	s.screenshot("sizes")
}

func (s *fixture) lease() uint64 {
	var granted struct{ Lease uint64 }
	s.write("POST /v1/leases", object{"ttl_ms": 3_600_000}, &granted)
	return granted.Lease
}
