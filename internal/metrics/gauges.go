package metrics

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

const measureTimeout = 500 * time.Millisecond

// WatchReplica measures the replica at each scrape.
func (m *Metrics) WatchReplica(db *pg.DB) {
	m.gauge("replica_lag_bytes", "WAL that the replica has yet to replay.", db.ReplicaLag)
}

// WatchHub reads the hub's state, and the size of its log, at each scrape.
func (m *Metrics) WatchHub(hub *shelflife.Hub, db *pg.DB) {
	count := func(name, help string, read func() int) {
		m.gauge(name, help, func(context.Context) (int64, error) { return int64(read()), nil })
	}
	m.flag("lease_held", "1 while the instance may answer from its cache without a poll, else 0.", func() bool { return hub.Status().LeaseHeld })
	m.flag("poll_failing", "1 if the last poll of the primary failed, else 0.", func() bool { return hub.Status().Err != nil })
	count("members", "Instances that may hold a lease.", func() int { return hub.Status().Members })
	count("silent_members", "Members that did not answer this instance's last message.", func() int { return hub.Status().Silent })
	count("unwatched_tables", "Tables that loads have read, and whose trigger is missing or off.", func() int { return len(hub.Report().Unwatched) })
	m.gauge("log_bytes", "The size of the table shelflife_log.", db.LogSize)
}

func (m *Metrics) flag(name, help string, holds func() bool) {
	m.gauge(name, help, func(context.Context) (int64, error) {
		if holds() {
			return 1, nil
		}
		return 0, nil
	})
}

// gauge is NaN when it cannot be measured: zero would look healthy.
func (m *Metrics) gauge(name, help string, measure func(context.Context) (int64, error)) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), measureTimeout)
		defer cancel()
		value, err := measure(ctx)
		if err != nil {
			return math.NaN()
		}
		return float64(value)
	})
}
