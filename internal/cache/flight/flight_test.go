package flight

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

func TestLatecomersShareTheNextCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[int]
		var calls int
		proceed := make(chan struct{})
		count := func(context.Context) (int, error) {
			calls++
			<-proceed
			return calls, nil
		}
		type outcome struct {
			call   int
			shared bool
		}
		var got [3]outcome
		for i := range got {
			go func() { got[i].call, got[i].shared, _ = group.Do(t.Context(), "key", count) }()
			synctest.Wait()
		}
		close(proceed)
		synctest.Wait()

		if want := [3]outcome{{1, false}, {2, false}, {2, true}}; got != want {
			t.Errorf("got %v, want %v", got, want)
		}
		if len(group.next) != 0 {
			t.Errorf("the group still remembers %v", group.next)
		}
	})
}

func TestCallOutlivesItsCaller(t *testing.T) {
	var group Group[int]
	ctx, cancel := context.WithCancel(t.Context())
	left, seen := make(chan struct{}), make(chan error)
	_, _, err := group.Do(ctx, "key", func(ctx context.Context) (int, error) {
		cancel()
		<-left
		seen <- ctx.Err()
		return 0, nil
	})
	close(left)
	if inside := <-seen; !errors.Is(err, context.Canceled) || inside != nil {
		t.Errorf("the caller got %v, and the call saw %v", err, inside)
	}
}

func TestCallWhoseCallersHaveLeftIsNotMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[int]
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		_, _, _ = group.Do(t.Context(), "key", func(context.Context) (int, error) {
			_, _, err := group.Do(gone, "key", func(context.Context) (int, error) {
				t.Error("a call was made for nobody")
				return 0, nil
			})
			return 0, err
		})
		synctest.Wait()
	})
}

func TestPanicBecomesAnError(t *testing.T) {
	var group Group[int]
	_, _, err := group.Do(t.Context(), "key", func(context.Context) (int, error) { panic("boom") })
	if err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
}
