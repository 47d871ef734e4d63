package metrics

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/shelflife/relay"
)

// WatchRelay reads the relay's status at each scrape.
func (m *Metrics) WatchRelay(r *relay.Relay) {
	for cause := range r.Status().Purges {
		promauto.With(m.registry).NewCounterFunc(prometheus.CounterOpts{
			Namespace: namespace, Name: "relay_purges_total", Help: "Purges that the relay made.", ConstLabels: prometheus.Labels{"cause": string(cause)},
		}, func() float64 { return float64(r.Status().Purges[cause]) })
	}

	lag := func(name, help string, pick func(*relay.Lag) int64) {
		m.gauge(name, help, func(context.Context) (int64, error) {
			if lag := r.Status().Lag; lag != nil {
				return pick(lag), nil
			}
			return 0, errors.New("there is no slot to measure")
		})
	}
	lag("relay_lag_bytes", "WAL that the relay has yet to carry to the cache.", func(l *relay.Lag) int64 { return l.Unconfirmed })
	lag("relay_retained_wal_bytes", "WAL that the primary keeps for the relay's slot.", func(l *relay.Lag) int64 { return l.Retained })

	backlog := func(name, help string, pick func(*relay.Backlog) int64) {
		m.gauge(name, help, func(context.Context) (int64, error) {
			if backlog := r.Status().Backlog; backlog != nil {
				return pick(backlog), nil
			}
			return 0, errors.New("there is no pipeline to measure")
		})
	}
	backlog("relay_lag_events", "Events in Kafka that the relay has yet to carry to the cache.", func(b *relay.Backlog) int64 { return b.Events })
	backlog("relay_delay_seconds", "The age of the last heartbeat to come through Debezium and Kafka.", func(b *relay.Backlog) int64 { return int64(b.Delay.Seconds()) })

	m.flag("relay_active", "1 on the instance that delivers the changes, else 0.", func() bool { return r.Status().Active })
	m.flag("relay_healthy", "1 while a change to the database would reach the cache, else 0. /readyz says why not.", func() bool { return r.Status().Healthy() })
}
