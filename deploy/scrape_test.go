package deploy_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A scrape has the value of each series, named as Prometheus would store it.
type scrape map[string]float64

// A monitor stands in for the Prometheus of one cluster. It scrapes before and
// after an event, and has promtool run the alert rules over that.
type monitor struct {
	t       *testing.T
	http    *http.Client
	targets []string
	before  scrape

	lasts  time.Duration // how long the state after the event holds
	repeat string        // series with this prefix make their change again each minute
	ignore string        // an alert that a busy test machine may raise by itself
}

// watch takes the first scrape.
func watch(t *testing.T, via *http.Client, targets ...string) *monitor {
	t.Helper()
	m := &monitor{t: t, http: via, targets: targets, lasts: 20 * time.Minute, ignore: "NsdSlowDisk"}
	m.before = m.scrape()
	return m
}

func watchCluster(t *testing.T, c *testcluster.Cluster) *monitor {
	t.Helper()
	var targets []string
	for _, n := range c.Nodes {
		targets = append(targets, n.URL("/metrics"))
	}
	return watch(t, http.DefaultClient, targets...)
}

// scrape keeps only the metrics that the rules read.
func (m *monitor) scrape() scrape {
	m.t.Helper()
	all, used := scrape{}, find(m.t, alerts, `\b(nsd_\w+)`)
	for i, url := range m.targets {
		target := fmt.Sprintf(`{job="nsd",instance="n%d",`, i+1)
		page, err := fetch(m.http, url)
		if all["up"+target+"}"] = 0; err != nil {
			continue
		}
		all["up"+target+"}"] = 1
		for line := range strings.Lines(page) {
			space := strings.LastIndexByte(line, ' ')
			name, labels, _ := strings.Cut(strings.TrimSuffix(line[:space], "}"), "{")
			if !slices.Contains(used, name) {
				continue
			}
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			must(m.t, err)
			if strings.HasSuffix(name, "_timestamp_seconds") {
				value -= float64(time.Now().Unix()) // promtool's clock starts at 0
			}
			all[name+target+labels+"}"] = value
		}
	}
	return all
}

func fetch(via *http.Client, url string) (string, error) {
	resp, err := via.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", url, resp.Status)
	}
	return string(body), err
}

// until waits for a server's own page to have a line.
func (m *monitor) until(n *testcluster.Node, line string) {
	m.t.Helper()
	testcluster.Eventually(m.t, line, func() error {
		page, err := fetch(m.http, n.URL("/metrics"))
		if err == nil && !strings.Contains(page, "\n"+line+"\n") {
			return fmt.Errorf("%s does not report it", n.ID)
		}
		return err
	})
}

// leadMinutes of the first scrape come before the event.
const leadMinutes = 5

// history returns a series in promtool's notation, with one value a minute.
func (m *monitor) history(series string, after scrape) string {
	old, was := m.before[series]
	now, is := after[series]
	head, tail, step := fmt.Sprint("_x", leadMinutes), "stale", 0.0
	if was {
		head = fmt.Sprintf("%f+0x%d", old, leadMinutes-1)
	}
	if m.repeat != "" && strings.HasPrefix(series, m.repeat) {
		step = now - old
	}
	if is {
		tail = fmt.Sprintf("%f%+fx%d", now, step, int(m.lasts.Minutes()))
	}
	return head + " " + tail
}

// fires takes the second scrape, and checks that just these alerts fire at some time.
func (m *monitor) fires(want ...string) {
	m.t.Helper()
	m.firesOn(m.scrape(), want...)
}

func (m *monitor) firesOn(after scrape, want ...string) {
	m.t.Helper()
	rules, err := filepath.Abs(alerts)
	must(m.t, err)
	var test strings.Builder
	fmt.Fprintf(&test, "rule_files: [%q]\nevaluation_interval: %dm\n", rules, max(1, int(m.lasts.Hours())))
	test.WriteString("tests:\n- interval: 1m\n  input_series:\n")
	either := maps.Clone(m.before)
	maps.Copy(either, after)
	for series, value := range either {
		if value == 0 && strings.HasPrefix(series, "nsd_http_requests_total") {
			continue // there are hundreds, and they would be most of promtool's work
		}
		fmt.Fprintf(&test, "  - { series: %q, values: %q }\n", series, m.history(series, after))
	}
	fmt.Fprintf(&test, `  promql_expr_test:
  - eval_time: %dm
    expr: group by (alertname) (count_over_time(ALERTS{alertstate="firing",alertname!=%q}[1d]))
    exp_samples:
`, leadMinutes+int(m.lasts.Minutes()), m.ignore)
	for _, alert := range want {
		fmt.Fprintf(&test, "    - { labels: '{alertname=%q}', value: 1 }\n", alert)
	}
	file := filepath.Join(m.t.TempDir(), "test.yaml")
	must(m.t, os.WriteFile(file, []byte(test.String()), 0o600))
	run(m.t, tool(m.t, "promtool", "test", "rules", file))
}
