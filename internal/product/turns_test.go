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
		free, locked := Ref{ID: 1}, Ref{ID: 2}
		tries := 0
		done := make(chan time.Duration, 140)
		for range cap(done) { // baskets of both, ten a second for 14 s
			go func() {
				start := time.Now()
				err := ts.run(t.Context(), []Ref{locked, free}, func(func(error)) error {
					tries++
					time.Sleep(LockTimeout)
					return &LockedError{Ref: locked, Cause: errors.New("timeout")}
				})
				if !IsLocked(err) {
					t.Errorf("got %v, want the lock as the cause", err)
				}
				done <- time.Since(start)
			}()
			start := time.Now()
			if err := ts.run(t.Context(), []Ref{free}, func(func(error)) error { return nil }); err != nil || time.Since(start) > LockTimeout {
				t.Errorf("the free product waited %v, and got %v", time.Since(start), err)
			}
			time.Sleep(100*time.Millisecond - time.Since(start))
		}
		for range cap(done) {
			if waited := <-done; waited < lockWait || waited > lockWait+maxPause+2*LockTimeout {
				t.Errorf("a writer waited %v", waited)
			}
		}
		if tries > 40 || ts.Len() != 0 {
			t.Errorf("%d tries in 17 s, and %d lines are left", tries, ts.Len())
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
		"a database that is silent": {10 * time.Second, context.DeadlineExceeded, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var ts turns
				start, results := time.Now(), make(chan error, 200)
				for range cap(results) {
					go func() {
						results <- ts.run(t.Context(), []Ref{{ID: 1}}, func(func(error)) error {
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
