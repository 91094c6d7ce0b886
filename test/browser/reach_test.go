package browser

import (
	"fmt"
	"strings"

	"github.com/chromedp/chromedp/kb"
)

func (b *browser) focusIs(selector string) {
	b.t.Helper()
	b.until(`document.activeElement.matches(%q) || document.activeElement.outerHTML.slice(0, 200)`, selector)
}

// showsAll checks that no text in an element is cut off, or lies beside the screen.
func (b *browser) showsAll(selector string) {
	b.t.Helper()
	cut := b.eval(`[...document.querySelectorAll("html, %[1]s, %[1]s *")]
		.filter(e => e.checkVisibility() && e.clientWidth && e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML.slice(0, 80))`, selector)
	if cut != "" {
		b.t.Errorf("these are cut off: %s", cut)
	}
}

func needsNoPointer(s *fixture) {
	s.open(s.node.URL("/ui/"))
	s.counts("#jobs a", 252)
	s.press(kb.Tab, kb.Enter)
	s.focusIs("#job")
	s.eval("skip.focus()")
	s.press(kb.Tab, kb.Tab, kb.Tab) // past the filter's two fields
	s.focusIs("#jobs tr:first-child a")
	s.press(kb.ArrowDown, kb.Enter)
	s.sees("#summary h2", "stuck")
	s.focusIs("#jobs .chosen a")

	urgent := s.newJob("urgent", "worker", 2)
	urgent.register(1, 1, "w", "cpu-")
	s.refresh()
	s.sees("#jobs tbody tr", "urgent")
	s.focusIs("#jobs .chosen a")

	s.press(kb.Tab)
	s.focusIs("#query")
	s.press(strings.Repeat(kb.Tab, 4)) // past the largest jobs, the barrier's names and the timeline
	s.focusIs("#trouble")
	s.press(kb.Tab, kb.ArrowDown, kb.ArrowRight)
	s.sees("#member", "w9 ", "rank 9", "gpu-01")
	id := strings.TrimPrefix(s.eval("location.hash"), "#job=")
	s.write("DELETE /v1/jobs/"+id+"/members/w9", object{}, nil)
	s.refresh()
	s.sees("#member", "w9 ", "left")
	s.focusIs("#grid .left")
}

func fitsANarrowScreen(s *fixture) {
	const prefix = "checkpoint/restore/optimizer-state/shard-of-the-second-stage/"
	j := s.newJob("a-job-with-a-name-that-is-too-long-for-one-line-of-a-phone", "worker", 6)
	j.register(6, 1, "w", "a100-cluster-worker-")
	j.fail(1, "a100-cluster-worker-01", "exit status 1", traceback)
	j.register(6, 1, "w", "a100-cluster-worker-")
	s.each(2, func(i int) object { return object{"op": "assign_tag", "name": fmt.Sprint(prefix, i)} })
	j.show()
	s.types("#query", "checkpoint")
	s.sees("#found", prefix+"1")
	s.counts("#grid .host", 6)
	s.showsAll("main")

	const inView = `(({top, bottom}) => top >= 0 && bottom < innerHeight / 2)(document.querySelector(".title").getBoundingClientRect())`
	s.resize(390, 700)
	defer s.resize(wide, tall)
	s.open("about:blank")
	s.open(s.node.URL(fmt.Sprint("/ui/#job=", j.id)))
	s.counts("#grid .host", 6)
	s.click("#timeline summary")
	s.holds(inView)
	s.showsAll("main")
	s.screenshot("narrow-job")

	s.click("#back")
	s.sees("#jobs", "healthy")
	s.types("#query", "sweep")
	s.sees("#found a", "sweep")
	s.showsAll("main")
	s.screenshot("narrow-list")
	s.press(kb.Tab, kb.Enter)
	s.sees("#tasks", "Dead tasks")
	s.holds(inView)
	s.focusIs("#job")
	s.showsAll("main")
	s.screenshot("narrow-sweep")
}
