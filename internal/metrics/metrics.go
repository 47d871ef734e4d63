// Package metrics counts what the service does, for Prometheus. Every label
// takes its values from a fixed set, never from a request.
package metrics

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

const namespace = "shelflife"

// Metrics is one instance's registry.
type Metrics struct {
	registry *prometheus.Registry

	requests, reads, loads, fills, fallbacks *prometheus.CounterVec
	latency, lockWaits, syncs                *prometheus.HistogramVec
}

// New returns an empty registry.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(0.0001, 4, 9)
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &Metrics{
		registry:  registry,
		requests:  counter("http_requests_total", "Requests answered.", "method", "route", "status"),
		latency:   histogram("http_request_seconds", "Time to answer a request.", "method", "route"),
		reads:     counter("cache_reads_total", "Keys read, by the cache and the tier that answered.", "cache", "tier"),
		loads:     counter("loads_total", "Database reads made for cache misses.", "source"),
		fills:     counter("cache_fills_total", "Entries offered to Redis.", "outcome"),
		lockWaits: histogram("lock_wait_seconds", "Time spent waiting for a lock.", "lock"),
		syncs:     histogram("sync_seconds", "Time from a commit until no instance can miss it."),
		fallbacks: counter("fallbacks_total", "Steps that were skipped or gave up.", "step", "reason"),
	}
	// A series that starts at zero shows its first increase.
	m.loads.WithLabelValues(string(pg.Primary))
	m.loads.WithLabelValues(string(pg.Replica))
	m.fills.WithLabelValues(string(shelflife.Refused))
	m.fallbacks.WithLabelValues(string(shelflife.StepSync), string(shelflife.Failed))
	m.syncs.WithLabelValues()
	for _, tier := range []shelflife.Tier{shelflife.Near, shelflife.Redis, shelflife.Miss, shelflife.Bypass} {
		m.reads.WithLabelValues("product", string(tier))
	}
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Request counts one HTTP request.
func (m *Metrics) Request(method, route string, status int, took time.Duration) {
	m.requests.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
	m.latency.WithLabelValues(method, route).Observe(took.Seconds())
}

// CacheEvent counts one step of the cache's protocol.
func (m *Metrics) CacheEvent(e shelflife.Event) {
	switch {
	case e.Step == shelflife.StepRead && e.Tier != "":
		m.Read(e.Cache, e.Tier)
	case e.Step == shelflife.StepLoad && e.Source != "":
		m.Load(pg.Source(e.Source))
	case e.Step == shelflife.StepStore:
		m.fills.WithLabelValues(string(e.Outcome)).Inc()
	case e.Step == shelflife.StepSync:
		m.syncs.WithLabelValues().Observe(e.Waited.Seconds())
	case e.Step == shelflife.StepMutex, e.Step == shelflife.StepReadLock, e.Step == shelflife.StepWriteLock:
		m.lockWaits.WithLabelValues(string(e.Step)).Observe(e.Waited.Seconds())
	}
	if e.Outcome != shelflife.OK && e.Outcome != shelflife.Refused {
		m.fallbacks.WithLabelValues(string(e.Step), string(e.Outcome)).Inc()
	}
}

// ReplicaFallback counts a fresh read that went to the primary.
func (m *Metrics) ReplicaFallback(reason pg.Reason) {
	m.fallbacks.WithLabelValues("replica", string(reason)).Inc()
}

// Load counts a database read that was made for a cache.
func (m *Metrics) Load(source pg.Source) {
	m.loads.WithLabelValues(string(source)).Inc()
}

// Read counts a key that a tier has answered for.
func (m *Metrics) Read(cache string, tier shelflife.Tier) {
	m.reads.WithLabelValues(cache, string(tier)).Inc()
}
