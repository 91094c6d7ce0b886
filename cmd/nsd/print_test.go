package main

import (
	"bufio"
	"cmp"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestOnlyAPersonGetsAHeading(t *testing.T) {
	tags := func(yield func(api.Tag, error) bool) {
		_ = yield(api.Tag{Tag: 2000, Name: "a"}, nil) && yield(api.Tag{Tag: 2001, Name: "b"}, nil)
	}
	for want, out := range map[string]*printer{
		"2000\ta\n2001\tb\n":            {},
		"TAG\tNAME\n2000\ta\n2001\tb\n": {terminal: true},
		`{"tag":2000,"name":"a"}` + "\n" + `{"tag":2001,"name":"b"}` + "\n": {terminal: true, json: true},
	} {
		var got strings.Builder
		out.w = bufio.NewWriter(&got)
		if err := cmp.Or(tagRows.printAll(out, tags), out.flush()); err != nil || got.String() != want {
			t.Errorf("got %q, %v; want %q", &got, err, want)
		}
	}
}
