package faults

import (
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// The checks are themselves checked, on histories whose verdict is plain.

func during(begin, end time.Duration) span { return span{begin: begin, end: end} }

func TestLedgerJudges(t *testing.T) {
	first, second, beside, open := during(1, 2), during(3, 4), during(1, 4), during(1, never)
	for _, c := range []struct {
		name   string
		grants []grant
		next   uint32
		want   string
	}{
		{"in order", []grant{{first, 0, 2}, {second, 2, 1}}, 3, ""},
		{"concurrent, in either order", []grant{{second, 0, 1}, {beside, 1, 1}}, 2, ""},
		{"an open write that acted", []grant{{open, 0, 2}, {second, 2, 1}}, 3, ""},
		{"an open write that did not", []grant{{open, 0, 2}, {second, 0, 1}}, 1, ""},
		{"ranges overlap", []grant{{first, 0, 2}, {second, 1, 1}}, 2, "given twice"},
		{"the counter is behind", []grant{{first, 0, 2}}, 1, "lost"},
		{"a later call got less", []grant{{first, 1, 1}, {second, 0, 1}}, 2, "backwards"},
		{"a hole", []grant{{first, 0, 1}, {second, 2, 1}}, 3, "acted twice"},
		{"more than open writes explain", []grant{{open, 0, 1}}, 2, "acted twice"},
	} {
		err := (&ledger{grants: c.grants}).check(0, c.next)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

type judged[Step any] struct {
	name  string
	legal bool
	steps []Step
}

func judge[State comparable, Step step[State]](t *testing.T, cases []judged[Step]) {
	for _, c := range cases {
		if verdict := linearize(c.steps); (verdict == porcupine.Ok) != c.legal {
			t.Errorf("%s: the verdict is %s", c.name, verdict)
		}
	}
}

func TestTagModelJudges(t *testing.T) {
	assigned, open := tagStep{during(1, 4), true, 7}, tagStep{during(1, never), true, 0}
	read := func(at time.Duration, tag uint32) tagStep { return tagStep{during(at, at), false, tag} }
	judge(t, []judged[tagStep]{
		{"absent, then there", true, []tagStep{assigned, read(2, 0), read(3, 7)}},
		{"an open write acts late", true, []tagStep{open, read(8, 0), read(9, 7)}},
		{"absent after the reply", false, []tagStep{assigned, read(5, 0)}},
		{"there, then absent", false, []tagStep{open, read(2, 7), read(3, 0)}},
		{"two tags", false, []tagStep{assigned, {during(2, 3), true, 8}}},
		{"never assigned", false, []tagStep{read(1, 7)}},
	})
}

func TestJobModelJudges(t *testing.T) {
	reserved, open := jobStep{span: during(1, 2), count: 3}, jobStep{span: during(1, never), count: 3}
	deleted := jobStep{span: during(3, 4), deletes: true}
	read := func(at time.Duration, next uint32) jobStep { return jobStep{span: during(at, at), vpid: next} }
	judge(t, []judged[jobStep]{
		{"reserved, then deleted", true, []jobStep{reserved, read(3, 3), deleted, {span: during(5, 6), notFound: true}}},
		{"an open write acts late", true, []jobStep{open, read(8, 0), read(9, 3)}},
		{"an old count", false, []jobStep{reserved, read(3, 0)}},
		{"an open write acts twice", false, []jobStep{open, read(3, 6)}},
		{"back from the dead", false, []jobStep{deleted, read(5, 0)}},
		{"gone with no delete", false, []jobStep{reserved, {span: during(5, 6), notFound: true}}},
	})
}
