package transport

import (
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestProfilesAreForAdmins(t *testing.T) {
	n := startTeams(t, setup{})
	const gzip = "\x1f\x8b"
	for path, start := range map[string]string{
		"": profilesPath, "/": profilesPath, "/goroutine?debug=1": "goroutine profile", "/heap?gc=1": gzip, "/profile?seconds=1": gzip,
	} {
		line := "GET /debug/pprof" + path
		n.do(line, "").fails(api.Unauthorized, "")
		n.do(line, "", bearer("reader")).fails(api.Forbidden, "admin")
		n.do(line, "", bearer("a-write")).fails(api.Forbidden, "admin")
		if body := n.do(line, "", bearer("admin")).ok().body; !strings.HasPrefix(body, start) {
			t.Errorf("%s begins with %.20q", line, body)
		}
	}
	n.do("GET /debug/pprof/none", "", bearer("admin")).fails(api.NotFound, "lists them")
	n.do("GET /debug/pprof/profile?seconds=601", "", bearer("admin")).fails(api.BadRequest, "600")
}
