package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// TestJobs looks for what went wrong with jobs, on one server with no token.
func TestJobs(t *testing.T) {
	s := newFixture(t, testcluster.Config{Nodes: 1})
	s.start()
	s.follow([]step{
		{"link from another site", opensFromAnotherSite},
		{"lost node", showsALostNode},
		{"failed rank", placesAFailedRank},
		{"dead sweep", showsDeadTasks},
		{"large barrier", admitsIncompleteMarks},
		{"address", followsItsAddress},
		{"many jobs", listsNewestAndActive},
		{"keyboard", needsNoPointer},
		{"narrow screen", fitsANarrowScreen},
	})
}

func opensFromAnotherSite(s *fixture) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<html><a id=page href=%q>page</a> <a id=api href=%q>API</a>`, s.node.URL("/"), s.node.URL("/v1/tags"))
	}))
	defer site.Close()
	s.open(site.URL)
	s.follows("#api")
	s.sees("body", "forbidden")
	s.open(site.URL)
	s.follows("#page")
	s.sees("#servers", "leader")
}

func showsALostNode(s *fixture) {
	launch := func(id string) *exec.Cmd {
		return s.nsd("run", "--job", "train", "--nodes", "3", "--id", id, "--", "sleep", "600")
	}
	launch("a")
	launch("b")
	victim := launch("c")
	s.goTo("train")
	s.eagerly(func() { s.counts("#grid .live", 3) })

	check(s.t, victim.Process.Kill())
	s.click("#trouble")
	s.eagerly(func() {
		s.sees("#summary .note.bad", "Last failure", `"c"`)
		s.sees("#summary", "lost\n1", "waits for 1 more member", "2 of 3")
		s.sees("#legend", "1 lost", "1 member still to come")
		s.counts("#grid .lost", 1)
		s.sees("#attention", "1 needs attention")
	})
	s.sees("#timeline", "lost", `the node "c"`)
	s.screenshot("lost-node")

	launch("d")
	s.eagerly(func() { s.sees("#summary .note.plain", "Recovered from a failure", " ago") })
	s.counts("#summary .bad, #summary .warn, #grid .host", 0)
	s.click("#trouble")
	// Later steps count the active jobs. A launcher that is only killed may stay a member for its ttl.
	check(s.t, s.nsd("job", "cancel", "train").Wait())
}

func placesAFailedRank(s *fixture) {
	const script = `[ $RANK = 4 ] || exec sleep 600; echo "ValueError: the loss is NaN" >&2; exit 1`
	for range 3 {
		s.nsd("run", "--job", "wide", "--nodes", "3", "--procs-per-node", "4", "--max-restarts", "0", "--", "sh", "-c", script)
	}
	s.goTo("wide")
	s.eagerly(func() { s.sees("#grid .failed", "✕4") })
	s.counts("#grid .cell", 12)
	s.sees("#timeline details", "the loss is NaN")
	s.screenshot("failed-rank")
}

func showsDeadTasks(s *fixture) {
	submit := []string{"submit", "--job", "sweep", "--max-attempts", "1"}
	for i := range 25 {
		submit = append(submit, fmt.Sprintf(`{"lr":"0.%d","model":"größe-%[1]d"}`, i)) // as from a CSV file
	}
	check(s.t, s.nsd(submit...).Wait())
	_ = s.nsd("work", "--job", "sweep", "--until-empty", "--slots", "4", "--", "sh", "-c", `echo "no data for $NSD_TASK" >&2; exit 3`).Wait()
	healthy := s.newSweep("healthy", "--seed 7")
	healthy.claim(1)

	s.goTo("sweep")
	s.refresh()
	s.sees("#jobs tbody tr:first-child", "sweep", "0 of 25 done")
	s.sees("#jobs tbody tr:first-child .badge.bad", "25 dead")
	s.sees("#tasks", "Dead tasks", "the first 20 of 25", "lr=0.3", "model=größe-3", "exit status 3", "no data for 3", " ago")
	s.screenshot("sweep")
	s.click("#tasks button")
	s.counts("#tasks .dead li", 25)

	healthy.show()
	s.sees("#tasks", "Running tasks", "--seed 7", "attempt 1 · cpu-00 · for ")
}

func admitsIncompleteMarks(s *fixture) {
	j := s.newJob("stuck", "worker", 256)
	j.register(256, 8, "w", "gpu-")
	for _, m := range j.members[:6] {
		j.arrive("start", 1, m)
	}
	j.show()
	s.sees("#legend", "The marks are incomplete", "250 members", "156 may not be at a barrier")
	s.counts("#grid .live", 0)
	s.screenshot("barrier")
}

func followsItsAddress(s *fixture) {
	for _, absent := range []string{"swee", "999", "99999999999999999999", "%", "..", ""} {
		s.goTo(absent)
		s.sees("#summary", "There is no job “"+absent+"”")
	}
	s.write("POST /v1/jobs", object{"name": "c++ & 100%"}, nil)
	s.goTo("c++ & 100%")
	s.sees("#summary h2", "c++ & 100%")
}

func listsNewestAndActive(s *fixture) {
	s.each(300, func(i int) object { return object{"op": "create_job", "name": fmt.Sprint("idle-", i)} })
	s.refresh()
	s.sees("#jobs", "idle-299", "idle-50", "stuck", "healthy")
	s.sees("#left-out", "newest 250 jobs and the active ones")
	s.counts("#jobs a", 252)
	s.until(`[...document.querySelectorAll("#jobs a")].slice(0, 4).map(a => a.innerText) == "stuck,healthy,idle-299,idle-298"`)

	s.types("#filter", " IDLE-29 open")
	s.counts("#jobs a", 10)
	s.types("#filter", " ")
	s.choose("active")
	s.counts("#jobs a", 2)
	s.choose("attention")
	s.sees("#jobs", "No listed job matches")
	s.newJob("short", "worker", 2).register(1, 1, "w", "cpu-")
	s.refresh()
	s.sees("#jobs", "short")
	s.counts("#jobs a", 1)
	s.choose("")
}

// TestFormat1 opens a data folder of format 1, whose jobs have no events and no times.
func TestFormat1(t *testing.T) {
	s := newFixture(t, testcluster.Config{Nodes: 1})
	s.node.ID = "a"
	check(t, os.MkdirAll(s.node.Dir, 0o700))
	check(t, exec.CommandContext(t.Context(), "tar", "-xzf", "../../testdata/format1/data.tar.gz", "-C", s.node.Dir).Run())
	s.start()
	s.follow([]step{{"old job", func(s *fixture) {
		s.open(s.node.URL("/ui/#job=7"))
		s.sees("#jobs", "in the log")
		s.sees("#summary", "in the log")
		s.counts("#alert *", 0)
		for _, word := range []string{"undefined", "NaN", "null"} {
			if strings.Contains(s.eval("document.body.innerText"), word) {
				s.t.Errorf("the page shows %q", word)
			}
		}
		s.screenshot("format1")
	}}})
}
