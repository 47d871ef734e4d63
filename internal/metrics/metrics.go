// Package metrics counts what the service does, for Prometheus. Every label
// takes its values from a fixed set, never from a request.
package metrics

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
)

const namespace = "shelflife"

// Metrics is one instance's registry.
type Metrics struct {
	registry *prometheus.Registry

	requests, reads, loads, fills, fallbacks *prometheus.CounterVec
	latency, lockWaits                       *prometheus.HistogramVec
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
		reads:     counter("cache_reads_total", "Products read by id, by the tier that answered.", "tier"),
		loads:     counter("loads_total", "Database reads made for cache misses.", "source"),
		fills:     counter("cache_fills_total", "Loaded rows offered to Redis.", "outcome"),
		lockWaits: histogram("lock_wait_seconds", "Time spent waiting for a lock.", "lock"),
		fallbacks: counter("fallbacks_total", "Steps that were skipped or gave up.", "step", "reason"),
	}
	// A series that starts at zero shows its first increase.
	m.loads.WithLabelValues(string(postgres.Primary))
	m.loads.WithLabelValues(string(postgres.Replica))
	m.fills.WithLabelValues(string(cache.Refused))
	m.fallbacks.WithLabelValues(string(cache.StepInvalidate), string(cache.Failed))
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
func (m *Metrics) CacheEvent(e cache.Event) {
	if e.Waited > 0 {
		m.lockWaits.WithLabelValues(string(e.Step)).Observe(e.Waited.Seconds())
	}
	if e.Step == cache.StepFill {
		m.fills.WithLabelValues(string(e.Outcome)).Inc()
	}
	if e.Outcome != cache.OK && e.Outcome != cache.Refused {
		m.fallbacks.WithLabelValues(string(e.Step), string(e.Outcome)).Inc()
	}
}

// ReplicaFallback counts a fresh read that went to the primary.
func (m *Metrics) ReplicaFallback(reason postgres.Reason) {
	m.fallbacks.WithLabelValues("replica", string(reason)).Inc()
}

// Loader counts the loads of a loader that notes its source.
func (m *Metrics) Loader(load cache.Loader) cache.Loader {
	return func(ctx context.Context, keys []string) ([]cache.Row, error) {
		rows, err := load(ctx, keys)
		if len(rows) > 0 {
			m.loads.WithLabelValues(rows[0].Source).Inc()
		}
		return rows, err
	}
}

// Cache counts the reads of any strategy.
func (m *Metrics) Cache(strategy product.Cache) product.Cache {
	tiers := map[cache.Tier]prometheus.Counter{}
	for _, tier := range []cache.Tier{cache.Near, cache.Redis, cache.Miss, cache.Bypass} {
		tiers[tier] = m.reads.WithLabelValues(string(tier))
	}
	return countedCache{strategy, tiers}
}

type countedCache struct {
	product.Cache
	tiers map[cache.Tier]prometheus.Counter
}

func (c countedCache) Read(ctx context.Context, key string) (cache.Result, error) {
	result, err := c.Cache.Read(ctx, key)
	if err == nil {
		c.tiers[result.Tier].Inc()
	}
	return result, err
}

func (c countedCache) ReadMany(ctx context.Context, keys []string) ([]cache.Result, error) {
	results, err := c.Cache.ReadMany(ctx, keys)
	if err == nil {
		for _, result := range results {
			c.tiers[result.Tier].Inc()
		}
	}
	return results, err
}
