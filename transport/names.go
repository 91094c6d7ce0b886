package transport

import (
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

type cellRef struct {
	Cell uint32 `json:"cell" in:"path"`
}

type nodeRef struct {
	Cell uint32 `json:"cell" in:"path"`
	Node uint32 `json:"node" in:"path"`
}

type jobRef struct {
	Job uint32 `json:"job" in:"path"`
}

func (p jobRef) job() uint32 { return p.Job }

func getTag(s *state.Namespace, name string) (api.Tag, error) {
	id, ok := s.Tags.Lookup(name)
	if !ok {
		return api.Tag{}, api.NotFound.Errorf("no tag is named %q; assign it, or wait for it", name)
	}
	return api.Tag{Tag: id, Name: name}, nil
}

func getType(s *state.Namespace, name string) (api.Type, error) {
	id, ok := s.Types.Lookup(name)
	if !ok {
		return api.Type{}, api.NotFound.Errorf("no type is named %q; define it, or wait for it", name)
	}
	return api.Type{Type: id, Name: name}, nil
}

func getCell(s *state.Namespace, p cellRef) (api.Cell, error)  { return s.Cells.Get(p.Cell) }
func getNode(s *state.Namespace, p nodeRef) (api.Node, error)  { return s.Cells.Node(p.Cell, p.Node) }
func getLimits(s *state.Namespace, _ none) (api.Limits, error) { return s.Limits(), nil }

type tagFilter struct {
	Tag *uint32 `json:"tag" in:"query"`
}

func listTags(s *state.Namespace, f tagFilter, from uint32) (iter.Seq[api.Tag], error) {
	return listOrFind(s.Tags.List, from, f.Tag, func(t api.Tag) uint32 { return t.Tag }), nil
}

type typeFilter struct {
	Type *uint32 `json:"type" in:"query"`
}

func listTypes(s *state.Namespace, f typeFilter, from uint32) (iter.Seq[api.Type], error) {
	return listOrFind(s.Types.List, from, f.Type, func(t api.Type) uint32 { return t.Type }), nil
}

// listOrFind yields the items that start at from or, if id is given, only the one that has it.
func listOrFind[T any](list func(from uint32) iter.Seq[T], from uint32, id *uint32, idOf func(T) uint32) iter.Seq[T] {
	if id == nil {
		return list(from)
	}
	return func(yield func(T) bool) {
		for item := range list(max(from, *id)) {
			if idOf(item) != *id || !yield(item) {
				return
			}
		}
	}
}

func listCells(s *state.Namespace, _ none, from uint32) (iter.Seq[api.Cell], error) {
	return s.Cells.List(from), nil
}

func listNodes(s *state.Namespace, p cellRef, from uint32) (iter.Seq[api.Node], error) {
	return s.Cells.Nodes(p.Cell, from)
}

func listPeers(s *state.Namespace, p jobRef, from uint32) (iter.Seq[api.Peer], error) {
	return s.Jobs.Peers(p.Job, from)
}
