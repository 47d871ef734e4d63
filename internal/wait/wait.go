// Package wait is time.Sleep with a context.
package wait

import (
	"context"
	"time"
)

// For reports false if ctx ended before d had passed.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
