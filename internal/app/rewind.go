package app

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/shelflife/internal/wait"
)

const (
	rewindInterval = time.Second
	// rewindMemory is how long Redis keeps the count for instances that start later.
	rewindMemory = 7 * 24 * time.Hour
)

// A rewindWatch keeps old ETags from matching after one kind of restore. Files that were copied while
// Postgres was shut down look to Postgres like a clean restart, so its triggers cannot tell that writes
// are lost. Only the count of transactions shows it, by going back. The cache needs none of this.
type rewindWatch struct {
	catalog *Catalog

	started time.Time // of the server, at the last look
	count   int64
}

// watchForRewinds looks now, every second from then on, and a last time in stop.
func (a *App) watchForRewinds(ctx context.Context) (stop func()) {
	watch := &rewindWatch{catalog: a.catalog}
	ctx = context.WithoutCancel(ctx)
	look := func() {
		if err := watch.look(ctx); err != nil {
			a.log.Debug("could not check whether the database has been restored", "cause", err)
		}
	}
	look()
	running, cancel := context.WithCancel(ctx)
	var looking sync.WaitGroup
	looking.Go(func() {
		for wait.For(running, rewindInterval) {
			look()
		}
		look()
	})
	return func() { cancel(); looking.Wait() }
}

func (w *rewindWatch) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*rewindInterval)
	defer cancel()
	c, key := w.catalog, w.catalog.Prefix+":transactions"
	var started time.Time
	var count int64
	err := c.DB.Control.QueryRow(ctx, `SELECT pg_postmaster_start_time(), pg_snapshot_xmax(pg_current_snapshot())::text::bigint`).Scan(&started, &count)
	if err != nil {
		return err
	}
	if !started.Equal(w.started) {
		var shared struct{ started, count int64 }
		text, _ := c.Redis.Get(ctx, key).Result() // Without Redis, this instance's own count must do.
		if _, err := fmt.Sscan(text, &shared.started, &shared.count); err == nil && shared.started != started.UnixMicro() {
			w.count = max(w.count, shared.count)
		}
		if count < w.count { // The next write then makes ids and versions jump.
			if _, err := c.DB.Control.Exec(ctx, `DELETE FROM catalog_unbroken`); err != nil {
				return err
			}
		}
	}
	w.started, w.count = started, count
	return c.Redis.Set(ctx, key, fmt.Sprint(started.UnixMicro(), count), rewindMemory).Err()
}
