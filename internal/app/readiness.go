package app

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/httpapi"
	"example.com/shelflife/pg"
)

// readinessTimeout fits inside the one second that orchestrators commonly give a probe.
const readinessTimeout = 800 * time.Millisecond

const up, down = "up", "down"

// A checkup collects the state of each dependency. Anyone may read it, so it holds no address or user name.
type checkup httpapi.Readiness

func (c *checkup) degrade(name, state string) {
	c.Status, c.Dependencies[name] = httpapi.Degraded, state
}

// readiness needs only the primary. Without anything else the instance is slower, but still right.
func (a *App) readiness(ctx context.Context) httpapi.Readiness {
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()

	var primaryErr, replicaErr, redisErr error
	var checks sync.WaitGroup
	checks.Go(func() { primaryErr = a.catalog.DB.Control.Ping(ctx) })
	checks.Go(func() { _, replicaErr = a.catalog.DB.ReplicaLag(ctx) })
	checks.Go(func() { redisErr = a.hub.CheckRedis(ctx) })
	checks.Wait()

	c := &checkup{Status: httpapi.Ready, Dependencies: map[string]string{"primary": up}}
	c.noteRedis(redisErr)
	if a.config.DatabaseReplicaURL != "" {
		c.noteReplica(replicaErr)
	}
	if a.relay != nil {
		a.noteRelay(c)
	}
	pollErr := a.noteHub(c)
	if primaryErr != nil {
		c.Dependencies["primary"] = down
	}
	if primaryErr != nil || pollErr != nil {
		c.Status = httpapi.Unready
	}
	return httpapi.Readiness(*c)
}

// noteHub returns the last poll's error. A primary that answers fails a poll if the log is gone, or its rights.
func (a *App) noteHub(c *checkup) error {
	status := a.hub.Status()
	switch {
	case status.LeaseHeld:
		c.Dependencies["lease"] = "held"
	case a.config.lease() == 0:
		c.Dependencies["lease"] = "off"
	default:
		c.Dependencies["lease"] = "none"
	}
	c.Dependencies["members"] = strconv.Itoa(status.Members)
	if status.Silent > 0 {
		c.degrade("silent_members", strconv.Itoa(status.Silent))
	}
	if tables := a.hub.Report().Unwatched; len(tables) > 0 {
		c.degrade("unwatched_tables", strings.Join(tables, ", "))
	}
	if status.Err != nil {
		c.Dependencies["lease_problem"] = "polls of the primary fail: see the log"
	}
	return status.Err
}

var redisUser = regexp.MustCompile(`User \S+`)

func (c *checkup) noteRedis(err error) {
	refusal, answered := errors.AsType[redis.Error](err)
	switch {
	case err == nil:
		c.Dependencies["redis"] = up
	case !answered:
		c.degrade("redis", down)
	case redis.IsReadOnlyError(err) || redis.IsNoReplicasError(err) || redis.HasErrorPrefix(err, "MISCONF"):
		c.degrade("redis", "read_only")
	default:
		c.degrade("redis", "refusing")
	}
	if answered {
		c.Dependencies["redis_problem"] = redisUser.ReplaceAllString(refusal.Error(), "The user")
	}
}

func (c *checkup) noteReplica(err error) {
	switch reason, atFault := errors.AsType[pg.Reason](err); {
	case err == nil:
		c.Dependencies["replica"] = up
	case atFault:
		c.degrade("replica", string(reason))
	default:
		c.degrade("replica", "unknown") // There is no primary to compare it with.
	}
}

func (a *App) noteRelay(c *checkup) {
	relay := a.relay.Status()
	c.Dependencies["relay"] = string(relay.State)
	if relay.Backlog != nil {
		c.Dependencies["relay_lag"] = fmt.Sprintf("%d events, %.1f s", relay.Backlog.Events, relay.Backlog.Delay.Seconds())
	}
	switch {
	case relay.Healthy():
	case relay.Err == nil:
		c.degrade("relay_problem", "it has yet to start")
	case pg.Unavailable(relay.Err):
		c.degrade("relay_problem", "a server does not answer: see the log")
	default:
		c.degrade("relay_problem", relay.Err.Error())
	}
}
