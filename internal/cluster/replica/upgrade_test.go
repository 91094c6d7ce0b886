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

func TestFormat1IsLeftOnceEveryServerRunsThisRelease(t *testing.T) {
	c := layOut(t, 4)
	a, b, old, gone := c.nodes[0], c.nodes[1], c.nodes[2], c.nodes[3]
	old.config.maxFormat, gone.config.maxFormat = 1, 1
	start(c.nodes...)
	ready(c.nodes...)
	waitsFor := func(names string) {
		t.Helper()
		_, err := a.do(api.AssignTag{})
		for _, err := range []error{err, b.Sync(t.Context())} {
			if wantCode(t, "a request", err, api.Unavailable); !strings.Contains(err.Error(), "waits for "+names+":") {
				t.Fatalf("got %v, want it to wait for %s", err, names)
			}
		}
	}
	if _, err := a.Transfer(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	waitsFor(`"c", "d"`)
	if _, err := old.do(api.AssignTag{}); err != nil {
		t.Fatalf("an older server is stopped by a new leader: %v", err)
	}

	old.crash()
	old.config.maxFormat = record.Format
	start(old)
	ready(c.nodes...)
	gone.crash()
	waitsFor(`"d"`)
	if err := b.Remove(t.Context(), "d"); err != nil {
		t.Fatal(err)
	}
	c.until("the format to rise with no request", func() bool { return old.Status().Format == record.Format })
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
