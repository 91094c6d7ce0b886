package transport

import (
	"cmp"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/dump"
)

// audiences says again, apart from the route table, who may take each step of the
// tours. The first match holds, and what matches none is for admins.
var audiences = []struct {
	step *regexp.Regexp
	who  audience
}{
	{regexp.MustCompile(`^GET /(livez|readyz)$`), anyone},
	{regexp.MustCompile(`^GET /(metrics|v1/hash|v1/namespaces/c)$`), clusterReaders},
	{regexp.MustCompile(`^GET /(openapi.yaml|v1/(status|cluster|whoami|namespaces|namespaces/a|spaces|limits))$`), readers},
	{regexp.MustCompile(`^GET /v1/(tags|types|jobs|meta|cells|dump|usage|leases|locks|watch)\b`), readers},
	{regexp.MustCompile(`^\w+ /v1/(tags|types|jobs|meta|names|limits|batch|leases|locks)\b`), writers},
}

func audienceOf(s step) audience {
	for _, a := range audiences {
		if a.step.MatchString(s.line) {
			return a.who
		}
	}
	if s.body == `{"names":[]}` { // adds no node
		return writers
	}
	return admins
}

// in returns the step's line for a namespace, unless its route refuses one.
func (s step) in(namespace string) string {
	switch {
	case s.line == "GET /v1/backup":
		return s.line
	case strings.Contains(s.line, "?"):
		return s.line + "&namespace=" + namespace
	}
	return s.line + "?namespace=" + namespace
}

// contents is a hash of all the state but its index, which a refusal may raise.
func (n *node) contents() string {
	view := state.Of(n.machine).View()
	view.Index = 0
	return view.Hash().Hash
}

// TestEveryRouteAndOperationIsIsolated takes the tours in the namespace a. Before
// each step, all who may not take it try.
func TestEveryRouteAndOperationIsIsolated(t *testing.T) {
	n := startTeams(t, setup{tune: withEcho})
	routes, mux := map[string]route{}, http.NewServeMux()
	for _, rt := range routeTable() {
		routes[rt.pattern] = rt
		mux.HandleFunc(rt.pattern, func(http.ResponseWriter, *http.Request) {})
	}
	unvisited := maps.Clone(routes)
	for _, s := range slices.Concat(tour, accessTour) {
		req := n.request(s.line, s.body)
		mux.ServeHTTP(httptest.NewRecorder(), req) // which notes the match in req
		delete(unvisited, req.Pattern)
		who := audienceOf(s)
		if who == anyone {
			n.do(s.line, s.body).ok()
			continue
		}
		n.do("POST /v1/jobs", `{"parent":99}`, bearer("b-write")).fails(api.NotFound, "") // b's next job ID now follows a's
		before := n.contents()
		n.tryWithoutRight(s, who)
		if req.PathValue("job") != "" || strings.Contains(s.body, `{"parent"`) {
			n.tryOthersJob(s, routes[req.Pattern], req)
		}
		if n.contents() != before {
			t.Errorf("%s changed the state for a token that may not", s.line)
		}
		switch who {
		case admins:
			n.do(s.in("a"), s.body, bearer("admin")).ok()
		case clusterReaders:
			n.do(s.in("a"), s.body, bearer("reader")).ok()
		case readers:
			n.do(s.in("a"), s.body, bearer("reader")).ok()
			n.do(s.line, s.body, bearer("a-read")).ok()
		default:
			n.do(s.line, s.body, bearer("a-write")).ok()
		}
	}
	for pattern := range unvisited {
		t.Errorf("the tours have no step for %s", pattern)
	}
	for _, other := range []string{"b-write", "reader"} {
		for _, list := range []string{"tags", "types", "jobs", "meta", "leases", "locks"} {
			n.do("GET /v1/"+list, "", bearer(other)).is(`{"items":[]}`)
		}
		n.do("GET /v1/limits", "", bearer(other)).holds(`"max_type":253`)
	}
}

func (n *node) tryWithoutRight(s step, who audience) {
	n.t.Helper()
	n.do(s.line, s.body).fails(api.Unauthorized, "needs a token").has("WWW-Authenticate", "Bearer")
	n.do(s.line, s.body, bearer("a-revoked")).fails(api.Unauthorized, "revoked")
	n.do(s.in("a"), s.body, bearer("b-write")).fails(api.Forbidden, "")
	n.do(s.in("a"), s.body, bearer("default-write")).fails(api.Forbidden, "")
	n.do(s.in("default"), s.body, bearer("a-write")).fails(api.Forbidden, "")
	for _, token := range map[audience][]string{
		admins:         {"a-read", "a-write", "reader"},
		clusterReaders: {"a-read", "a-write"},
		writers:        {"a-read", "reader"},
	}[who] {
		n.do(s.line, s.body, bearer(token)).fails(api.Forbidden, "")
	}
}

// tryOthersJob names a job of a from within b, on its own route and in a batch.
func (n *node) tryOthersJob(s step, rt route, req *http.Request) {
	n.t.Helper()
	n.do(s.line, s.body, bearer("b-write")).fails(api.NotFound, "job")
	if rt.op == nil {
		return
	}
	batch := `{"ops":[` + asOperation(s, rt.op, req) + `]}`
	n.do("POST /v1/batch", batch, bearer("b-write")).holds(`{"results":[{"error":{"code":"not_found"`)
	n.do("POST /v1/batch?namespace=a", batch, bearer("b-write")).fails(api.Forbidden, "namespace")
	n.do("POST /v1/batch", batch, bearer("a-read")).fails(api.Forbidden, "read-only")
	n.do("POST /v1/batch", batch, bearer("a-revoked")).fails(api.Unauthorized, "")
}

// asOperation writes a step as a batch would hold it.
func asOperation(s step, op *batchOp, req *http.Request) string {
	fields := map[string]any{}
	_ = json.Unmarshal([]byte(s.body), &fields) // a value is no JSON, and may be left out
	fields["op"] = op.name
	for _, f := range op.shape.fields {
		text, typ := cmp.Or(req.PathValue(f.name), req.URL.Query().Get(f.name)), op.typ.FieldByIndex(f.index).Type
		switch {
		case text == "":
		case typ.Kind() == reflect.String || typ == reflect.TypeFor[*string]():
			fields[f.name] = text
		default:
			fields[f.name] = jsontext.Value(text)
		}
	}
	return string(must(json.Marshal(fields)))
}

func TestTheSameCallsInAnotherNamespaceChangeNothingHere(t *testing.T) {
	n := startTeams(t, setup{tune: withEcho})
	for _, s := range tour {
		n.do(s.in("a"), s.body, bearer("admin")).ok()
	}
	ofA := func() string {
		var text strings.Builder
		a := must(state.Of(n.machine).ViewOf("a"))
		for _, kind := range []string{"", "members", "meta", "tasks", "locks"} {
			_ = dump.Write(&text, a, kind)
		}
		return text.String() + string(must(json.Marshal([]any{a.Describe(), a.Limits()})))
	}
	before := ofA()
	for _, s := range tour {
		n.do(s.line, s.body, bearer("b-write"))
	}
	if after := ofA(); after != before || !strings.Contains(before, "particle") {
		t.Errorf("the namespace was\n%s\nand is\n%s", before, after)
	}
	n.do("GET /v1/tags/a%2Fb", "", bearer("b-write")).is(`{"tag":2000,"name":"a/b"}`)
}

func TestANewRouteIsForAdminsUntilItSaysOtherwise(t *testing.T) {
	added := []route{
		answer("GET /new", func(*call, none) (none, error) { return none{}, nil }),
		write[api.DeleteNamespace]("DELETE /new/{name}"),
	}
	n := startTeams(t, setup{routes: append(added, batch("POST /new-batch", added))})
	for _, token := range []string{"a-write", "reader"} {
		n.do("GET /new", "", bearer(token)).fails(api.Forbidden, "admin")
		n.do("DELETE /new/b", "", bearer(token)).fails(api.Forbidden, "admin")
	}
	const ops = `{"ops":[{"op":"delete_namespace","name":"b"}]}`
	n.do("POST /new-batch", ops, bearer("a-write")).holds(`{"results":[{"error":{"code":"forbidden"`)
	n.do("POST /new-batch", ops, bearer("admin")).is(`{"results":[{}]}`)
}

func TestOnlyAnAdminChangesWhatAllShare(t *testing.T) {
	n := startTeams(t, setup{})
	team, admin := bearer("a-write"), bearer("admin")
	n.do("POST /v1/cells", `{"site":"s","resource":"r"}`, team).fails(api.Forbidden, "admin")
	n.do("POST /v1/cells", `{"site":"s","resource":"r"}`, admin).ok()
	n.do("POST /v1/cells/0/nodes", `{"names":["x","y"]}`, admin).ok()
	before := n.contents()
	n.do("POST /v1/cells", `{"site":"s","resource":"r"}`, team).is(`{"cell":0,"site":"s","resource":"r"}`)
	n.do("POST /v1/cells/0/nodes", `{"names":["y","x"]}`, team).is(`{"nodes":[1,0]}`)
	n.do("POST /v1/cells/0/nodes", `{"names":["z","x"]}`, team).fails(api.Forbidden, "admin")
	for _, limit := range []string{"max_cell", "max_node", "max_job", "max_vpid"} {
		n.do("PATCH /v1/limits", `{"max_type":5,"`+limit+`":5}`, team).fails(api.Forbidden, "admin")
		n.do("POST /v1/batch", `{"ops":[{"op":"set_limits","`+limit+`":5}]}`, team).holds(`"forbidden"`)
	}
	if n.contents() != before {
		t.Error("a write token changed what all share")
	}

	// Between two tries of a batch, an admin adds the cell that it was refused.
	const ops = `{"ops":[{"op":"create_cell","site":"new","resource":"r"},{"op":"assign_tag"},{"op":"add_nodes","cell":0,"names":["y"]}]}`
	n.do("POST /v1/batch", ops, team, "Idempotency-Key: k").holds(`[{"error":{"code":"forbidden"`, `,{"tag":2000},{"nodes":[1]}]`)
	n.do("POST /v1/cells", `{"site":"new","resource":"r"}`, admin).ok()
	n.do("POST /v1/batch", ops, team, "Idempotency-Key: k").is(`{"results":[{"cell":1,"site":"new","resource":"r"},{"tag":2000},{"nodes":[1]}]}`)
	n.do("POST /v1/batch?namespace=a", ops, admin, "Idempotency-Key: k").fails(api.KeyReused, "")

	n.onSync.Store(failWith(api.Unavailable))
	n.do("POST /v1/batch", `{"ops":[{"op":"add_nodes","cell":0,"names":["z"]}]}`, team).fails(api.Unavailable, "as planned")
}
