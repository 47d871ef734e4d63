// Double-delete fixes an old row that is stored within T of the write: a second
// delete removes it. A worker makes that delete, so the request never sleeps.
//
// It leaves open the stale reads until then, any pause or lag longer than T,
// and a writer that dies before it has queued anything.

package pattern

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

const (
	queuePoll  = 50 * time.Millisecond
	queueBatch = 1000
)

func doubleDeletePattern() Pattern {
	return Pattern{
		Name:       "double-delete",
		How:        "Cache-aside, and a worker deletes the key again after a delay T, from a queue in Redis.",
		LeavesOpen: "Reads can be stale until the second delete, and until the TTL after a longer pause or lag, or a lost delete.",
		open: func(env Env) (Strategy, error) {
			ctx, stop := context.WithCancel(context.Background())
			d := &doubleDelete{cacheAside: cacheAside{newEntries(env)}, stop: stop}
			d.worker.Go(func() {
				for d.opts.Clock.Sleep(ctx, queuePoll) == nil {
					d.deleteDue(ctx)
				}
			})
			return d, nil
		},
	}
}

// The queue is a sorted set of "<nonce> <key>", scored by the time at which each is due.
type doubleDelete struct {
	cacheAside
	stop   context.CancelFunc
	worker sync.WaitGroup
}

func (d *doubleDelete) Write(ctx context.Context, _ string, commit cache.Commit) (bool, error) {
	return d.write(ctx, commit, func(ctx context.Context, pipe redis.Pipeliner, row cache.Row) {
		d.remove(ctx, pipe, row)
		due := d.opts.Clock.Now().Add(d.opts.Delay)
		pipe.ZAdd(ctx, d.name("queue"), redis.Z{Score: float64(due.UnixMilli()), Member: rand.Text() + " " + row.Key})
	})
}

// deleteDue takes a job off the queue only once it is done, so a failure is tried again.
func (d *doubleDelete) deleteDue(ctx context.Context) {
	now := strconv.FormatInt(d.opts.Clock.Now().UnixMilli(), 10)
	for {
		jobs := d.redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: d.name("queue"), ByScore: true, Start: "-inf", Stop: now, Count: queueBatch}).Val()
		rows := make([]cache.Row, len(jobs))
		for i, job := range jobs {
			_, rows[i].Key, _ = strings.Cut(job, " ")
		}
		if len(jobs) == 0 || d.apply(ctx, rows, d.remove) != nil || d.redis.ZRem(ctx, d.name("queue"), jobs).Err() != nil {
			return
		}
	}
}

func (d *doubleDelete) Close() {
	d.stop()
	d.worker.Wait()
}
