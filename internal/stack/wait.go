package stack

import (
	"context"
	"fmt"
	"time"
)

const pollInterval = 10 * time.Millisecond

// poll waits until a condition holds, its check fails, or the context ends.
func poll(ctx context.Context, what string, check func() (bool, error)) error {
	for {
		if holds, err := check(); holds || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}

// retry calls try until it succeeds or the context ends.
func retry(ctx context.Context, try func(context.Context) error) error {
	var last error
	err := poll(ctx, "an answer", func() (bool, error) {
		last = try(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%w (last attempt: %w)", context.Cause(ctx), last)
	}
	return nil
}
