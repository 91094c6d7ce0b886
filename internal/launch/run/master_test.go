package run

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestAMasterThatOthersCannotReachIsRefused(t *testing.T) {
	for _, c := range []struct {
		rootIP, ip, host string
		given            bool
		want             string
	}{
		{"127.0.0.1", "127.0.0.1", "root", false, "<nil>"},
		{"127.0.0.1", "127.0.0.1", "other", false, "loopback"}, // through a proxy beside nsd
		{"::1", "127.0.0.1", "other", false, "loopback"},
		{"127.0.0.1", "127.0.0.1", "other", true, "<nil>"},
		{"192.0.2.1", "192.0.2.1", "other", false, "proxy or a NAT"},
		{"192.0.2.1", "192.0.2.2", "other", false, "<nil>"},
	} {
		m := api.Member{Host: c.host, IP: c.ip, Placement: &api.Placement{Root: api.Root{Host: "root", IP: c.rootIP}}}
		if got := fmt.Sprint(checkRoot(m, c.given)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
