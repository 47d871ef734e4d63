package pg_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
)

// BenchmarkWatch updates a watched table and its unwatched twin in turn, and divides the median times.
func BenchmarkWatch(b *testing.B) {
	url, _ := stacktest.Database(b, stacktest.Shared(b))
	conn, err := pgx.Connect(b.Context(), url)
	stacktest.OK(b, err)
	defer conn.Close(b.Context())
	timed := func(sql string, args ...any) time.Duration {
		start := time.Now()
		_, err := conn.Exec(b.Context(), sql, args...)
		stacktest.OK(b, err)
		return time.Since(start)
	}
	for _, table := range []string{"plain", "watched"} {
		timed(fmt.Sprintf(`CREATE TABLE %[1]s (id bigint PRIMARY KEY, isbn text UNIQUE, author bigint, stock int); CREATE INDEX ON %[1]s (author);
			INSERT INTO %[1]s SELECT i, 'isbn-' || i, i %% 1000, 0 FROM generate_series(0, 99999) i; ANALYZE %[1]s`, table))
	}
	timed(pg.Watch("watched"))

	for _, size := range []struct{ name, where string }{{"one row", "id = $1"}, {"100000 rows", "id <> -1 - $1"}} {
		b.Run(size.name, func(b *testing.B) {
			var plain, watched []time.Duration
			for id := 0; b.Loop(); id = (id + 7919) % 100_000 {
				plain = append(plain, timed(`UPDATE plain SET stock = stock + 1 WHERE `+size.where, id))
				watched = append(watched, timed(`UPDATE watched SET stock = stock + 1 WHERE `+size.where, id))
			}
			median := func(times []time.Duration) float64 {
				slices.Sort(times)
				return float64(times[len(times)/2].Microseconds())
			}
			b.ReportMetric(median(plain), "plain-µs")
			b.ReportMetric(median(watched)/median(plain), "ratio")
		})
	}
}
