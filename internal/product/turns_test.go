package product

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// On a fake clock, so the bounds are exact.
func TestWritersOfALockedRowShareFewTries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ts turns
		free, locked := ref{id: 1}, ref{id: 2}
		tries := 0
		done := make(chan time.Duration, 140)
		for range cap(done) { // baskets of both, ten a second for 14 s
			go func() {
				start := time.Now()
				err := ts.run(t.Context(), []ref{locked, free}, func(func(error)) error {
					tries++
					time.Sleep(lockTimeout)
					return &lockedError{ref: locked, cause: errors.New("timeout")}
				})
				if !isLocked(err) {
					t.Errorf("got %v, want the lock as the cause", err)
				}
				done <- time.Since(start)
			}()
			start := time.Now()
			if err := ts.run(t.Context(), []ref{free}, func(func(error)) error { return nil }); err != nil || time.Since(start) > lockTimeout {
				t.Errorf("the free product waited %v, and got %v", time.Since(start), err)
			}
			time.Sleep(100*time.Millisecond - time.Since(start))
		}
		for range cap(done) {
			if waited := <-done; waited < lockWait || waited > lockWait+maxPause+2*lockTimeout {
				t.Errorf("a writer waited %v", waited)
			}
		}
		if tries > 40 || len(ts.lines) != 0 {
			t.Errorf("%d tries in 17 s, and %d lines are left", tries, len(ts.lines))
		}
	})
}

func TestLineWaitsOnlyWhileItMoves(t *testing.T) {
	for name, tc := range map[string]struct {
		takes   time.Duration
		outcome error
		within  time.Duration
	}{
		"a long line that moves":    {100 * time.Millisecond, nil, 20 * time.Second},
		"a database that is silent": {writeTimeout, context.DeadlineExceeded, writeTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var ts turns
				start, results := time.Now(), make(chan error, 200)
				for range cap(results) {
					go func() {
						results <- ts.run(t.Context(), []ref{{id: 1}}, func(func(error)) error {
							time.Sleep(tc.takes)
							return tc.outcome
						})
					}()
				}
				for range cap(results) {
					if err := <-results; !errors.Is(err, tc.outcome) {
						t.Errorf("got %v, want %v", err, tc.outcome)
					}
				}
				if took := time.Since(start); took > tc.within {
					t.Errorf("the line took %v, want %v at most", took, tc.within)
				}
			})
		})
	}
}
