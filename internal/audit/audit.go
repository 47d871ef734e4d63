// Package audit compares what caches hold with what the database holds.
package audit

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/shelflife"
)

// pageSize keeps one comparison within the timeouts of Redis and Postgres.
const pageSize = 200

// Mismatch is an entry that differs from what a load gives, in version or in bytes.
type Mismatch struct {
	// Kind is what its Subject calls a value.
	Kind           string
	Cached, Actual shelflife.Entry

	describe func(shelflife.Entry) string
}

func (m Mismatch) String() string {
	cached, actual := m.describe(m.Cached), m.describe(m.Actual)
	if cached == actual {
		return fmt.Sprintf("%s %q: cache and primary both have %s, but the bytes differ", m.Kind, m.Cached.Key, cached)
	}
	return fmt.Sprintf("%s %q: the cache has %s, and the primary %s", m.Kind, m.Cached.Key, cached, actual)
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

// Keys returns what to invalidate to repair the mismatches.
func (r Report) Keys() []shelflife.Key {
	keys := make([]shelflife.Key, len(r.Mismatches))
	for i, m := range r.Mismatches {
		keys[i] = m.Cached.Key
	}
	return keys
}

// Auditor audits some caches.
type Auditor struct {
	Subjects []Subject
	// Grace runs before the second look, if one is needed. It should outlast
	// the gap between a commit and its invalidation. See Sleep.
	Grace func(context.Context) error
	// Progress hears the running count of checked entries.
	Progress func(checked int)
}

// Sleep returns a Grace that waits for so long.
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
func (a Auditor) Run(ctx context.Context) (report Report, err error) {
	var suspects int
	var rechecks []recheck
	for _, subject := range a.Subjects {
		differing, again, err := subject(ctx, func(checked int) {
			report.Checked += checked
			a.Progress(report.Checked)
		})
		if err != nil {
			return report, err
		}
		suspects, rechecks = suspects+differing, append(rechecks, again)
	}
	if suspects == 0 {
		return report, nil
	}

	if err := a.Grace(ctx); err != nil {
		return report, err
	}
	for _, again := range rechecks {
		lasting, err := again(ctx)
		if err != nil {
			return report, err
		}
		report.Mismatches = append(report.Mismatches, lasting...)
	}
	slices.SortFunc(report.Mismatches, func(a, b Mismatch) int { return strings.Compare(a.Cached.Key.String(), b.Cached.Key.String()) })
	report.InFlight = suspects - len(report.Mismatches)
	return report, nil
}

// A Subject takes the first look at one cache. It counts the entries that differ, and returns the second look.
type Subject func(ctx context.Context, checked func(int)) (differing int, again recheck, err error)

type recheck func(context.Context) ([]Mismatch, error)

// Of returns the subject of a cache. describe says in a few words what an entry that is Found holds.
func Of[K comparable, V any](kind string, cache *shelflife.Cache[K, V], describe func(shelflife.Entry) string) Subject {
	describeAny := func(e shelflife.Entry) string {
		if !e.Found {
			return "no such row"
		}
		return describe(e)
	}
	return func(ctx context.Context, checked func(int)) (int, recheck, error) {
		var mu sync.Mutex
		suspects := map[K]shelflife.Entry{}
		err := cache.Scan(ctx, func(keys []K) error {
			mu.Lock()
			defer mu.Unlock()
			n, err := compare(ctx, cache, keys, func(key K, cached, _ shelflife.Entry) { suspects[key] = cached })
			checked(n)
			return err
		})
		return len(suspects), func(ctx context.Context) (lasting []Mismatch, err error) {
			_, err = compare(ctx, cache, slices.Collect(maps.Keys(suspects)), func(key K, cached, actual shelflife.Entry) {
				if same(cached, suspects[key]) {
					lasting = append(lasting, Mismatch{kind, cached, actual, describeAny})
				}
			})
			return lasting, err
		}, err
	}
}

// compare counts the keys that have data, and passes on those that differ.
func compare[K comparable, V any](ctx context.Context, cache *shelflife.Cache[K, V], keys []K, differs func(key K, cached, actual shelflife.Entry)) (checked int, err error) {
	for page := range slices.Chunk(keys, pageSize) {
		cached, err := cache.Peek(ctx, page)
		if err != nil {
			return checked, fmt.Errorf("read the cache: %w", err)
		}
		actual, err := cache.Expect(ctx, page)
		if err != nil {
			return checked, fmt.Errorf("read the primary: %w", err)
		}
		for i, entry := range cached {
			if !entry.Cached {
				continue
			}
			if checked++; !same(entry, actual[i]) {
				differs(page[i], entry, actual[i])
			}
		}
	}
	return checked, nil
}

func same(a, b shelflife.Entry) bool {
	return a.Version == b.Version && bytes.Equal(a.Data, b.Data)
}
