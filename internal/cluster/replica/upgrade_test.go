package replica

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/record"
)

func older(cfg *Config) { cfg.maxFormat = 2 }

func (n *node) wantFormat(want int) {
	n.c.t.Helper()
	if err := n.Sync(n.c.t.Context()); err != nil || n.Status().Format != want {
		n.c.t.Fatalf("%s is at format %d, not %d: %v", n.config.Name, n.Status().Format, want, err)
	}
	n.c.until("the folder's format", func() bool {
		text, _ := os.ReadFile(filepath.Join(n.config.DataDir, "format"))
		return strings.HasSuffix(string(text), fmt.Sprintf("format %d\n", want))
	})
}

func TestANewClusterIsAtTheNewestFormat(t *testing.T) {
	for _, n := range found(t, 3).nodes {
		n.wantFormat(record.Format)
	}
}

func TestTheFormatRisesOnlyOnceEveryServerReadsIt(t *testing.T) {
	c := layOut(t, 3)
	a, last := c.nodes[0], c.nodes[2]
	older(&last.config)
	start(c.nodes...)
	ready(c.nodes...)
	refused := func(why string) {
		t.Helper()
		_, err := a.Upgrade(t.Context())
		if wantCode(t, "the upgrade", err, api.Conflict); !strings.Contains(err.Error(), why) {
			t.Fatalf("got %v, want %q", err, why)
		}
		a.wantFormat(2)
	}
	refused(`"c" runs an older release`)
	last.crash()
	refused(`"c" does not answer`)

	last.config.maxFormat = record.Format
	start(last)
	ready(c.nodes...)
	for _, n := range c.nodes {
		if format, err := n.Upgrade(t.Context()); err != nil || format != record.Format {
			t.Fatalf("got %d, %v", format, err)
		}
		n.wantFormat(record.Format)
	}

	late := c.joiner("d", a)
	older(&late.config)
	start(late)
	late.stopsWith("the cluster is at format 3", "a newer one")
}
