package metrics

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/shelflife/internal/postgres"
)

const measureTimeout = 500 * time.Millisecond

// WatchReplica measures the replica at each scrape.
func (m *Metrics) WatchReplica(db *postgres.DB) {
	m.gauge("replica_lag_bytes", "WAL that the replica has yet to replay.", db.ReplicaLag)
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
