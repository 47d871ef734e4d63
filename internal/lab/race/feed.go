package race

import (
	"context"
	"slices"
	"sync"

	"example.com/shelflife/internal/pattern"
)

// feed is the relay's sink. It keeps what the relay decodes from the WAL until
// a script lets it through to the strategy's own sink.
type feed struct {
	mu   sync.Mutex
	rows []pattern.Row
}

func (f *feed) Invalidate(_ context.Context, rows ...pattern.Row) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rows = append(f.rows, rows...)
	return nil
}

// Purge is the one that a relay makes at its start, when there is nothing to purge.
func (f *feed) Purge(context.Context) error { return nil }

func (f *feed) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rows = nil
}

// await returns one change, once the relay has delivered it.
func (f *feed) await(ctx context.Context, key string, version int64) (row pattern.Row, err error) {
	err = await(ctx, "the relay", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		i := slices.IndexFunc(f.rows, func(row pattern.Row) bool { return row.Key == key && row.Version == version })
		if i >= 0 {
			row = f.rows[i]
		}
		return i >= 0
	})
	return row, err
}
