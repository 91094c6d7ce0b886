package transport

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

// accessTour uses the routes that need format 2 and a server with a token.
var accessTour = []step{
	{"GET /v1/whoami", ``, ``},
	{"PUT /v1/namespaces/a", ``, ``},
	{"PUT /v1/namespaces/c", `{"quota_bytes":1000000}`, ``},
	{"GET /v1/namespaces/a", ``, ``},
	{"GET /v1/namespaces/c", ``, ``},
	{"GET /v1/namespaces", ``, ``},
	{"PUT /v1/tokens/t", tokenBody("t", "write", "c"), ``},
	{"GET /v1/tokens", ``, ``},
	{"POST /v1/tokens/t/resume", ``, ``},
	{"DELETE /v1/tokens/t", ``, ``},
	{"DELETE /v1/namespaces/c", ``, ``},
}

func hashOf(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func tokenBody(secret, access, namespace string) string {
	return fmt.Sprintf(`{"sha256":%q,"access":%q,"namespace":%q}`, hashOf(secret), access, namespace)
}

// apply changes the state as a request to another node would.
func (b *backend) apply(op api.Op) {
	if err := must(b.Submit(context.Background(), fsm.Command{Ops: []api.Op{op}})).Results[0].Err; err != nil {
		panic(err)
	}
}

func (b *backend) raiseFormat() { b.apply(state.Upgrade{Format: 3}) }

// startTeams returns a node with the namespaces a and b. Its files hold the tokens
// root and reader. The secret of each stored token is its name.
func startTeams(t *testing.T, with setup) *node {
	t.Helper()
	with.Tokens, with.ReadTokens = []string{"root"}, []string{"reader"}
	n := start(t, with)
	n.raiseFormat()
	n.apply(api.PutNamespace{Name: "a"})
	n.apply(api.PutNamespace{Name: "b"})
	for _, op := range []api.PutToken{
		{Name: "admin", Access: api.AdminAccess},
		{Name: "default-write", Access: api.WriteAccess},
		{Name: "a-read", Access: api.ReadAccess, Namespace: "a"},
		{Name: "a-write", Access: api.WriteAccess, Namespace: "a"},
		{Name: "a-revoked", Access: api.WriteAccess, Namespace: "a"},
		{Name: "b-write", Access: api.WriteAccess, Namespace: "b"},
	} {
		op.SHA256 = hashOf(op.Name)
		n.apply(op)
	}
	n.apply(api.DeleteToken{Name: "a-revoked"})
	return n
}

func TestWhichNamespaceARequestIsIn(t *testing.T) {
	n := startTeams(t, setup{})
	n.do("PUT /v1/tokens/b-admin", tokenBody("b-admin", "admin", "b"), bearer("root")).ok()
	for _, tc := range []struct{ token, query, want string }{
		{"root", "", `{"access":"admin","namespace":"default"}`},
		{"root", "?namespace=a", `{"access":"admin","namespace":"a"}`},
		{"reader", "?%6Eamespace=%61", `{"access":"read","namespace":"a"}`},
		{"a-read", "", `{"name":"a-read","access":"read","namespace":"a"}`},
		{"a-write", "?namespace=a", `{"name":"a-write","access":"write","namespace":"a"}`},
		{"default-write", "?namespace=default", `{"name":"default-write","access":"write","namespace":"default"}`},
		{"b-admin", "", `{"name":"b-admin","access":"admin","namespace":"b"}`},
		{"b-admin", "?namespace=default", `{"name":"b-admin","access":"admin","namespace":"default"}`},
	} {
		n.do("GET /v1/whoami"+tc.query, "", bearer(tc.token)).is(tc.want)
	}
	before := n.machine.Index()
	n.do("POST /v1/tags?namespace=none", "", bearer("root")).fails(api.NotFound, `no namespace "none"`)
	n.do("POST /v1/tags?namespace=none", "", bearer("a-write")).fails(api.Forbidden, `"none"`)
	n.do("GET /v1/namespaces/none", "", bearer("a-write")).fails(api.Forbidden, `"none"`)
	for _, query := range []string{"namespace", "namespace=", "namespace=a%2Fb", "namespace=%zz", "namespace=a&namespace=b", "namespace=a;namespace=b"} {
		n.do("POST /v1/tags?"+query, "", bearer("a-write")).fails(api.BadRequest, "namespace")
	}
	n.do("POST /v1/tags", `{"namespace":"b"}`, bearer("root")).fails(api.BadRequest, "namespace")
	n.do("GET /v1/backup?namespace=a", "", bearer("root")).fails(api.BadRequest, "every namespace")
	if n.machine.Index() != before {
		t.Error("a refused request reached the log")
	}
	n.do("POST /v1/jobs", "", bearer("a-write")).ok()
	if last := n.submitted()[before]; last.Namespace != "a" || last.Owner != "a-write" {
		t.Errorf("the command is %+v", last)
	}
}

func TestListsOfNamespacesAndTokens(t *testing.T) {
	n := startTeams(t, setup{})
	n.do("PUT /v1/namespaces/b", `{"quota_bytes":5000}`, bearer("root")).holds(`{"name":"b","quota_bytes":5000,"used_bytes":`)
	n.do("GET /v1/namespaces?limit=2", "", bearer("reader")).holds(`"name":"a"`, `"name":"b"`, `"next":"`+cursorOf("default"))
	own := n.do("GET /v1/namespaces/b", "", bearer("b-write")).holds(`"quota_bytes":5000`).body
	n.do("GET /v1/namespaces", "", bearer("b-write")).is(`{"items":[` + strings.TrimSpace(own) + `]}`)
	n.do("GET /v1/namespaces/none", "", bearer("root")).fails(api.NotFound, "none")
	n.do("GET /v1/tokens?limit=1", "", bearer("root")).
		is(`{"items":[{"name":"a-read","access":"read","namespace":"a","created_at":"1970-01-01T00:00:00Z"}],"next":"` + cursorOf("a-write") + `"}`)
	for _, secret := range []string{"root", "reader", "a-read"} {
		n.do("PUT /v1/tokens/new", tokenBody(secret, "read", "b"), bearer("root")).fails(api.Conflict, "secret")
	}
	n.do("PUT /v1/tokens/unset", tokenBody("", "admin", ""), bearer("root")).ok()
	n.do("GET /v1/tokens", "", bearer("")).fails(api.Unauthorized, "needs a token")
}

func TestAServerWithNoTokenHasNamespacesOnly(t *testing.T) {
	n := start(t, setup{})
	n.raiseFormat()
	n.do("GET /v1/whoami", "").is(`{"access":"admin","namespace":"default"}`)
	n.do("PUT /v1/namespaces/a", "").ok()
	n.do("POST /v1/tags", "").is(`{"tag":2000}`)
	n.do("POST /v1/tags?namespace=a", "").is(`{"tag":2000}`)
	n.do("PUT /v1/tokens/t", tokenBody("t", "read", "a")).fails(api.Conflict, "--token-file")
}
