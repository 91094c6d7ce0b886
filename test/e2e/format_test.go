package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/client"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the fixtures of the newest format; see testdata/README.md")

// A fixture is the data folder and the backup that are kept of a format, with
// what servers answer from them.
type fixture struct {
	format int
	token  string // the admin's
	halves [2]half
}

// A half is the part of a fixture that is in its snapshot, or in the log after it.
type half struct {
	name     string
	team     string
	job, own int // the last job of writes, and the first of ownWrites
}

var (
	format1 = fixture{1, "", [2]half{{name: "in the snapshot", job: 3}, {name: "in the log", job: 7}}}
	format2 = fixture{2, "the-token-of-the-admin", [2]half{{"in the snapshot", "first", 3, 4}, {"in the log", "second", 9, 10}}}
)

func (f fixture) path(name string) string {
	return fmt.Sprintf("../../testdata/format%d/%s", f.format, name)
}

func (f fixture) config(t *testing.T, id string) nsd.Config {
	cfg := config(t, id)
	cfg.Token = f.token
	return cfg
}

func (h half) token() string { return "the-token-of-" + h.team }

// run returns the calls with their replies.
func (h half) run(t *testing.T, s *nsd.Server, token string, steps []step) string {
	fill := strings.NewReplacer("NAME", h.name, "TEAM", h.team, "HASH", fmt.Sprintf("%x", sha256.Sum256([]byte(h.token()))),
		"JOB", strconv.Itoa(h.job), "OWN", strconv.Itoa(h.own), "NEXT", strconv.Itoa(h.own+1)).Replace
	var transcript strings.Builder
	for _, st := range steps {
		reply := requestAs(t, token, s.HTTPAddr(), fill(st.call), fill(st.key), fill(st.body))
		fmt.Fprintf(&transcript, "> %s\n%s\n", strings.TrimSpace(fill(st.call+" "+st.key)), strings.TrimSpace(reply))
	}
	return transcript.String()
}

var (
	timestamp  = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	farVersion = regexp.MustCompile(`"version":\d{13}`)
	label      = regexp.MustCompile(`,"label":"[^"]*"`)
)

// probe starts a server, and returns its answers. Times that it has just made read NOW,
// and versions of keys lack the jump that a restore gives them.
func (f fixture) probe(t *testing.T, cfg nsd.Config) string {
	began := time.Now().Truncate(time.Millisecond)
	s := start(t, cfg)[0]
	for _, h := range f.halves { // in case it was restored
		if h.team != "" {
			requestAs(t, f.token, s.HTTPAddr(), "POST /v1/tokens/"+h.team+"/resume", "", "")
		}
	}
	transcript := half{}.run(t, s, f.token, probes)
	for _, h := range f.halves {
		transcript += h.run(t, s, f.token, jobProbes)
		if f.format > 1 {
			transcript += h.run(t, s, f.token, teamProbes) + h.run(t, s, h.token(), ownProbes)
		}
	}
	transcript = farVersion.ReplaceAllStringFunc(transcript, func(text string) string {
		version, _ := strconv.ParseUint(strings.TrimPrefix(text, `"version":`), 10, 64)
		return fmt.Sprint(`"version":`, version-1<<40)
	})
	return timestamp.ReplaceAllStringFunc(transcript, func(text string) string {
		if at, err := time.Parse(time.RFC3339, text); err == nil && !at.Before(began) {
			return "NOW"
		}
		return text
	})
}

func TestEveryFormatIsStillRead(t *testing.T) {
	fixtures := []fixture{format1, format2}
	if *writeFixtures {
		fixtures[len(fixtures)-1].make(t)
	}
	for _, f := range fixtures {
		t.Run(strconv.Itoa(f.format), func(t *testing.T) {
			folder := f.config(t, "a")
			f.unpack(t, folder.DataDir)
			// The two differ, as a restore fences all members.
			for contents, cfg := range map[string]nsd.Config{"contents.txt": folder, "restored.txt": f.restore(t)} {
				want, err := os.ReadFile(f.path(contents))
				must(t, err)
				var dump strings.Builder
				if must(t, nsd.Dump(&dump, cfg.DataDir, "")); !strings.Contains(string(want), "/dump\n"+dump.String()+">") {
					t.Errorf("offline, %s holds:\n%s", cfg.ID, &dump)
				}
				got := f.probe(t, cfg)
				if f.format == 1 { // it is raised, which gives named jobs a label
					got = label.ReplaceAllString(got, "")
				}
				if got != string(want) {
					t.Errorf("%s holds:\n%s\nwant:\n%s", cfg.ID, got, want)
				}
			}
		})
	}
}

func (f fixture) make(t *testing.T) {
	fill := func(s *nsd.Server, h half) {
		t.Log(h.run(t, s, f.token, writes), h.run(t, s, f.token, teamWrites), h.run(t, s, h.token(), ownWrites))
	}
	cfg := f.config(t, "a")
	cfg.HTTP, cfg.Raft, cfg.SnapshotBytes = "127.0.0.1:0", "127.0.0.1:0", 1
	s := start(t, cfg)[0]
	fill(s, f.halves[0])
	for range 100 { // so that the log is trimmed
		requestAs(t, f.token, s.HTTPAddr(), "POST /v1/cluster/verify", "", "")
	}
	must(t, s.Close())
	cfg.SnapshotBytes = 0
	s = start(t, cfg)[0]
	fill(s, f.halves[1])
	var backup, folder bytes.Buffer
	must(t, connect(t, s, func(c *client.Config) { c.Token = f.token }).Backup(t.Context(), &backup), s.Close())

	zipper := gzip.NewWriter(&folder)
	archive := tar.NewWriter(zipper)
	must(t, archive.AddFS(os.DirFS(cfg.DataDir)), archive.Close(), zipper.Close())
	f.create(t, "data.tar.gz", folder.String())
	f.create(t, "backup", backup.String())
	f.create(t, "contents.txt", f.probe(t, cfg))
	f.create(t, "restored.txt", f.probe(t, f.restore(t)))
}

// create never replaces a file, since a release may have written it.
func (f fixture) create(t *testing.T, name, data string) {
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	_, err = file.WriteString(data)
	must(t, err, file.Close())
}

func (f fixture) restore(t *testing.T) nsd.Config {
	backup, err := os.ReadFile(f.path("backup"))
	must(t, err)
	cfg := f.config(t, "b")
	must(t, nsd.Restore(bytes.NewReader(backup), cfg.DataDir, nsd.Skip{}))
	return cfg
}

func (f fixture) unpack(t *testing.T, dir string) {
	packed, err := os.ReadFile(f.path("data.tar.gz"))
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
