package httpapi

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// longestPass is several times what a cached batch takes. A slower one is waiting for the database or for its client.
const longestPass = time.Millisecond

// A throttle keeps large responses from taking every processor. Go runs goroutines
// in order of arrival, so a read of one product would otherwise wait behind them all.
type throttle chan struct{}

func newThrottle() throttle { return make(throttle, max(1, runtime.GOMAXPROCS(0)-1)) }

// pass waits for a place, which it holds until done is called or for longestPass.
func (t throttle) pass(ctx context.Context) (done func()) {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	leave := sync.OnceFunc(func() { <-t })
	overdue := time.AfterFunc(longestPass, leave)
	return func() { overdue.Stop(); leave() }
}
