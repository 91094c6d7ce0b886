package api_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestCheckName(t *testing.T) {
	for _, name := range []string{"a", " ", "...", "a/b", "//", "%2F", "(null)", "名前", "\ufffd", strings.Repeat("é", 512)} {
		if err := api.CheckName("site", name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for cause, names := range map[string][]string{
		"empty":      {""},
		"1025 bytes": {strings.Repeat("é", 512) + "a"},
		"UTF-8":      {"\xff", "\xed\xa0\x80", "\xc0\xaf"},
		"control":    {"a\n", "a\r", "\t", "\x00", "\x7f", "\u0085"},
		"URL path":   {".", "..", "/"},
	} {
		for _, name := range names {
			err := api.CheckName("site", name)
			if !errors.Is(err, api.BadRequest) || !strings.Contains(err.Error(), "site") || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: got %v, want the field and %q", name, err, cause)
			}
		}
	}
}

func TestValidateNamesTheField(t *testing.T) {
	over := new(api.HighestID + 1)
	for _, c := range []struct {
		field string
		op    api.Op
	}{
		{"name", api.AssignTag{Name: new("")}},
		{"name", api.DefineType{}},
		{"name", api.CreateJob{Name: new("")}},
		{"site", api.CreateCell{Resource: "a"}},
		{"resource", api.CreateCell{Site: "a"}},
		{"names", api.AddNodes{}},
		{"names[1]", api.AddNodes{Names: []string{"a", "."}}},
		{"count", api.ReserveVpids{}},
		{"max_tag", api.SetLimits{MaxTag: new(uint32(1999))}},
		{"max_tag", api.SetLimits{MaxTag: new(uint32(math.MaxUint32))}},
		{"max_type", api.SetLimits{MaxType: over}},
		{"max_cell", api.SetLimits{MaxCell: over}},
		{"max_node", api.SetLimits{MaxNode: over}},
		{"max_job", api.SetLimits{MaxJob: over}},
		{"max_vpid", api.SetLimits{MaxVpid: over}},
	} {
		if err := c.op.Validate(); err == nil || !strings.HasPrefix(err.Error(), "bad_request: "+c.field+" ") {
			t.Errorf("%s with a bad %s: got %v", c.op.OpName(), c.field, err)
		}
	}
}
