package transport

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/nsd/nsd/api"
)

type metrics struct {
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	page      http.Handler
}

func newMetrics(registry *prometheus.Registry, waiters *atomic.Int64) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "nsd_http_requests_total",
			Help: "HTTP requests answered, by route and by ok or the error code. A batch counts under each code that it holds.",
		}, []string{"route", "code"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "nsd_http_request_duration_seconds",
			Help:    "Time from a request's header to its reply, with any wait.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30},
		}, []string{"route"}),
		page: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
	}
	registry.MustRegister(m.requests, m.durations, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nsd_http_waiters",
		Help: "Requests that are waiting for a change.",
	}, func() float64 { return float64(waiters.Load()) }))
	return m
}

// A meter is one route's metrics, looked up once.
type meter struct {
	ok       prometheus.Counter
	failed   *prometheus.CounterVec
	duration prometheus.Observer
}

func (m *metrics) meter(route string) meter {
	// Alerts read these. Prometheus sees no rise in a series that first appears at 1.
	for _, code := range []api.Code{api.NoSpace, api.Overloaded} {
		m.requests.WithLabelValues(route, string(code))
	}
	return meter{
		ok:       m.requests.WithLabelValues(route, "ok"),
		failed:   m.requests.MustCurryWith(prometheus.Labels{"route": route}),
		duration: m.durations.WithLabelValues(route),
	}
}

func (m meter) record(refusals []api.Code, took time.Duration) {
	if len(refusals) == 0 {
		m.ok.Inc()
	}
	for _, code := range refusals {
		m.failed.WithLabelValues(string(code)).Inc()
	}
	m.duration.Observe(took.Seconds())
}
