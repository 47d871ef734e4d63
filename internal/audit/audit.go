// Package audit compares what the cache holds with what the primary holds.
package audit

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/shelflife/internal/cache"
)

// pageSize keeps one comparison within the timeouts of Redis and Postgres.
const pageSize = 200

// Mismatch is a cached row that differs from the primary's, in version or in bytes.
type Mismatch struct {
	Cached, Actual cache.Row
}

func (m Mismatch) String() string {
	if m.Cached.Version == m.Actual.Version {
		return fmt.Sprintf("%q: cache and primary both have %s, but the bytes differ", m.Cached.Key, describe(m.Cached))
	}
	return fmt.Sprintf("%q: the cache has %s, and the primary %s", m.Cached.Key, describe(m.Cached), describe(m.Actual))
}

func describe(row cache.Row) string {
	if !row.Found() {
		return "no such row"
	}
	return fmt.Sprintf("version %d", row.Version)
}

// Report is the outcome of an audit.
type Report struct {
	// Checked counts the entries that had data. Redis may list one twice.
	Checked int
	// InFlight counts the differences that went away within the grace period.
	InFlight int
	// Mismatches are the ones that lasted, in order of key.
	Mismatches []Mismatch
}

// Auditor audits one cache.
type Auditor struct {
	Cache *cache.Cache
	// Primary must read the primary itself.
	Primary cache.Loader
	// Settle runs before the second look, if one is needed. It should outlast
	// the gap between a commit and its invalidation. See Sleep.
	Settle func(context.Context) error
	// Progress hears the running count of checked entries.
	Progress func(checked int)
}

// Sleep returns a Settle that waits for grace.
func Sleep(grace time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(grace):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Run looks at every entry, and again at those that differ. A write in flight
// differs too, but only until its invalidation: a mismatch lasts if the very
// same entry is still there the second time.
func (a Auditor) Run(ctx context.Context) (Report, error) {
	var report Report
	var mu sync.Mutex
	suspects := map[string]cache.Row{}
	err := a.Cache.Keys(ctx, func(keys []string) error {
		mu.Lock()
		defer mu.Unlock()
		checked, err := a.compare(ctx, keys, func(m Mismatch) { suspects[m.Cached.Key] = m.Cached })
		report.Checked += checked
		a.Progress(report.Checked)
		return err
	})
	if err != nil || len(suspects) == 0 {
		return report, err
	}

	if err := a.Settle(ctx); err != nil {
		return report, err
	}
	_, err = a.compare(ctx, slices.Sorted(maps.Keys(suspects)), func(m Mismatch) {
		if same(m.Cached, suspects[m.Cached.Key]) {
			report.Mismatches = append(report.Mismatches, m)
		}
	})
	report.InFlight = len(suspects) - len(report.Mismatches)
	return report, err
}

// Repair invalidates the mismatched entries.
func (a Auditor) Repair(ctx context.Context, mismatches []Mismatch) error {
	rows := make([]cache.Row, len(mismatches))
	for i, m := range mismatches {
		rows[i] = m.Actual
	}
	return a.Cache.Invalidate(ctx, rows...)
}

// compare counts the keys that have data, and passes on those that differ.
func (a Auditor) compare(ctx context.Context, keys []string, differs func(Mismatch)) (checked int, err error) {
	for page := range slices.Chunk(keys, pageSize) {
		entries, err := a.Cache.Peek(ctx, page)
		if err != nil {
			return checked, fmt.Errorf("read the cache: %w", err)
		}
		rows, err := a.Primary(ctx, page)
		if err != nil {
			return checked, fmt.Errorf("read the primary: %w", err)
		}
		actual := make(map[string]cache.Row, len(rows))
		for _, row := range rows {
			actual[row.Key] = row
		}
		for _, entry := range entries {
			if entry.Tier != cache.Redis {
				continue
			}
			checked++
			row, found := actual[entry.Key]
			if !found {
				row = cache.Row{Key: entry.Key, Version: cache.Absent}
			}
			if !same(entry.Row, row) {
				differs(Mismatch{Cached: entry.Row, Actual: row})
			}
		}
	}
	return checked, nil
}

func same(a, b cache.Row) bool {
	return a.Version == b.Version && bytes.Equal(a.Data, b.Data)
}
