package nsd_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd"
)

var writeFixtures = flag.Bool("write-fixtures", false, "rewrite testdata/format1, which only an unreleased format may need")

const (
	fixtureFolder   = "testdata/format1/data.tar.gz"
	fixtureBackup   = "testdata/format1/backup"
	fixtureContents = "testdata/format1/contents.txt"
)

// A step is a request, its idempotency key and its body.
type step struct{ call, key, body string }

// writes puts something into every table. It is run twice, with NAME replaced:
// once for the snapshot and once for the log after it.
var writes = []step{
	{"POST /v1/tags", "", `{"name":"checkpoint NAME"}`},
	{"POST /v1/tags", "key NAME", ``},
	{"POST /v1/types", "", `{"name":"größe NAME"}`},
	{"POST /v1/cells", "", `{"site":"lab","resource":"NAME"}`},
	{"POST /v1/cells/0/nodes", "", `{"names":["node NAME"]}`},
	{"POST /v1/jobs", "", `{"name":"NAME","cell":0}`},
	{"POST /v1/jobs", "", `{"parent":0}`},
	{"POST /v1/jobs/0/vpids", "", `{"count":16}`},
	{"POST /v1/names", "", ``},
	{"DELETE /v1/jobs/1", "", ``},
	{"PATCH /v1/limits", "", `{"max_type":1000}`},
}

// probes shows all that writes left: the tables, the keys and then the counters.
var probes = []step{
	{"GET /v1/dump", "", ``},
	{"GET /v1/jobs", "", ``},
	{"GET /v1/cells/0/nodes", "", ``},
	{"GET /v1/limits", "", ``},
	{"POST /v1/tags", "key in the snapshot", ``},
	{"POST /v1/tags", "key in the log", ``},
	{"POST /v1/tags", "", ``},
	{"POST /v1/types", "", `{"name":"next"}`},
	{"POST /v1/cells", "", `{"site":"lab","resource":"next"}`},
	{"POST /v1/cells/0/nodes", "", `{"names":["next"]}`},
	{"POST /v1/names", "", ``},
}

func run(t *testing.T, s *nsd.Server, steps []step, name string) string {
	var transcript strings.Builder
	for _, st := range steps {
		fill := strings.NewReplacer("NAME", name).Replace
		reply := request(t, s.HTTPAddr(), fill(st.call), fill(st.key), fill(st.body))
		fmt.Fprintf(&transcript, "> %s\n%s\n", strings.TrimSpace(st.call+" "+st.key), strings.TrimSpace(reply))
	}
	return transcript.String()
}

func TestFormat1IsStillRead(t *testing.T) {
	if *writeFixtures {
		makeFixtures(t)
	}
	want, err := os.ReadFile(fixtureContents)
	backup, backupErr := os.ReadFile(fixtureBackup)
	must(t, err, backupErr)
	folder, restored := config(t, "a"), config(t, "b")
	unpackFixture(t, folder.DataDir)
	must(t, nsd.Restore(bytes.NewReader(backup), restored.DataDir, nsd.Skip{}))
	for _, cfg := range []nsd.Config{folder, restored} {
		var dump strings.Builder
		if must(t, nsd.Dump(&dump, cfg.DataDir, "")); !strings.Contains(string(want), "/dump\n"+dump.String()+">") {
			t.Errorf("offline, %s holds:\n%s", cfg.ID, &dump)
		}
		if got := run(t, start(t, cfg)[0], probes, ""); got != string(want) {
			t.Errorf("%s holds:\n%s\nwant:\n%s", cfg.ID, got, want)
		}
	}
}

func makeFixtures(t *testing.T) {
	cfg := config(t, "a")
	cfg.HTTP, cfg.Raft, cfg.SnapshotBytes = "127.0.0.1:0", "127.0.0.1:0", 1
	s := start(t, cfg)[0]
	run(t, s, writes, "in the snapshot")
	for range 100 { // so that the log is trimmed
		request(t, s.HTTPAddr(), "POST /v1/cluster/verify", "", "")
	}
	must(t, s.Close())
	cfg.SnapshotBytes = 0
	s = start(t, cfg)[0]
	run(t, s, writes, "in the log")
	var backup, folder bytes.Buffer
	must(t, connect(t, s).Backup(t.Context(), &backup), s.Close())

	zipper := gzip.NewWriter(&folder)
	archive := tar.NewWriter(zipper)
	must(t, archive.AddFS(os.DirFS(cfg.DataDir)), archive.Close(), zipper.Close())
	must(t, os.WriteFile(fixtureFolder, folder.Bytes(), 0o644), os.WriteFile(fixtureBackup, backup.Bytes(), 0o644),
		os.WriteFile(fixtureContents, []byte(run(t, start(t, cfg)[0], probes, "")), 0o644))
}

func unpackFixture(t *testing.T, dir string) {
	packed, err := os.ReadFile(fixtureFolder)
	must(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	for archive := tar.NewReader(unzipped); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if must(t, err); entry.Typeflag == tar.TypeReg {
			path := filepath.Join(dir, entry.Name)
			data, err := io.ReadAll(archive)
			must(t, err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
		}
	}
}
