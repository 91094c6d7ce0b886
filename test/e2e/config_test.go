package e2e

import (
	"testing"

	"github.com/nsd/nsd"
)

func TestValidate(t *testing.T) {
	type peers = map[string]string
	const open, unsafe = "192.0.2.1:7400", "or --insecure"
	for _, tc := range []struct {
		cfg  nsd.Config
		want string
	}{
		{nsd.Config{}, ""},
		{nsd.Config{HTTP: "localhost:0", Raft: "[::1]:0"}, ""},
		{nsd.Config{HTTP: open, Insecure: true}, ""},
		{nsd.Config{HTTP: ":7400", Token: "t", TLSCert: "c", TLSKey: "k", TLSCA: "ca"}, ""},
		{nsd.Config{Raft: ":1", Peers: peers{"a": "a.test:1"}, Insecure: true}, ""},

		{nsd.Config{HTTP: open}, unsafe},
		{nsd.Config{Raft: open}, unsafe},
		{nsd.Config{HTTP: ":7400"}, unsafe},
		{nsd.Config{HTTP: "[::]:7400"}, unsafe},
		{nsd.Config{HTTP: "localhost.test:7400"}, unsafe},
		{nsd.Config{HTTP: open, Token: "t"}, unsafe},
		{nsd.Config{HTTP: open, TLSCert: "c", TLSKey: "k", TLSCA: "ca"}, unsafe},
		{nsd.Config{TLSCert: "c", TLSKey: "k"}, "go together"},
		{nsd.Config{ReadToken: "r"}, "needs --token-file"},
		{nsd.Config{Token: "t", ReadToken: "t"}, "make them differ"},

		{nsd.Config{ID: "a/b"}, "not a server ID"},
		{nsd.Config{QuotaBytes: -1}, "negative"},
		{nsd.Config{HTTP: "7400"}, "HOST:PORT"},
		{nsd.Config{Raft: "0.0.0.0:1", Insecure: true}, "--advertise-raft"},
		{nsd.Config{AdvertiseHTTP: "0.0.0.0:1"}, "nobody can connect"},
		{nsd.Config{Join: "a.test:1,,"}, "--join"},
		{nsd.Config{Peers: peers{"b": "b.test:1"}}, "does not list this server"},
		{nsd.Config{Peers: peers{"a": "a.test:1", "b": "a.test:1"}}, "to both"},
		{nsd.Config{Peers: peers{"a": "a.test:1"}, Join: "b.test:1"}, "only one"},
	} {
		if tc.cfg.DataDir = "data"; tc.cfg.ID == "" {
			tc.cfg.ID = "a"
		}
		if err := tc.cfg.Validate(); tc.want == "" {
			must(t, err)
		} else {
			wantLine(t, err, tc.want)
		}
	}
}
