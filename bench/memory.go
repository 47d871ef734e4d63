package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/testkit/rig"
)

const (
	million, writesASecond = 1_000_000, 2000
	nearBudget             = 32 << 20
)

// memory shows that an instance's memory and the journal level off, however much is read and written.
func (b *bench) memory(ctx context.Context) error {
	s := setup{contender: guarded, database: b.catalogs[million], noReplica: true, env: []string{fmt.Sprint("NEAR_CACHE_BYTES=", nearBudget)}}
	if s.database == "" {
		s.database = "bare"
		if err := b.addBareCatalog(ctx, s.database, million); err != nil {
			return err
		}
	}
	return b.with(ctx, []setup{s}, func(instances []instance) error {
		in, redis, journal := instances[0], b.stack.Redis.Nodes()[0].Client(), s.prefix()+":{journal}:log"
		empty, err := liveHeap(ctx, in)
		if err != nil {
			return err
		}
		b.table("A million products and 2,000 writes a second, with a near cache of 32 MiB", "After", "Products read", "Writes/s, by the API + by SQL",
			"Live heap gained", "÷ budget", "Resident", "Journal entries, of those appended", "Journal size")
		var batches atomic.Int64
		length := time.Duration(b.Rounds) * b.Turn
		for spell := 1; spell <= 3; spell++ {
			byAPI, bySQL, err := b.churn(ctx, in, s.database, length, &batches)
			if err != nil {
				return err
			}
			heap, heapErr := liveHeap(ctx, in)
			resident, residentErr := in.Metric(ctx, "process_resident_memory_bytes")
			stream, streamErr := redis.XInfoStream(ctx, journal).Result()
			size, sizeErr := redis.MemoryUsage(ctx, journal, 0).Result()
			if err := errors.Join(heapErr, residentErr, streamErr, sizeErr); err != nil {
				return err
			}
			row(fmt.Sprint(time.Duration(spell)*length), fmt.Sprint(batches.Load()*batchSize), fmt.Sprintf("%.0f + %.0f", byAPI, bySQL),
				megabytes(heap-empty), ratio(heap-empty, nearBudget), megabytes(resident),
				fmt.Sprint(stream.Length, " of ", stream.EntriesAdded), fmt.Sprint(size/1000, " kB"))
		}
		return nil
	})
}

// churn reads ever new products, each twice so that it is kept, while others are written. What the
// API cannot take of the writes on this machine is made up by SQL, which the relay puts in the journal.
func (b *bench) churn(ctx context.Context, in instance, database string, length time.Duration, batches *atomic.Int64) (byAPI, bySQL float64, err error) {
	var written, madeUp atomic.Int64
	readers := load{clients: 4, length: length, request: func(c *conn, _ int) error {
		path := batchPath(1 + int(batches.Add(1)-1)*batchSize%million)
		return errors.Join(c.get(path), c.get(path))
	}}
	writers := load{clients: 8, length: length, pace: 8 * time.Second / writesASecond, request: func(c *conn, _ int) error {
		written.Add(1)
		_, err := c.reprice(1 + c.random.IntN(million))
		return err
	}}
	err = b.stack.Primary.Session(ctx, database, func(db *pgx.Conn) error {
		start := time.Now()
		makeUp := load{clients: 1, length: length, pace: 20 * time.Millisecond, request: func(c *conn, _ int) error {
			owed := max(0, int64(time.Since(start).Seconds()*writesASecond)-written.Load()-madeUp.Load())
			updated, err := db.Exec(ctx, `UPDATE products SET stock = stock + 1 WHERE id > $1::bigint AND id <= $1::bigint + $2`, c.random.IntN(million), owed)
			madeUp.Add(updated.RowsAffected())
			return err
		}}
		return together(readers.job(ctx, nil, in), writers.job(ctx, nil, in), makeUp.job(ctx, nil, in))
	})
	return float64(written.Load()) / length.Seconds(), float64(madeUp.Load()) / length.Seconds(), err
}

// liveHeap returns the bytes that are left after collections. It takes two to empty a sync.Pool.
func liveHeap(ctx context.Context, in instance) (float64, error) {
	profiler := rig.NewClient(in.profiler(), "")
	defer profiler.Close()
	for range 2 {
		if _, err := profiler.Do(ctx, "GET", "/debug/pprof/heap?gc=1", ""); err != nil {
			return 0, err
		}
	}
	return in.Metric(ctx, "go_memstats_heap_alloc_bytes")
}
