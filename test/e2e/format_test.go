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
	"slices"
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
	parts  []part
}

// A part is what a fixture has in its snapshot, in the log after that, or only in the journal.
type part struct {
	name     string
	team     string
	job, own int   // the last job of writes, and the first of ownWrites
	lease    int64 // the first of lockWrites
}

// restoreJump is how far a restore moves versions, leases and fencing tokens.
const restoreJump = 1 << 40

var (
	format1 = fixture{1, "", []part{{name: "in the snapshot", job: 3}, {name: "in the log", job: 7}}}
	format2 = fixture{2, "the-token-of-the-admin", []part{{"in the snapshot", "first", 3, 4, 0}, {"in the log", "second", 9, 10, 0}}}
	format3 = fixture{3, "the-token-of-the-admin", []part{
		{"in the snapshot", "first", 3, 4, restoreJump + 1},
		{"in the log", "second", 12, 13, restoreJump + 7},
		{"in the journal", "third", 21, 22, restoreJump + 13},
	}}
)

func (f fixture) path(name string) string {
	return fmt.Sprintf("../../testdata/format%d/%s", f.format, name)
}

func (f fixture) config(t *testing.T, id string) nsd.Config {
	cfg := config(t, id)
	cfg.Token = f.token
	return cfg
}

func (p part) token() string { return "the-token-of-" + p.team }

// words returns what stands for the capitals in a step.
func (p part) words() *strings.Replacer {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(p.token())))
	words := []string{"NAME", p.name, "TEAM", p.team, "HASH", hash, "DIGITS", hash[:4], "JOB", strconv.Itoa(p.job)}
	for i, job := range []string{"OWN", "NEXT", "SIZED", "RETRIED", "EMPTY"} {
		words = append(words, job, strconv.Itoa(p.own+i))
	}
	for i := range int64(6) {
		words = append(words, fmt.Sprint("L", i+1), fmt.Sprint(p.lease+i))
	}
	return strings.NewReplacer(words...)
}

// run returns the calls with their replies.
func (p part) run(t *testing.T, s *nsd.Server, token string, steps ...[]step) string {
	fill := p.words().Replace
	var transcript strings.Builder
	for _, st := range slices.Concat(steps...) {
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
// and below format 3 versions of keys lack the jump that a restore now gives them.
func (f fixture) probe(t *testing.T, cfg nsd.Config) string {
	began := time.Now().Truncate(time.Millisecond)
	s := start(t, cfg)[0]
	for _, p := range f.parts { // in case it was restored
		if p.team != "" {
			requestAs(t, f.token, s.HTTPAddr(), "POST /v1/tokens/"+p.team+"/resume", "", "")
		}
	}
	transcript := part{}.run(t, s, f.token, probes)
	for _, p := range f.parts {
		transcript += p.run(t, s, f.token, jobProbes)
		if f.format > 1 {
			transcript += p.run(t, s, f.token, teamProbes) + p.run(t, s, p.token(), ownProbes)
		}
		if f.format > 2 {
			transcript += p.run(t, s, p.token(), lockProbes, sweepProbes)
		}
	}
	if f.format < 3 {
		transcript = farVersion.ReplaceAllStringFunc(transcript, func(text string) string {
			version, _ := strconv.ParseUint(strings.TrimPrefix(text, `"version":`), 10, 64)
			return fmt.Sprint(`"version":`, version-restoreJump)
		})
	}
	return timestamp.ReplaceAllStringFunc(transcript, func(text string) string {
		if at, err := time.Parse(time.RFC3339, text); err == nil && !at.Before(began) {
			return "NOW"
		}
		return text
	})
}

func TestEveryFormatIsStillRead(t *testing.T) {
	fixtures := []fixture{format1, format2, format3}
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

// A fixture that had its parts elsewhere would pin less than it says.
func TestEachPartOfAFixtureIsInItsFile(t *testing.T) {
	dir := t.TempDir()
	format3.unpack(t, dir)
	snapshot, err := filepath.Rel(dir, snapshotOf(t, dir))
	must(t, err)
	for i, name := range []string{snapshot + "/state.bin", "raft.db", "journal"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		for j := i; j < len(format3.parts); j++ {
			if p := format3.parts[j]; bytes.Contains(data, []byte(p.name)) != (j == i) {
				t.Errorf("%s is wrong about the part %q", name, p.name)
			}
		}
	}
}

// seed prepares a data folder by a restore, since nothing else suspends a token.
func (f fixture) seed(t *testing.T, dataDir string) {
	s := start(t, f.config(t, "lost"))[0]
	for _, p := range f.parts {
		t.Log(p.run(t, s, f.token, tokenWrites))
	}
	must(t, nsd.Restore(f.backUp(t, s), dataDir, nsd.Skip{}))
}

// backUp also stops the server.
func (f fixture) backUp(t *testing.T, s *nsd.Server) *bytes.Buffer {
	var backup bytes.Buffer
	must(t, connect(t, s, func(c *client.Config) { c.Token = f.token }).Backup(t.Context(), &backup), s.Close())
	return &backup
}

func (f fixture) make(t *testing.T) {
	cfg := f.config(t, "a")
	f.seed(t, cfg.DataDir)
	fill := func(p part) *nsd.Server {
		s := start(t, cfg)[0] // which moves the journal's entries into the log
		t.Log(p.run(t, s, f.token, writes, teamWrites, resumeWrites), p.run(t, s, p.token(), ownWrites, lockWrites, sweepWrites))
		return s
	}
	cfg.HTTP, cfg.Raft, cfg.SnapshotBytes = "127.0.0.1:0", "127.0.0.1:0", 1
	s := fill(f.parts[0])
	for range 100 { // so that the log is trimmed
		requestAs(t, f.token, s.HTTPAddr(), "POST /v1/cluster/verify", "", "")
	}
	must(t, s.Close())
	cfg.SnapshotBytes = 0
	must(t, fill(f.parts[1]).Close())
	backup := f.backUp(t, fill(f.parts[2]))

	var folder bytes.Buffer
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
