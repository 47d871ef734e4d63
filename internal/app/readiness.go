package app

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/httpapi"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/pg"
)

// readinessTimeout fits inside the one second that orchestrators commonly give a probe.
const readinessTimeout = 800 * time.Millisecond

const up, down = "up", "down"

// readiness needs only the primary. Without anything else the instance is slower, but still right.
func (a *App) readiness(ctx context.Context) httpapi.Readiness {
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()

	var primaryErr, replicaErr, redisErr error
	var checks sync.WaitGroup
	checks.Go(func() { primaryErr = a.catalog.DB.Control.Ping(ctx) })
	checks.Go(func() { _, replicaErr = a.catalog.DB.ReplicaLag(ctx) })
	checks.Go(func() {
		redisErr = cache.EachMaster(ctx, a.catalog.Redis, func(master redis.Cmdable) error { return redisconn.CheckWritable(ctx, master) })
	})
	checks.Wait()

	states := map[string]string{"primary": upUnless(primaryErr), "redis": redisState(redisErr)}
	if a.config.DatabaseReplicaURL != "" {
		states["replica"] = replicaState(replicaErr)
	}
	status := httpapi.Ready
	if redisErr != nil || replicaErr != nil {
		status = httpapi.Degraded
	}
	if a.relay != nil {
		relay := a.relay.Status()
		states["relay"] = string(relay.State)
		if relay.Backlog != nil {
			states["relay_lag"] = fmt.Sprintf("%d events, %.1f s", relay.Backlog.Events, relay.Backlog.Delay.Seconds())
		}
		if !relay.Healthy() {
			status, states["relay_problem"] = httpapi.Degraded, relayProblem(relay.Err)
		}
	}
	if primaryErr != nil {
		status = httpapi.Unready
	}
	return httpapi.Readiness{Status: status, Dependencies: states}
}

func upUnless(err error) string {
	if err != nil {
		return down
	}
	return up
}

func redisState(err error) string {
	if redisconn.IsReadOnly(err) {
		return "read_only"
	}
	return upUnless(err)
}

func replicaState(err error) string {
	if reason, ok := errors.AsType[pg.Reason](err); ok {
		return string(reason)
	}
	if err != nil {
		return "unknown" // There is no primary to compare it with.
	}
	return up
}

// relayProblem keeps addresses and user names out of what anyone may read.
func relayProblem(err error) string {
	switch {
	case err == nil:
		return "it has yet to start"
	case pg.Unavailable(err):
		return "a server does not answer: see the log"
	default:
		return err.Error()
	}
}
