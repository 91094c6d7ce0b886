package backup

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/fsm"
)

type source struct {
	cluster        string
	noSync, noRoom error
}

func (s source) ClusterID() string          { return s.cluster }
func (source) Machine() *fsm.Machine        { return fsm.New() }
func (s source) Sync(context.Context) error { return s.noSync }
func (s source) CheckRoom(int64) error      { return s.noRoom }

// runFor lets a server take hourly backups and keep two. It returns the folder's files, without their date.
func runFor(t *testing.T, span time.Duration, dir, server string, from source) (names []string) {
	ctx, cancel := context.WithTimeout(t.Context(), span)
	defer cancel()
	NewSchedule(Config{
		Dir: dir, Every: time.Hour, Keep: 2, Server: server, DataDir: dir, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
	}, from).Run(ctx)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, strings.NewReplacer("20000101T", "", "00.000Z", "", ".bak", "").Replace(entry.Name()))
	}
	return names
}

func TestOnlyAGoodBackupPushesOutOneOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, bad := t.TempDir(), errors.New("as planned")
		if err := os.WriteFile(filepath.Join(dir, ".19990101T000000.000Z-a-x.bak.123.tmp"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			what    string
			minutes time.Duration
			server  string
			from    source
			want    string
		}{
			{"the oldest goes, and so does a crash's part", 130, "a", source{cluster: "x"}, "0100-a-x 0200-a-x"},
			{"a restart takes none early", 10, "a", source{cluster: "x"}, "0100-a-x 0200-a-x"},
			{"no quorum", 60, "a", source{cluster: "x", noSync: bad}, "0100-a-x 0200-a-x"},
			{"no room beside the log", 60, "a", source{cluster: "x", noRoom: bad}, "0100-a-x 0200-a-x"},
			{"another server", 10, "b-a", source{cluster: "x"}, "0100-a-x 0200-a-x 0420-b-a-x"},
			{"another cluster", 130, "a", source{cluster: "y"}, "0100-a-x 0200-a-x 0420-b-a-x 0530-a-y 0630-a-y"},
			{"one that is overdue", 10, "a", source{cluster: "x"}, "0200-a-x 0420-b-a-x 0530-a-y 0630-a-y 0640-a-x"},
		} {
			if got := runFor(t, step.minutes*time.Minute, dir, step.server, step.from); !slices.Equal(got, strings.Fields(step.want)) {
				t.Fatalf("%s: got %q, want %s", step.what, got, step.want)
			}
		}
	})
}

func TestABackupThatDoesNotLoadIsNotKept(t *testing.T) {
	dir := t.TempDir()
	_, err := Write(filepath.Join(dir, "nsd.bak"), func(w io.Writer) error {
		_, err := io.WriteString(w, "no backup")
		return err
	})
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("got %v, and the folder has %v", err, left)
	}
}
