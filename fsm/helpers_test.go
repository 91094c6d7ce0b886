package fsm

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

// A node is a machine with a log of term 1, which fails the test on any error.
type node struct {
	*Machine
	*state.Store
	t rapid.TB
}

func newNode(t rapid.TB) node {
	m := New()
	return node{m, state.Of(m), t}
}

// live returns the default namespace itself, and not a view of it.
func (n node) live() *state.Namespace { return n.whole().Default() }

// tx starts a change of the default namespace, outside any entry.
func (n node) tx() *tx {
	return &tx{all: n.whole(), feed: &state.Of(n.Machine).Feed, Namespace: n.live()}
}

func (n node) whole() *state.State {
	return state.Get(n.Store, func(s *state.State) *state.State { return s })
}

var dumpKinds = []string{"", "cells", "jobs", "tags", "types", "members", "meta", "tasks", "locks"}

func entryOf(h Header, commands ...Command) []byte {
	var encoded [][]byte
	for _, c := range commands {
		encoded = append(encoded, c.Encode())
	}
	return h.Entry(encoded)
}

func (n node) apply(entry []byte) []Outcome {
	n.t.Helper()
	_, outcomes, err := n.Apply(n.Index()+1, 1, entry)
	must(n.t, err)
	return outcomes
}

func (n node) run(c Command) Outcome { return n.apply(entryOf(Header{Term: 1}, c))[0] }
func (n node) do(op api.Op) Result   { return n.run(keyed("", op)).Results[0] }
func (n node) tick(ms int64)         { n.apply(entryOf(Header{Term: 1, ElapsedMs: ms})) }

func (n node) snapshot() []byte {
	var buf bytes.Buffer
	must(n.t, n.View().Save(&buf))
	return buf.Bytes()
}

// busyNode has a row in every table.
func busyNode(t testing.TB) node {
	n := newNode(t)
	for _, r := range n.run(keyed("busy",
		api.CreateCell{Site: "lab", Resource: "rack1"},
		api.AddNodes{Names: []string{"n0", "n1"}},
		api.CreateJob{Name: new("train")},
		api.CreateJob{Parent: new(uint32(0))},
		api.ReserveVpids{Count: 16},
		tagOf("checkpoint"),
		api.AssignTag{},
		api.DefineType{Name: "particle"},
	)).Results {
		equal(t, r.Err, nil)
	}
	return n
}

func keyed(key string, ops ...api.Op) Command { return Command{Key: key, Ops: ops} }
func tagOf(name string) api.Op                { return api.AssignTag{Name: &name} }

func codeOf(err *api.Error) api.Code {
	if err == nil {
		return ""
	}
	return err.Code
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t rapid.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		g, _ := json.Marshal(got) // unlike %v, it follows pointers
		w, _ := json.Marshal(want)
		t.Fatalf("\n got %s %+v\nwant %s %+v", g, got, w, want)
	}
}
