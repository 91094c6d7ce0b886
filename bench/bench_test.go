//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestStatistics(t *testing.T) {
	var hundred []float64
	for v := range 100 {
		hundred = append(hundred, float64(100-v))
	}
	for _, c := range []struct {
		name      string
		got, want float64
	}{
		{"median of an odd count", median([]float64{9, 1, 2}), 2},
		{"median of an even count", median([]float64{9, 1, 2, 4}), 3},
		{"p99 of a hundred", percentile99(hundred), 99},
		{"p99 of a few", percentile99([]float64{3, 7, 5}), 7},
		{"p99 of one", percentile99([]float64{3}), 3},
	} {
		if c.got != c.want {
			t.Errorf("%s is %v, want %v", c.name, c.got, c.want)
		}
	}
}

func TestNumber(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.05: "0.05", 7.126: "7.13", 99.99: "100", 999.6: "1,000", 1e7: "10,000,000"} {
		if got := number(v); got != want {
			t.Errorf("number(%v) = %q, want %q", v, got, want)
		}
	}
}

func TestLedgerRefusesOnlyRepeats(t *testing.T) {
	var l ledger
	ids := []uint64{0, 1, 63, 64, 65, 1 << 40}
	for _, want := range []error{nil, errWrongID} {
		for _, id := range ids {
			if err := l.add(id); !errors.Is(err, want) {
				t.Errorf("add(%d) = %v, want %v", id, err, want)
			}
		}
	}
}

func TestRepeatedIDEndsTheLoad(t *testing.T) {
	d := &driver{ids: new(ledger), assign: func(context.Context, string) (uint64, error) { return 7, nil }}
	call, err := d.newNames(t.Context(), new(cluster))
	if err == nil {
		_, err = load{call: call, callers: 4}.during(t.Context(), func(ctx context.Context) error { return sleep(ctx, time.Minute) })
	}
	if !errors.Is(err, errWrongID) {
		t.Fatalf("the load ended with %v", err)
	}
}

func TestJudge(t *testing.T) {
	own, peers := key{"w", "nsd"}, []key{{"w", "etcd, a"}, {"w", "etcd, b"}}
	for _, c := range []struct {
		name   string
		unit   unit
		own    sample
		target target
		figure float64
		met    bool
	}{
		{"a rate meets the fastest peer", perSecond, sample{Value: 80}, target{own, peers, 2, false}, 2, true},
		{"a rate misses", perSecond, sample{Value: 60}, target{own, peers, 2, false}, 1.5, false},
		{"a high p99 misses", perSecond, sample{Value: 80, P99Ms: 6}, target{own, peers, 2, true}, 2, false},
		{"a time meets the quickest peer", milliseconds, sample{Value: 5}, target{own, peers, 0.5, false}, 0.5, true},
		{"a time misses", milliseconds, sample{Value: 10}, target{own, peers, 0.5, false}, 1, false},
		{"a count misses", events, sample{Value: 1}, target{own, nil, 0, false}, 1, false},
	} {
		s := sheet{Rows: []*row{
			{own, c.unit, []sample{c.own}},
			{peers[0], c.unit, []sample{{Value: 10, P99Ms: 9}}},
			{peers[1], c.unit, []sample{{Value: 40, P99Ms: 5}}},
		}}
		if v, ok := s.judge(c.target); !ok || v.figure != c.figure || v.met != c.met {
			t.Errorf("%s: got %v and %v, want %v and %v", c.name, v.figure, v.met, c.figure, c.met)
		}
		if s.Rows = s.Rows[:1]; c.target.Against != nil {
			if _, ok := s.judge(c.target); ok {
				t.Errorf("%s: judged with no peer measured", c.name)
			}
		}
	}
}

func TestPublishKeepsTheTextAndEachSuitesLatest(t *testing.T) {
	dir := t.TempDir()
	results, page := filepath.Join(dir, "results.json"), filepath.Join(dir, "page.md")
	one := func(suite string, v float64) *sheet {
		return &sheet{Suite: suite, Rows: []*row{{key{suite, "nsd"}, mebibytes, []sample{{Value: v}}}}}
	}
	err := errors.Join(
		os.WriteFile(page, []byte("above\n"+beginMark+"stale"+endMark+"\nbelow"), 0o600),
		save(results, one("rate", 111)), save(results, one("memory", 222)), save(results, one("rate", 333)),
		publish(results, page),
	)
	text, errRead := os.ReadFile(page)
	if err := errors.Join(err, errRead); err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]bool{"above": true, "below": true, "222": true, "333": true, "111": false, "stale": false} {
		if strings.Contains(string(text), part) != want {
			t.Errorf("holding %q should be %v of:\n%s", part, want, text)
		}
	}
}
