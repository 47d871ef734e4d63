package pattern

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	delayedPoll  = 50 * time.Millisecond
	delayedBatch = 1000
)

// delayedDeletes is double-delete's plumbing: a queue in Redis, and a worker. The
// queue is a sorted set of "<nonce> <key>", scored by the time at which each is due.
type delayedDeletes struct {
	entries
	stop func()
}

func startDelayedDeletes(e entries) *delayedDeletes {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	d := &delayedDeletes{entries: e, stop: func() { cancel(); worker.Wait() }}
	worker.Go(func() {
		for d.opts.Clock.Sleep(ctx, delayedPoll) == nil {
			d.deleteDue(ctx)
		}
	})
	return d
}

func (d *delayedDeletes) deleteAfter(ctx context.Context, pipe redis.Pipeliner, key string, delay time.Duration) {
	due := d.opts.Clock.Now().Add(delay)
	pipe.ZAdd(ctx, d.name("queue"), redis.Z{Score: float64(due.UnixMilli()), Member: rand.Text() + " " + key})
}

// deleteDue takes a job off the queue only once it is done, so a failure is tried again.
func (d *delayedDeletes) deleteDue(ctx context.Context) {
	now := strconv.FormatInt(d.opts.Clock.Now().UnixMilli(), 10)
	for {
		jobs := d.redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: d.name("queue"), ByScore: true, Start: "-inf", Stop: now, Count: delayedBatch}).Val()
		rows := make([]Row, len(jobs))
		for i, job := range jobs {
			_, rows[i].Key, _ = strings.Cut(job, " ")
		}
		if len(jobs) == 0 || d.delete(ctx, rows) != nil || d.redis.ZRem(ctx, d.name("queue"), jobs).Err() != nil {
			return
		}
	}
}
