package browser

import (
	"fmt"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// lists waits until the elements that match hold just these texts, in order.
func (b *browser) lists(selector string, texts ...string) {
	b.t.Helper()
	b.until(`(got => got == %q || got)([...document.querySelectorAll(%q)].map(e => e.textContent).join())`, strings.Join(texts, ","), selector)
}

func comparesNamesAsPeopleDo(s *fixture) {
	j := s.newJob("2", "worker", 3)
	ids := []string{"n10", "n100", "n9"}
	s.each(3, func(i int) object { return object{"op": "register", "job": j.id, "id": ids[i], "host": ids[i]} })
	s.each(3, func(i int) object { return object{"op": "assign_tag", "name": "Étape-" + ids[i]} })
	s.each(60, func(i int) object { return object{"op": "create_job", "name": fmt.Sprint("Größe-2-", i)} })

	s.types("#query", "2")
	s.sees("#searched", "first 50 matches")
	s.lists("#found tr:nth-child(-n+2) a", "2", "restarted") // the job with that name, and the one with that ID
	s.goTo("name:2")
	s.lists("#grid .host > .name", "n9", "n10", "n100")
	s.refresh()
	s.lists("#jobs .chosen a", "2")
	s.goTo(2)
	s.lists("#jobs .chosen a", "restarted")

	s.types("#query", "ETAPE")
	s.lists("#found .name", "Étape-n9", "Étape-n10", "Étape-n100")
	s.types("#query", "gro\u0308sse-2-59")
	s.lists("#found a", "Größe-2-59")
	s.types("#filter", "GROSSE-2-58")
	s.lists("#jobs a", "Größe-2-58")
}

func keepsFieldsInItsAddress(s *fixture) {
	s.goTo("rack")
	s.types("#filter", "rack")
	s.types("#query", "étape-n9")
	s.choose("attention")
	s.sees("#members", "lost")
	s.click("#trouble")
	run(s.browser, chromedp.Reload())
	s.lists("#jobs a", "rack")
	s.lists("#found .name", "Étape-n9")
	s.sees("#summary h2", "rack")
	s.holds(`view.value == "attention" && trouble.checked`)

	s.goTo("bar")
	s.types("#filter", "bar")
	s.lists("#jobs a", "bar")
	s.eval("history.back()")
	s.lists("#jobs a", "rack")
}

// choose picks which jobs the list has.
func (b *browser) choose(view string) {
	b.eval(`view.value = %q, view.dispatchEvent(new Event("input"))`, view)
}

// tabsPastOutputs needs a job with dead tasks on the page.
func (b *browser) tabsPastOutputs() {
	b.eval(`document.querySelector("#tasks ol").focus()`)
	b.press(kb.ArrowRight, kb.ArrowRight)
	b.focusIs("#tasks li:nth-child(2) .output")
	b.press(kb.Tab)
	b.focusIs("#timeline ol")
}
