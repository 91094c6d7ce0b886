package main

import (
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestStatusSaysWhenAnUpgradeIsDue(t *testing.T) {
	for _, c := range []struct {
		format, maxFormat, peerMaxFormat int
		want                             string
	}{
		{1, 3, 0, "raised by itself"},
		{2, 3, 2, "Once every server is up and reads format 3, run `nsd cluster upgrade`"},
		{2, 3, 3, "An upgrade is due"},
		{3, 3, 3, ""},
	} {
		note := statusReport{
			Status:  api.Status{ID: "a", Format: c.format, MaxFormat: c.maxFormat},
			Servers: []api.ServerHealth{{MaxFormat: c.maxFormat}, {MaxFormat: c.peerMaxFormat}},
			Quorum:  true,
		}.upgradeNote()
		if !strings.Contains(note, c.want) || c.want == "" && note != "" {
			t.Errorf("%+v: the note is %q", c, note)
		}
	}
}
