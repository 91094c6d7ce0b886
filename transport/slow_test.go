package transport

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSlowRequestsAreLoggedAndWaitsAreNot(t *testing.T) {
	t.Parallel()
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { log.Close() })
	slow := answer("GET /slow", func(*call, none) (none, error) {
		time.Sleep(slowRequest)
		return none{}, nil
	})
	n := start(t, setup{Config: Config{Tokens: []string{"root"}, Logger: slog.New(slog.NewTextHandler(log, nil))}, routes: []route{slow}})
	n.do("GET /v1/tags/none?wait="+slowRequest.String(), "", bearer("root"))
	first, second := n.begin("GET /slow", "", bearer("root")), n.begin("GET /slow", "", bearer("root"))
	(<-first).ok()
	(<-second).ok()
	n.until("a line", func() bool { return len(must(os.ReadFile(log.Name()))) > 0 })
	text := string(must(os.ReadFile(log.Name())))
	if strings.Count(text, "\n") != 1 || !strings.Contains(text, `route="GET /slow"`) || !strings.Contains(text, "token=--token-file") {
		t.Errorf("the log is %q", text)
	}
}

func TestALineCountsTheSlowRequestsPassedOver(t *testing.T) {
	var slow slowRequests
	var counts []int
	start := time.Now()
	for since := time.Duration(0); since <= 2*slowRequestGap; since += slowRequestGap / 4 {
		if unlogged, ok := slow.admit(start.Add(since)); ok {
			counts = append(counts, unlogged)
		}
	}
	if !slices.Equal(counts, []int{0, 3, 3}) {
		t.Errorf("got %v", counts)
	}
}
