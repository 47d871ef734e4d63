package metrics

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/postgres"
)

const measureTimeout = 500 * time.Millisecond

// WatchReplica measures the replica at each scrape.
func (m *Metrics) WatchReplica(db *postgres.DB) {
	m.gauge("replica_lag_bytes", "WAL that the replica has yet to replay.", db.ReplicaLag)
}

// WatchRelay measures the relay and its slot at each scrape.
func (m *Metrics) WatchRelay(relay *cdc.Relay) {
	for _, cause := range []cdc.Cause{cdc.Truncate, cdc.LargeTransaction, cdc.NewSlot, cdc.RedisUnreachable, cdc.NewTimeline, cdc.NewRedisMaster} {
		m.purges.WithLabelValues(string(cause))
	}
	m.gauge("relay_lag_bytes", "WAL that the relay has yet to carry to the cache.", func(ctx context.Context) (int64, error) {
		lag, err := relay.Lag(ctx)
		return lag.Unconfirmed, err
	})
	m.gauge("relay_retained_wal_bytes", "WAL that the primary keeps for the relay's slot.", func(ctx context.Context) (int64, error) {
		lag, err := relay.Lag(ctx)
		return lag.Retained, err
	})
	m.gauge("relay_active", "1 on the instance that holds the slot, else 0.", func(context.Context) (int64, error) {
		if relay.State() == cdc.Streaming {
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
