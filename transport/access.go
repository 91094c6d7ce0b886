package transport

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

// This file decides who may do what. Every request passes [call.admit], which ties
// it to one namespace, and every operation passes [call.restrict].

// An audience is who may use a route. The zero value is the strictest.
type audience uint8

const (
	admins         audience = iota
	clusterReaders          // tokens that may read every namespace
	writers                 // of the request's namespace
	readers                 // of the request's namespace
	anyone
)

// A grant is what a request was admitted with.
type grant struct {
	token     token
	namespace string // empty for the default one
}

// admit finds the request's token and namespace, and checks both against the route.
func (c *call) admit(needs audience) (err error) {
	if err := c.checkCaller(); err != nil {
		return err
	}
	if needs == anyone {
		return c.guard.checkSite(c.r)
	}
	if c.token, err = c.guard.authenticate(c.r); err != nil {
		if errors.Is(err, api.Unavailable) { // it could not check this token, and may know another
			c.askForToken()
		}
		return err
	}
	if err := c.token.checkAmong(needs); err != nil {
		return err
	}
	c.admitted = true
	if err := c.checkCluster(); err != nil {
		return err
	}
	return c.enterNamespace()
}

func (c *call) askForToken() { c.w.Header().Set("WWW-Authenticate", "Bearer") }

func (t token) checkAmong(who audience) error {
	switch {
	case t.access == api.AdminAccess, who == readers,
		who == writers && t.access == api.WriteAccess,
		who == clusterReaders && t.everywhere:
		return nil
	case who == clusterReaders:
		return api.Forbidden.Errorf("the token is for one namespace; this request needs an admin's, or that of --read-token-file")
	case who == writers:
		return api.Forbidden.Errorf("the token is read-only; this request needs one that may write")
	case t.access == api.ReadAccess:
		return api.Forbidden.Errorf("the token is read-only; this request needs an admin's")
	}
	return api.Forbidden.Errorf("the token may only write in its namespace; this request needs an admin's")
}

// checkReaches gives the same refusal whether or not the namespace exists.
func (t token) checkReaches(namespace string) error {
	if t.everywhere || namespace == t.namespace {
		return nil
	}
	return api.Forbidden.Errorf("the token is for the namespace %q, not %q; use a token of that one", t.namespace, namespace)
}

func (c *call) enterNamespace() error {
	asked, err := askedNamespace(c.r.URL.RawQuery)
	name := cmp.Or(asked, c.token.namespace)
	if err := cmp.Or(err, c.token.checkReaches(name)); err != nil || name == api.DefaultNamespace {
		return err
	}
	c.namespace = name
	if c.guard.checkNamespace(name) == nil {
		return nil
	}
	if err := c.catchUp(false); err != nil { // it may be new
		return err
	}
	return c.guard.checkNamespace(name)
}

// namespaceParam is the query parameter that every route takes.
const namespaceParam = "namespace"

func askedNamespace(query string) (name string, err error) {
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if key, _ = url.QueryUnescape(key); key != namespaceParam {
			continue
		}
		if name != "" {
			return "", api.BadRequest.Errorf("the query parameter %q is repeated; give it once", namespaceParam)
		}
		if name, err = url.QueryUnescape(value); err != nil {
			name = value // whose % the next check refuses
		}
		if err := api.CheckNamespace(name); err != nil {
			return "", err
		}
	}
	return name, nil
}

// restrict keeps a valid operation out of the log if the token may not put it there,
// by refusing it or by giving its reply. needs is the audience of the operation's route.
//
// What it lets pass depends on the token's access and the operation alone, so the
// retry of a batch sends the log the same operations as its first try.
func (c *call) restrict(op api.Op, needs audience) (reply any, err error) {
	if err := c.token.checkAmong(needs); err != nil || c.token.access == api.AdminAccess {
		return nil, err
	}
	switch op := op.(type) {
	case api.CreateCell, api.AddNodes:
		return c.repeatOnly(op)
	case api.SetLimits:
		if op != (api.SetLimits{MaxTag: op.MaxTag, MaxType: op.MaxType}) {
			return nil, api.Forbidden.Errorf("only max_tag and max_type are the namespace's own; ask an admin to change the other limits")
		}
	}
	return nil, nil
}

// repeatOnly answers a call for a cell or nodes that exist, and refuses to add any.
func (c *call) repeatOnly(op api.Op) (reply any, err error) {
	if reply = c.existing(op); reply == nil && !c.caughtUp {
		if err := c.catchUp(false); err != nil {
			return nil, err
		}
		reply = c.existing(op)
	}
	if reply == nil {
		return nil, api.Forbidden.Errorf("all namespaces share the cells and nodes, so only an admin may add one; ask an admin to make this call first")
	}
	return reply, nil
}

// existing returns the reply to a call for a cell or nodes that this node holds
// already, or else nil. Those never change.
func (c *call) existing(op api.Op) (reply any) {
	c.store.Read(func(s *state.State) {
		switch op := op.(type) {
		case api.CreateCell:
			if id, ok := s.Cells.Lookup(op.Site, op.Resource); ok {
				reply = api.Cell{Cell: id, Site: op.Site, Resource: op.Resource}
			}
		case api.AddNodes:
			_, err := s.Cells.Get(op.Cell)
			ids, ok := make([]uint32, len(op.Names)), err == nil
			for i := 0; ok && i < len(ids); i++ {
				ids[i], ok = s.Cells.LookupNode(op.Cell, op.Names[i])
			}
			if ok {
				reply = api.NodeIDs{Nodes: ids}
			}
		}
	})
	return reply
}
