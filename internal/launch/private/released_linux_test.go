package private

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/client"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the state folder of the newest format; see testdata/README.md")

const releasedFolder = "../../../testdata/format3/state.tar.gz"

// The released folder has a tag, a lock, a half-done sweep and a failed job in each of these, named after it.
var folderParts = []string{"in-snapshot", "in-pack", "in-records"}

func TestAReleasedStateFolderGoesOn(t *testing.T) {
	if *writeFixtures {
		t.Run("write", writeFolder)
	}
	t.Run("read", func(t *testing.T) {
		f := newFixture(t)
		f.must(os.Mkdir(f.dir, 0o700))
		f.must(exec.Command("tar", "-xzf", releasedFolder, "--no-same-owner", "-C", f.dir).Run())
		f.nsd("tag list").prints("2000\tin-snapshot\n2001\tin-pack\n2002\tin-records\n")
		for _, part := range folderParts {
			f.nsd("job show train-"+part).shows("failed", "exit status 3", "echo no data")
			f.nsd("work --until-empty --job "+part+" -- echo other {}").fails(1, "made by another command")
			f.nsd("work --until-empty --slots 2 --job " + part + " -- echo ran {}").exits(0)
			f.nsd("results --job " + part).prints("ran first\nran second\n")
		}
		f.nsd("run --job next --nodes 1 -- sh -c", `"$NSD" locks`).shows(folderParts...)
		f.nsd("tag assign next").prints("2003\n")
	})
}

func (p *process) shows(texts ...string) {
	p.Helper()
	for _, text := range texts {
		if got := p.exits(0); !strings.Contains(got, text) {
			p.Errorf("%q printed %q, want %q in it", p.cmd.Args, got, text)
		}
	}
}

func writeFolder(t *testing.T) {
	work := t.TempDir()
	f := &fixture{t, work, filepath.Join(work, "state")}
	padUntil := func(pattern string, bytes int) {
		for i := 0; ; i++ {
			if found, _ := filepath.Glob(filepath.Join(f.dir, "segments", pattern)); found != nil {
				return
			}
			f.nsd("meta put padding", fmt.Sprint(i, strings.Repeat(".", bytes))).exits(0)
		}
	}
	f.fill(folderParts[0])
	padUntil("*.snapshot", 50_000)
	f.fill(folderParts[1])
	padUntil("*.pack", 0)
	f.fill(folderParts[2])

	file, err := os.OpenFile(releasedFolder, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) // a release may have written it
	f.must(err)
	tar := exec.Command("tar", "-cz", "--numeric-owner", "-C", f.dir, ".")
	tar.Stdout = file
	f.must(tar.Run())
	f.must(file.Close())
}

func (f *fixture) fill(part string) {
	f.nsd("tag assign " + part).exits(0)
	f.nsd("submit --job " + part + " first").exits(0)
	f.nsd("work --until-empty --job " + part + " -- echo ran {}").exits(0)
	f.nsd("submit --cpus 2 --job " + part + " second").exits(0)
	f.nsd("run --nodes 1 --max-restarts 0 --job train-"+part+" -- sh -c", "echo no data >&2; exit 3").exits(1)

	conn, err := f.target().Command()
	f.must(err)
	_, err = conn.Client.Lock(f.Context(), part, client.LockConfig{TTL: 24 * time.Hour})
	f.must(err)
	f.must(conn.Close())
}
