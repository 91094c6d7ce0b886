package browser

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// TestPage follows one visit to a cluster with TLS and tokens.
func TestPage(t *testing.T) {
	s := newFixture(t, testcluster.Config{
		Nodes: 3, CA: testcluster.NewCA(t), Token: writeToken,
		Flags: []string{"--token-file", tokenFile(t, writeToken), "--read-token-file", tokenFile(t, readToken)},
	})
	s.start()
	s.follow([]step{
		{"token", asksForToken},
		{"job", followsAJob},
		{"timeout", marksATimeout},
		{"hostile names", showsNamesAsText},
		{"10,000 members", holdsALargeJob},
		{"search", searches},
		{"namespace", showsANamespace},
		{"another team", forgetsATeam},
		{"one address", asksOnlyItsServer},
		{"nsd ui", showsAClusterThroughUI},
		{"lost quorum", saysWhatIsLost},
	})
}

func asksOnlyItsServer(s *fixture) {
	requests, _ := s.seen()
	for _, url := range requests {
		if !strings.HasPrefix(url, "https://"+s.node.HTTP+"/") {
			s.t.Errorf("a request went to %s", url)
		}
	}
}

func asksForToken(s *fixture) {
	s.open(s.node.URL("/"))
	s.logIn("wrong")
	s.sees("#login", "refused that token")
	s.screenshot("token")

	s.logIn(readToken)
	s.sees("#servers", "n1", "n2", "n3", "leader", "follower")
	s.sees("#health", "1 may fail")
	s.sees("#jobs", "no jobs")

	s.open("about:blank")
	s.counts("#servers", 0)
	s.open(s.node.URL("/ui"))
	s.sees("#servers", "leader") // with no second prompt
	if got := s.eval("localStorage.length + document.cookie.length"); got != "0" || s.asked("read-t") > 0 {
		s.t.Error("the token is kept beyond the tab, or sent in a URL")
	}
}

const traceback = `Traceback (most recent call last):
  File "train.py", line 52, in <module>
    loss.backward()
torch.OutOfMemoryError: CUDA out of memory
`

func followsAJob(s *fixture) {
	j := s.newJob("train-large", "worker", 32)
	s.newJob("evaluate", "worker", 8).register(5, 8, "e", "cpu-")
	s.each(61, func(i int) object { return object{"op": "define_type", "name": fmt.Sprint("type-", i)} })
	tags := []string{"checkpoint", "checkpoint/ack", "checkpoint/restore", "gradients", "health-check"}
	s.each(len(tags), func(i int) object { return object{"op": "assign_tag", "name": tags[i]} })
	j.register(32, 4, "w", "gpu-")
	j.fail(21, "gpu-05", "exit status 1", traceback)
	j.register(32, 4, "w", "gpu-")
	for i, m := range j.members {
		if !slices.Contains([]int{10, 11, 27}, i) {
			j.arrive("epoch-12", 2, m)
		}
	}
	sweep := s.newSweep("lr-sweep", slices.Repeat([]string{`{"lr":"0.1"}`}, 200)...)
	sweep.claim(140)
	s.each(124, func(i int) object { return object{"op": "complete_task", "job": sweep.id, "task": i, "attempt": 1} })
	sweep.failTask(124, "exit status 1")

	s.write("POST /v1/locks/checkpoint-writer", object{"lease": s.lease(), "value": "gpu-00"}, nil)
	s.write("PUT "+j.path+"/meta/nsd/launch/0", object{"command": "python train.py --epochs 90", "folder": "/scratch/vision", "slurm_job": "48213"}, nil)

	s.sees("#jobs", "train-large", "ready", "1 restart", "forming", "124 of 200 done") // by polling alone
	sweep.show()
	s.sees("#queue", "124 done", "15 running", "1 dead", "60 pending")
	s.click(j.link())
	s.sees("#summary", "train-large", "rank 21", "gpu-05", "exit status 1")
	s.sees("#barriers", "epoch-12", "waits for 3 members", "w10", "w11", "w27")
	s.click("#timeline summary")
	s.sees("#timeline", "created", "sealed", "failure", "reformed", "CUDA out of memory")
	s.counts("#timeline li > :first-child time", 5)
	s.sees("#spaces", "61 of 254")
	s.counts("#grid .host", 8)
	s.counts("#grid .awaited", 3)
	s.types("#query", "check")
	s.counts("#found tbody tr", 4)
	s.counts("#grid .recovered", 1)
	s.refresh()
	s.sees("#usage", "lr-sweep")
	s.sees("#locks", "checkpoint-writer")
	s.screenshot("job")
}

func marksATimeout(s *fixture) {
	var created struct{ Job uint32 }
	s.write("POST /v1/jobs", object{"name": "brief", "ttl_ms": 500, "roles": object{"a": object{"min": 1}, "b": object{"min": 1}}}, &created)
	s.each(2, func(i int) object {
		return object{"op": "register", "job": created.Job, "id": fmt.Sprint(i), "role": "ab"[i : i+1]}
	})
	s.goTo(created.Job)
	s.sees("#summary", "brief", "abandoned", "lost\n2")
	s.sees("#legend", "2 timed out")
	s.sees("#grid .timeout", "✕0")
}

func showsNamesAsText(s *fixture) {
	const hostile = `<img src=x onerror="document.title='run'"></td><b>&amp;%2F?#/`
	j := s.newJob(hostile, hostile, 2)
	j.register(2, 1, hostile, hostile)
	j.fail(0, hostile, hostile, hostile)
	j.register(2, 1, hostile, hostile)
	m := j.members[0]
	j.arrive(hostile, 2, m)
	column, err := json.Marshal(object{hostile: hostile})
	check(s.t, err)
	j.submit(hostile, string(column))
	j.claim(2)
	j.failTask(0, hostile+"\n"+hostile)
	s.write("POST /v1/tags", object{"name": hostile}, nil)
	s.write("POST /v1/types", object{"name": hostile}, nil)
	s.write("POST /v1/locks/"+url.PathEscape(hostile), object{"lease": s.lease(), "value": hostile}, nil)
	s.write("PUT "+j.path+"/meta/nsd/launch/0", object{"command": hostile, "folder": object{}}, nil)

	j.show()
	s.refresh()
	s.types("#query", hostile)
	for _, part := range []string{
		"#jobs", "#summary h2", "#summary dl", "#summary pre", "#barriers strong", "#barriers .names", "#grid", "#found",
		"#locks .between", "#locks .small", "#usage", ".launches",
		"#timeline", "#tasks .dead .parameters", "#tasks .dead .output", "#tasks .running .parameters",
	} {
		s.sees(part, hostile)
	}
	s.counts("#found tbody tr", 3)
	s.eval(`document.querySelector("#grid .cell").dispatchEvent(new Event("pointerover", {bubbles: true}))`)
	s.sees("#member", hostile+"0", "rank 0")
	s.counts("main img, main b", 0)
	s.screenshot("hostile")

	if got := s.eval(`(() => { try { document.body.innerHTML = "<b>" } catch (e) { return e.name } })()`); got != "TypeError" {
		s.t.Errorf("the policy lets a string become markup: %s", got)
	}
	s.forgetErrors("TrustedHTML")
}

func holdsALargeJob(s *fixture) {
	j := s.newJob("ten-thousand", "worker", 10_000)
	j.register(10_000, 8, "w", "node")
	j.show()
	s.counts("#grid .live", 10_000)
	s.counts("#grid .host", 1250)
	s.sees("#member", "Point at a cell") // and no longer a member of the last job

	reads, polls := s.asked(j.path+"/members"), s.asked(j.path+"/queue")
	s.eval(`window.drawn = document.querySelector("#grid .cell")`)
	testcluster.Eventually(s.t, "two more polls", func() error {
		s.refresh()
		if s.asked(j.path+"/queue") < polls+2 {
			return errors.New("not yet")
		}
		return nil
	})
	if s.asked(j.path+"/members") != reads || s.eval("drawn.isConnected") != "true" {
		s.t.Error("the members were read or drawn again, though the job had not changed")
	}

	s.eval(`grid.scrollIntoView(), document.querySelectorAll("#grid .host")[700].scrollIntoView({block: "center"})`)
	const place = `document.querySelectorAll("#grid .host")[700].getBoundingClientRect().y - grid.getBoundingClientRect().y`
	s.settle()
	before := s.eval(place)
	s.write("DELETE "+j.path+"/members/w9", object{}, nil)
	s.write("DELETE "+j.path+"/members/w17?done=true", object{}, nil)
	s.refresh()
	s.sees("#legend", "9,998 live", "1 left", "1 done")
	s.settle()
	s.holds("Math.abs(%s - %s) < 1 && grid.scrollTop > 1000", place, before)
	s.screenshot("large")
	s.click("#trouble")
	s.counts("#grid .host", 1)
	s.sees("#grid", "node01", "!9")
}

func searches(s *fixture) {
	s.each(10_100, func(i int) object { return object{"op": "assign_tag", "name": fmt.Sprint("bulk-", i, "-x")} })
	for _, c := range []struct{ query, part, want string }{
		{"2003 ", "#found", "gradients"},
		{"K-10099-", "#found", "bulk-10099-x"}, // on the second page
		{"evaluate", "#found a", "evaluate"},
		{" N-LAR", "#found a", "train-large"},
		{"..", "#searched", "Nothing matches"},
		{"bulk", "#searched", "first 50 matches"},
		{"/", "#found", "checkpoint/ack"},
		{"latecomer", "#searched", "Nothing matches"},
	} {
		s.types("#query", c.query)
		s.sees(c.part, c.want)
	}
	s.write("POST /v1/tags", object{"name": "latecomer"}, nil)
	s.cluster.WaitEqual()
	s.press(kb.Enter)
	s.sees("#found", "latecomer")
}

func saysWhatIsLost(s *fixture) {
	nodes := s.cluster.Nodes
	s.sees("#servers .lag", "0")
	nodes[1].Kill()
	nodes[2].Kill()
	s.refresh()
	s.sees("#alert", "The quorum is lost", "1 of 3", "own copy")
	s.sees("#servers", "unreachable", "refused")
	s.sees("#servers .lag", "unknown")
	s.goTo("train-large")
	s.sees("#summary", "train-large")
	s.sees("#grid", "gpu-05")
	s.types("#query", "gradients")
	s.sees("#found", "2003")
	s.showsAll("#servers-card")
	s.screenshot("lost")

	s.reloads(func() { s.click("#forget") })
	s.logIn("wrong")
	s.sees("#login", "does not know that token", "wrong or new", "no quorum")
	s.counts("#alert *", 0)
	s.logIn(readToken)
	s.sees("#alert", "The quorum is lost")
	s.goTo("train-large")
	s.sees("#summary", "train-large")
	s.types("#query", "gradients")
	s.sees("#found", "2003")

	nodes[0].Kill()
	s.press(kb.Enter)
	s.sees("#searched", "The search failed")
	s.counts("#found tr", 0)
	s.sees("#alert", "does not answer")
	s.sees("#summary", "train-large")

	s.cluster.StartAll()
	s.sees("#health", "quorum held")
	s.counts("#alert *", 0)
}
