package shelflife

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2/stats"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/cache"
)

// mostReported bounds the statements and the problems that one cache remembers, as SQL may be built at run time.
const mostReported = 100

// A Report says what the hub's caches have done and found on this instance. Print it, or serve it to operators.
type Report struct {
	Caches []CacheReport
	// Unwatched lists the tables that loaders read and no trigger watches. Nothing that reads them is cached.
	// A table leaves the list when any later load finds it watched.
	Unwatched []string
}

// A CacheReport is one cache's part of a Report.
type CacheReport struct {
	Name string
	// Hits and Misses count keys, and Loads the calls of the loader.
	Hits, Misses, Loads uint64
	Statements          []StatementReport
	// Problems holds each error that was logged about this cache.
	Problems []string
}

// A StatementReport says what the last run of a statement depended on.
type StatementReport struct {
	SQL string
	// Dependencies has a line for each table, such as "public.books: rows by author_id".
	Dependencies []string
	// Coarse says, for each table on which it depends as a whole, why.
	Coarse []string
	// Uncached says why its result is not cached, or is empty.
	Uncached string
}

// Report returns what the caches have done and found so far.
func (h *Hub) Report() (report Report) {
	h.mu.Lock()
	keyspaces := maps.Clone(h.keyspaces)
	h.mu.Unlock()
	var runs []lastRun
	for _, name := range slices.Sorted(maps.Keys(keyspaces)) {
		if c, ok := keyspaces[name].(interface{ addTo(*Report) []lastRun }); ok {
			runs = append(runs, c.addTo(&report)...)
		}
	}
	report.Unwatched = unwatched(runs)
	return report
}

// unwatched lets the latest run that read a table decide, as the others may not run again after a repair.
func unwatched(runs []lastRun) []string {
	slices.SortFunc(runs, func(a, b lastRun) int { return a.at.Compare(b.at) })
	tables := map[string]string{}
	for _, run := range runs {
		for _, watched := range run.Tables {
			maps.DeleteFunc(tables, func(_, root string) bool { return root == watched.Name })
		}
		maps.Copy(tables, run.Unwatched)
	}
	return slices.Sorted(maps.Keys(tables))
}

func (r Report) String() string {
	var text strings.Builder
	for _, c := range r.Caches {
		fmt.Fprintf(&text, "%s: %d hits, %d misses, %d loads\n", c.Name, c.Hits, c.Misses, c.Loads)
		for _, s := range c.Statements {
			fmt.Fprintf(&text, "  %s\n", strings.Join(strings.Fields(s.SQL), " "))
			for _, dependency := range s.Dependencies {
				fmt.Fprintf(&text, "    depends on %s\n", dependency)
			}
			for _, why := range s.Coarse {
				fmt.Fprintf(&text, "    coarse: %s\n", why)
			}
			if s.Uncached != "" {
				fmt.Fprintf(&text, "    uncached: %s\n", s.Uncached)
			}
		}
		for _, problem := range c.Problems {
			fmt.Fprintf(&text, "  problem: %s\n", problem)
		}
	}
	return text.String()
}

// A ledger is what one cache remembers for a Report.
type ledger struct {
	reads *stats.Counter // striped, so that hits on several cores do not contend
	loads atomic.Uint64

	unencodable sync.Once

	mu         sync.Mutex
	statements map[string]lastRun
	problems   []string
}

type lastRun struct {
	cache.Statement
	tags []Key
	at   time.Time
}

func newLedger() ledger { return ledger{reads: stats.NewCounter(), statements: map[string]lastRun{}} }

func (l *ledger) count(tier Tier) {
	if tier == Near || tier == Redis {
		l.reads.RecordHits(1)
	} else {
		l.reads.RecordMisses(1)
	}
}

func (l *ledger) note(statements []cache.Statement, tags []Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, statement := range statements {
		if has(l.statements, statement.SQL) || len(l.statements) < mostReported {
			l.statements[statement.SQL] = lastRun{statement, tags, time.Now()}
		}
	}
}

// complain logs each problem once.
func (l *ledger) complain(log *slog.Logger, cache, problem string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.problems) < mostReported && !slices.Contains(l.problems, problem) {
		l.problems = append(l.problems, problem)
		log.Error("a cache does less than it could", "cache", cache, "problem", problem)
	}
}

// addTo also returns the runs that it described.
func (c *Cache[K, V]) addTo(report *Report) []lastRun {
	l := &c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	reads := l.reads.Snapshot()
	part := CacheReport{Name: c.name, Hits: reads.Hits, Misses: reads.Misses, Loads: l.loads.Load(), Problems: slices.Clone(l.problems)}
	for _, sql := range slices.Sorted(maps.Keys(l.statements)) {
		run := l.statements[sql]
		s := StatementReport{SQL: sql, Uncached: c.whyUncached(run.Statement)}
		for _, table := range run.Tables {
			on, coarse := describe(table, run.tags)
			if s.Dependencies = append(s.Dependencies, table.Name+": "+on); coarse != "" {
				s.Coarse = append(s.Coarse, table.Name+": "+coarse)
			}
		}
		part.Statements = append(part.Statements, s)
	}
	report.Caches = append(report.Caches, part)
	return slices.Collect(maps.Values(l.statements))
}

// describe puts appendTable into words.
func describe(table cache.Table, tags []Key) (on, coarse string) {
	for _, tag := range tags {
		if slices.Contains(table.Feeds, changes.Keyspace(tag.keyspace())) {
			return "the tag " + tag.keyspace(), ""
		}
	}
	switch {
	case table.Coarse != "":
		return "the whole table", table.Coarse
	case len(table.Rows) > mostRows:
		return "the whole table", fmt.Sprintf("the statement asks for over %d values", mostRows)
	}
	return "rows by " + strings.Join(table.Columns, " and "), ""
}
