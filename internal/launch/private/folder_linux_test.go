package private

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestASweepWithNoServer(t *testing.T) {
	f := newFixture(t)
	f.nsd("submit --job sweep a b").exits(0)
	waiter := f.nsd("job wait sweep")
	before := f.files()
	f.nsd("results --job sweep").exits(1)
	if status := f.nsd("status").exits(0); !strings.Contains(status, "no server is running") {
		t.Errorf("the status is:\n%s", status)
	}
	if !maps.Equal(f.files(), before) {
		t.Error("a command that reads has changed the folder")
	}
	work := testcluster.Command(t, "work", "--job", "sweep", "--until-empty", "--", "sh", "-c",
		`cd /; echo $0 "$NSD_STATE_DIR" ${NSD_ADDR-none} ${NSD_TOKEN_FILE-none} $("$NSD" tag assign $0)`, "{}")
	f.start(work, "NSD_STATE_DIR=my state", "NSD_ADDR=127.0.0.1:1", "NSD_TOKEN_FILE=/missing").exits(0)
	waiter.exits(0)
	f.nsd("results --job sweep").prints(fmt.Sprintf("a %[1]s none none 2000\nb %[1]s none none 2001\n", f.dir))
	if !f.isMissing(filepath.Join(f.dir, "config.json")) || !f.isMissing(filepath.Join(f.dir, "token")) {
		t.Error("a server that has ended has left its configuration")
	}
}

func TestManyStartAtOnce(t *testing.T) {
	f := newFixture(t)
	var all []*process
	for i := range 50 {
		all = append(all, f.nsd("tag assign", fmt.Sprint("t", i)))
	}
	var want []string
	for i, p := range all {
		want = append(want, fmt.Sprintf("%s\tt%d\n", strings.TrimSpace(p.exits(0)), i))
	}
	f.hasTags(want, len(all))
}

// hasTags wants rows of nsd tag list, and so many in all. Two names cannot have one tag there.
func (f *fixture) hasTags(rows []string, count int) {
	f.Helper()
	list := f.nsd("tag list").exits(0)
	for _, row := range rows {
		if !strings.Contains(list, row) {
			f.Errorf("%q was acknowledged, and the folder has:\n%s", row, list)
		}
	}
	if got := strings.Count(list, "\n"); got < count {
		f.Errorf("the folder has %d tags, want %d", got, count)
	}
}

func TestALauncherTakesOver(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(sig.String(), func(t *testing.T) {
			f := newFixture(t)
			f.nsd("submit --job sweep --ttl 8s a b").exits(0)
			first, second := f.worker("a"), f.worker("b")
			cl, err := client.New(client.Config{StateDir: f.dir, Patience: testcluster.Patience})
			f.must(err)
			defer cl.Close()
			_, err = cl.AssignTag(t.Context(), "before")
			f.must(err)

			if first.signal(sig); sig == syscall.SIGSTOP {
				defer first.signal(syscall.SIGKILL)
			} else {
				first.wait()
			}
			testcluster.Eventually(t, "the next server", func() error {
				_, err := cl.AssignTag(t.Context(), "after")
				return err
			})
			f.touch("go")
			second.exits(0)
			f.nsd("tag get after").prints("2001\n")
			if runs, _ := os.ReadFile(filepath.Join(f.work, "started-b")); len(runs) != 1 {
				t.Errorf("the task of the worker that stayed ran %d times:\n%s", len(runs), &second.stderr)
			}
			f.nsd("results --job sweep").exits(0)
		})
	}
}

func TestABusyLauncherTakesOverWhateverItsTTL(t *testing.T) {
	f := newFixture(t)
	f.nsd("submit --job sweep --ttl 1h a b").exits(0)
	first, _ := f.worker("a"), f.worker("b")
	cl, err := client.New(client.Config{StateDir: f.dir, Patience: testcluster.Patience})
	f.must(err)
	defer cl.Close()
	first.signal(syscall.SIGSTOP)
	_, err = cl.AssignTag(t.Context(), "after")
	f.must(err)
}

func TestADeadServerIsWaitedOut(t *testing.T) {
	f := newFixture(t)
	f.nsd("submit --job sweep a").exits(0)
	f.worker("a").signal(syscall.SIGKILL)
	if members := f.nsd("member list sweep --timeout 100ms --json").exits(0); !strings.Contains(members, string(api.TimedOut)) {
		t.Errorf("with no server, the members are:\n%s", members)
	}
	f.nsd("tag assign t --timeout 1s").prints("2000\n")
}

func TestAServerOutOfReach(t *testing.T) {
	f := newFixture(t)
	f.nsd("submit --job sweep a").exits(0)
	worker := f.worker("a")
	waiter := f.elsewhere("job wait sweep")
	where := fmt.Sprintf("as process %d, and cannot be reached", worker.cmd.Process.Pid)
	write, work := f.elsewhere("tag assign t"), f.elsewhere("work --job sweep -- true")
	if members := f.elsewhere("member list sweep --json").exits(0); members == "" || strings.Contains(members, string(api.TimedOut)) {
		t.Errorf("with a server out of reach, the members are:\n%s", members)
	}
	write.fails(3, where)
	work.fails(3, where)
	f.touch("go")
	waiter.exits(0)
}

func TestACommandThatWaitsLetsGoOfTheFolder(t *testing.T) {
	f := newFixture(t)
	submit := f.elsewhere("submit --job sweep --wait a")
	f.awaitFile("my state/cluster")
	f.nsd("work --job sweep --until-empty -- true").exits(0)
	submit.exits(0)
}

func TestTheConfigurationOfARunningFolder(t *testing.T) {
	f := newFixture(t)
	cl, err := client.New(client.Config{StateDir: f.dir, Patience: 50 * time.Millisecond})
	f.must(err)
	defer cl.Close()
	if _, err := cl.AssignTag(t.Context(), "t"); !errors.Is(err, api.Unavailable) || !strings.Contains(err.Error(), "no server is running") {
		t.Errorf("with no server, the Go client gets %v", err)
	}
	f.nsd("submit --job sweep a").exits(0)
	f.worker("a")
	f.must(os.Remove(filepath.Join(f.dir, "config.json"))) // as a former server may, on waking
	f.awaitFile("my state/config.json")
	f.start(testcluster.Command(t, "tag", "assign", "t", "--config", f.dir), "NSD_STATE_DIR=").prints("2000\n")
}
