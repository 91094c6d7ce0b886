package replica

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	commitSeconds   prometheus.Histogram
	syncSeconds     prometheus.Histogram
	snapshotSeconds prometheus.Histogram
	batchCommands   prometheus.Histogram
	elections       prometheus.Counter
}

func newMetrics() *metrics {
	histogram := func(name, help string, lowest float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(lowest, 2, 16),
		})
	}
	return &metrics{
		commitSeconds:   histogram("nsd_commit_duration_seconds", "Time from proposing a log entry to applying it.", 0.00025),
		syncSeconds:     histogram("nsd_sync_duration_seconds", "Time to append to the log and sync it to disk.", 0.00025),
		snapshotSeconds: histogram("nsd_snapshot_duration_seconds", "Time to take a snapshot and trim the log.", 0.004),
		batchCommands:   histogram("nsd_batch_commands", "Requests in one log entry.", 1),
		elections: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "nsd_elections_total", Help: "Times that this server has learned of a leader.",
		}),
	}
}

func (m *metrics) synced(took time.Duration) { m.syncSeconds.Observe(took.Seconds()) }

func (m *metrics) committed(commands int, took time.Duration) {
	m.commitSeconds.Observe(took.Seconds())
	m.batchCommands.Observe(float64(commands))
}

func (m *metrics) register(r *Replica) {
	r.cfg.Metrics.MustRegister(m.commitSeconds, m.syncSeconds, m.snapshotSeconds, m.batchCommands, m.elections, gauges{r})
}

var (
	hasLeaderDesc   = gaugeDesc("nsd_has_leader", "1 if this server knows a leader.")
	isLeaderDesc    = gaugeDesc("nsd_is_leader", "1 if this server leads.")
	differDesc      = gaugeDesc("nsd_servers_differ", "1 if the servers' hashes differed when this server last compared them.")
	serversDesc     = gaugeDesc("nsd_servers", "Servers that this one lists, with or without a vote.")
	termDesc        = gaugeDesc("nsd_term", "The Raft term.")
	appliedDesc     = gaugeDesc("nsd_applied_index", "Index of the last log entry applied.")
	followerLagDesc = gaugeDesc("nsd_follower_lag_entries", "On the leader: log entries that a server lacks.", "server")
	stateBytesDesc  = gaugeDesc("nsd_state_bytes", "Estimated size of the state.")
	quotaBytesDesc  = gaugeDesc("nsd_quota_bytes", "Size of the state at which new data is refused.")
	diskFreeDesc    = gaugeDesc("nsd_disk_free_bytes", "Free space where the data folder is.")
)

func gaugeDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// gauges reads its values at each scrape. It describes none in advance, which
// Prometheus allows, since some exist only on a leader.
type gauges struct{ r *Replica }

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	r, v, now := g.r, g.r.view.Load(), g.r.state.View()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(hasLeaderDesc, oneIf(v.hasLeader()))
	gauge(isLeaderDesc, oneIf(v.lead != nil))
	gauge(differDesc, oneIf(r.comparer.differs.Load()))
	gauge(serversDesc, float64(len(r.servers())))
	gauge(termDesc, float64(v.term))
	gauge(appliedDesc, float64(now.Index))
	gauge(stateBytesDesc, float64(now.Bytes()))
	gauge(quotaBytesDesc, float64(r.cfg.QuotaBytes))
	if free, _, err := r.store.Space(); err == nil {
		gauge(diskFreeDesc, float64(free))
	}
	collectContents(now, gauge)
	if v.lead != nil {
		last := r.raft.LastIndex()
		for _, s := range r.servers().without(r.self.ID) {
			gauge(followerLagDesc, float64(last-min(last, r.trans.follower(s.ID).match.Load())), s.name())
		}
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
