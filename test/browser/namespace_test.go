package browser

import (
	"crypto/sha256"
	"fmt"

	"github.com/chromedp/chromedp/kb"
)

func showsANamespace(s *fixture) {
	s.write("PUT /v1/namespaces/vision", object{}, nil)
	s.write("POST /v1/jobs?namespace=vision", object{"name": "segment"}, nil)
	showsVision := func() {
		s.sees("header", "namespace vision")
		s.sees("#servers", "leader")
		s.sees("#jobs", "segment")
		s.counts("#jobs a", 1)
		s.counts("#alert .alert", 0)
	}
	s.refresh()
	s.counts("#namespaces a", 2)
	s.click("#picked")
	s.sees("#namespaces", "default", "vision")
	s.screenshot("picker")
	s.eval("picked.focus()")
	s.press(kb.Tab, kb.Escape)
	s.focusIs("#picker:not([open]) #picked")
	s.open(s.href("#namespaces a:not([aria-current])"))
	showsVision()

	s.open(s.node.URL("/ui/?namespace=absent"))
	s.sees("#alert", `"absent"`)
	s.counts("#namespaces a", 2)

	for _, access := range []string{"read", "write"} {
		s.openWith(s.newToken(access, access, "vision"), s.node.URL("/ui/"))
		showsVision()
		s.counts("#picker[hidden]", 1)
	}
	s.token = "vision-write"
	s.write("POST /v1/jobs", object{"name": "owned"}, nil)
	s.token = writeToken
	s.goTo("owned")
	s.refresh()
	s.sees("#summary", "owner\nwrite", " ago")
	s.sees("#jobs", "owned\nwrite")

	for _, link := range []string{s.href("#jobs .chosen a"), s.eval("location.href")} {
		s.openWith(writeToken, link)
		s.sees("#summary h2", "owned")
	}

	// An admin's token may have a namespace too.
	chief := s.newToken("chief", "admin", "vision")
	s.openWith(chief, s.node.URL("/ui/"))
	s.sees("#usage", "segment")
	s.openWith(s.newToken("guest", "read", "default"), s.node.URL("/ui/#job=train-large"))
	s.sees("#servers", "leader")
	s.openWith(chief, s.eval("location.href"))
	s.sees("#summary h2", "train-large")
}

// forgetsATeam leaves the page in the default namespace, with the read token.
func forgetsATeam(s *fixture) {
	s.write("PUT /v1/namespaces/speech", object{}, nil)
	other := s.newToken("other", "read", "speech")
	for secret, endToken := range map[string]func(){
		"vision-read":  func() { s.click("#forget") },
		"vision-write": func() { s.write("DELETE /v1/tokens/write", object{}, nil) },
	} {
		s.openWith(secret, s.node.URL("/ui/?filter=owned&query=segment#job=owned"))
		s.sees("#summary h2", "owned")
		s.sees("#found", "segment")
		s.reloads(endToken)
		const gone = `!/vision|owned|segment/.test([location, document.body.textContent, filter.value, query.value])`
		s.holds(gone)
		s.logIn(other)
		s.sees("#jobs", "There are no jobs")
		s.sees("header", "namespace speech")
		s.holds(gone)
	}
	s.openWith(readToken, s.node.URL("/ui/"))
	s.sees("#jobs", "train-large")
}

func (s *fixture) newToken(name, access, namespace string) (secret string) {
	secret = namespace + "-" + name
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))
	s.write("PUT /v1/tokens/"+name, object{"sha256": hash, "access": access, "namespace": namespace}, nil)
	return secret
}

func (s *fixture) openWith(token, page string) {
	s.open(s.node.URL("/livez")) // of the page's origin
	s.eval(`sessionStorage.setItem("nsd-token", %q)`, token)
	s.open(page)
}
