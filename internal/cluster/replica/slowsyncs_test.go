package replica

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSlowSyncsAreAllCountedInALineAMinute(t *testing.T) {
	var out strings.Builder
	s, start := slowSyncs{log: slog.New(slog.NewTextHandler(&out, nil)), limit: slowSync}, time.Now()
	for second := range time.Duration(300) {
		took := slowSync - 1
		if 10 <= second && second < 100 {
			took = (300 - second) * time.Millisecond
		}
		s.observe(start.Add(second*time.Second), took)
	}
	got := regexp.MustCompile(`slow_syncs=.*`).FindAllString(out.String(), -1)
	if want := []string{"slow_syncs=1 longest=290ms", "slow_syncs=60 longest=289ms", "slow_syncs=29 longest=229ms"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
