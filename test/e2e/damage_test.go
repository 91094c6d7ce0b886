package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

type damage func(path string) error

func edit(change func([]byte) []byte) damage {
	return func(path string) error {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, change(data), 0o600)
	}
}

func replace(old, with string) damage {
	return edit(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) })
}

func cutTo(size int) damage { return edit(func(data []byte) []byte { return data[:size] }) }

func zero(from, to int) damage {
	return edit(func(data []byte) []byte { clear(data[from:min(to, len(data))]); return data })
}

func TestDamageStopsANodeWithOneLineOfAdvice(t *testing.T) {
	t.Parallel()
	const page, all, restore = 4096, 1 << 30, "restore a backup"
	for name, tc := range map[string]struct {
		file   string
		damage damage
		advice string
	}{
		"no database":           {"raft.db", os.Remove, restore},
		"an empty database":     {"raft.db", cutTo(0), restore},
		"cut within a page":     {"raft.db", cutTo(100), restore},
		"cut after three pages": {"raft.db", cutTo(3 * page), restore},
		"all zeros":             {"raft.db", zero(0, all), restore},
		"zeros for its tree":    {"raft.db", zero(2*page, all), restore},
		"zeros for a meta page": {"raft.db", zero(page, 2*page), restore},
		"a bit in an entry":     {"raft.db", replace("in the log", "in the lof"), restore},
		"a bit in the identity": {"raft.db", replace("instance", "instancd"), restore},
		"a bit in a key":        {"raft.db", replace("CurrentTerm", "CurrentTerl"), restore},
		"no snapshot":           {"snapshots/*", os.RemoveAll, restore},
		"no state":              {"snapshots/*/state.bin", os.Remove, restore},
		"a state cut off":       {"snapshots/*/state.bin", cutTo(50), restore},
		"a bit in the state":    {"snapshots/*/state.bin", replace("checkpoint", "checkpoinu"), restore},
		"a description cut off": {"snapshots/*/meta.json", cutTo(50), restore},
		"another index":         {"snapshots/*/meta.json", replace(`"Index":`, `"Index":1`), restore},
		"a garbled format":      {"format", zero(0, all), restore},
		"a newer format":        {"format", replace("format 1", "format 99"), "run that release"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := config(t, "a")
			format1.unpack(t, cfg.DataDir)
			paths, err := filepath.Glob(filepath.Join(cfg.DataDir, tc.file))
			must(t, err, tc.damage(paths[0]))
			for range 2 { // a second try must not take the remains for a new folder
				s, err := nsd.Start(cfg)
				if err == nil {
					s.Close()
				}
				wantLine(t, err, cfg.DataDir, tc.advice)
			}
		})
	}
}

func TestADamagedNodeExitsAndReturnsFromAnEmptyFolder(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	assigns(t, c.Client(), "before", 0)
	n := c.Nodes[0]
	n.Kill()
	must(t, zero(8192, 1<<30)(filepath.Join(n.Dir, "raft.db")))
	earlier := n.Log()
	n.Start()
	code, said := n.Wait(), strings.TrimPrefix(n.Log(), earlier)
	if line, _, _ := strings.Cut(said, "\n--- "); code != 1 || strings.Contains(line, "\n") || !strings.Contains(line, "move the folder away") {
		t.Errorf("it exited with %d, and said: %s", code, said)
	}
	n.Wipe()
	n.Start()
	n.WaitReady()
	assigns(t, c.Client(), "after", 1)
	c.WaitEqual()
}
