package browser

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// TestOutages checks that the banner names each cause. The page is behind a proxy, under a prefix.
func TestOutages(t *testing.T) {
	tokens := tokenFile(t, writeToken)
	s := newFixture(t, testcluster.Config{Nodes: 3, Token: writeToken, Flags: []string{"--token-file", tokens}})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.node.HTTP})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
	}
	front := httptest.NewServer(http.StripPrefix("/nsd", proxy))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})

	s.follow([]step{
		{"one founder of three", func(s *fixture) {
			s.node.Start()
			testcluster.Eventually(s.t, "the founder", func() error { return s.node.Get("/livez", nil) })
			s.open(front.URL + "/nsd/")
			s.logIn(writeToken)
			s.sees("#alert", "no cluster yet", "--peers")
			s.screenshot("founder")
			s.start()
			s.eagerly(func() { s.sees("#health", "quorum held") })
			s.counts("#alert *", 0)
		}},
		{"stopped server", func(s *fixture) {
			s.node.Pause()
			s.sees("#alert", "does not answer", "no reply in 2.5 s") // and not in the 10 s of other requests
			s.node.Resume()
			s.counts("#alert *", 0)
		}},
		{"proxy", func(s *fixture) {
			s.cluster.KillAll()
			s.sees("#alert", "A proxy answered", "502 Bad Gateway")
		}},
		{"new token", func(s *fixture) {
			check(s.t, os.WriteFile(tokens, []byte("new"), 0o600))
			s.reloads(s.cluster.StartAll)
			s.sees("#login", "replaced or revoked")
			s.counts("#alert *", 0)
			s.logIn("new")
			s.sees("#health", "quorum held")
		}},
	})
}
