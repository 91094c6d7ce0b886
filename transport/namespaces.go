package transport

import (
	"cmp"
	"encoding/hex"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

func (c *call) namespaceName() string { return cmp.Or(c.namespace, api.DefaultNamespace) }

func whoAmI(c *call, _ none) (api.Identity, error) {
	return api.Identity{Name: c.token.name, Access: c.token.access, Namespace: c.namespaceName()}, nil
}

type namespaceRef struct {
	Name string `json:"name" in:"path"`
}

func getNamespace(c *call, req reading[namespaceRef]) (reply api.Namespace, missing error) {
	name := req.Params.Name
	if err := cmp.Or(api.CheckNamespace(name), c.token.checkReaches(name)); err != nil {
		return reply, err
	}
	if err := c.catchUp(req.Stale); err != nil {
		return reply, err
	}
	c.store.Read(func(s *state.State) {
		var n *state.Namespace
		if n, missing = s.Namespace(name); missing == nil {
			reply = n.Describe()
		}
	})
	return reply, missing
}

// listNamespaces lists those that the token may read.
func listNamespaces(c *call, _ none, from string, limit int) (items []api.Namespace, _ error) {
	c.store.Read(func(s *state.State) {
		if c.token.everywhere {
			for _, n := range take(s.Namespaces(from), limit) {
				items = append(items, n.Describe())
			}
		} else if own, err := s.Namespace(c.namespace); err == nil && own.Name >= from {
			items = append(items, own.Describe())
		}
	})
	return items, nil
}

func listTokens(c *call, _ none, from string, limit int) (items []api.Token, _ error) {
	c.store.Read(func(s *state.State) { items = take(s.Tokens.List(from), limit) })
	return items, nil
}

func putToken(c *call, op api.PutToken) (any, error) {
	if err := op.Validate(); err != nil {
		return nil, err
	}
	if c.guard.open {
		return nil, api.Conflict.Errorf("this server lets anyone do everything, so a token would protect nothing; start the servers with --token-file first")
	}
	hash, _ := hex.DecodeString(op.SHA256) // it was validated
	if _, taken := c.guard.inFiles(digest(hash)); taken {
		return nil, api.Conflict.Errorf("a token file of this server has that secret; make a new one")
	}
	return c.apply(op)
}
