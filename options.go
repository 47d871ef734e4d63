package shelflife

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife/internal/cache"
)

const (
	// DefaultNearTTL is the default of Options.NearTTL.
	DefaultNearTTL = 2 * time.Millisecond
	// Off is the Options.NearTTL that turns the near cache off.
	Off time.Duration = -1
)

// Options configures a Hub. Only Prefix is required; a zero field takes its default.
type Options struct {
	// Prefix starts every Redis key. All instances of one service on one
	// database use the same, and nothing else does.
	Prefix string

	// TTL is the longest life of a value, and so the bound on staleness when an
	// invalidation is lost. Jitter takes off up to a tenth. Default 10 min.
	TTL time.Duration
	// ShortTTL is the longest life of "not found". A load times out after half of it. Default 10 s.
	ShortTTL time.Duration

	// NearTTL is the lease of the near cache: for how long an instance serves
	// from memory after it last asked what has changed. Each write waits that
	// long, so the promise rests on the instances' monotonic clocks running at
	// the same rate. Default 2 ms; Off for no near cache.
	NearTTL time.Duration
	// WriteWait lengthens that wait. It must cover the longest NearTTL of any
	// instance, so set it while instances differ. Default NearTTL.
	WriteWait time.Duration
	// NearBytes is the budget of the near cache. A value counts as the size of
	// its encoding and its key, plus 320 bytes. Default 32 MiB.
	NearBytes int64

	// RebuildWait is how long a miss waits for another instance's load before it loads itself. Default 3 s.
	RebuildWait time.Duration
	// LockWait is how long a write and a load of one key wait for each other. Default 250 ms.
	LockWait time.Duration
	// RedisTimeout bounds each round trip. A dead instance keeps its locks four times as long. Default 200 ms.
	RedisTimeout time.Duration
	// MaxMisses caps the reads that wait for the database. Further ones fail with ErrOverloaded. Default 2048.
	MaxMisses int

	// Upgrading, if set, reports whether instances that use the first release's
	// cache may be running under this prefix. While it does, near copies last
	// one NearTTL, values with tags are loaded each time, and writes wait 10 ms
	// at least. It must be quick. Purge before it turns false.
	Upgrading func() bool

	// Logger hears why a step failed, at most every ten seconds. Default slog.Default().
	Logger *slog.Logger
	// Observe, if set, receives each Event. It must be quick and safe for concurrent use.
	Observe func(Event)
	// Trace, if set, is called as each step begins, and what it returns as the
	// step ends: start a span here. A hit in memory has no steps.
	Trace func(context.Context, Step) (_ context.Context, end func())
}

type (
	// Event reports how one step of the protocol went.
	Event = cache.Event
	// Step names a step of the protocol, as docs/consistency.md does.
	Step = cache.Step
	// Outcome says how a step ended: "ok", "refused", "busy", "failed", "breaker_open", "overloaded" or "owed".
	Outcome = cache.Outcome
)

func (o Options) forCache(log *slog.Logger) cache.Options {
	sometimes := rate.Sometimes{Interval: 10 * time.Second}
	return cache.Options{
		Prefix: o.Prefix, TTL: o.TTL, ShortTTL: o.ShortTTL,
		NearTTL: max(cmp.Or(o.NearTTL, DefaultNearTTL), 0), WriteWait: o.WriteWait, NearBytes: o.NearBytes,
		TrustJournal: true, RefreshAhead: true, Upgrading: o.Upgrading,
		RebuildWait: o.RebuildWait, LockWait: o.LockWait, RedisTimeout: o.RedisTimeout, MaxMisses: o.MaxMisses,
		Trace: o.Trace,
		Observe: func(e Event) {
			if o.Observe != nil {
				o.Observe(e)
			}
			if e.Err == nil {
				return
			}
			message := "Redis is failing"
			if e.Step == cache.StepRefresh {
				message = "could not refresh an entry ahead of its TTL"
			}
			sometimes.Do(func() { log.Warn(message, "step", e.Step, "cause", e.Err) })
		},
	}.WithDefaults()
}
