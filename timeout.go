package shelflife

import (
	"context"
	"errors"
	"fmt"
)

var (
	errLoadTimeout = errors.New("shelflife: the load took longer than Options.LoadTimeout")
	errLoadStuck   = errors.New("shelflife: a load has outlived Options.LoadTimeout: its loader must pass on its context, and not read its own key")
)

// boundWait frees the callers of a loader that ignores its context. They may have to wait for two rebuilds.
func (c *Cache[K, V]) boundWait(ctx context.Context) (context.Context, context.CancelFunc) {
	o := &c.hub.opts
	return context.WithTimeoutCause(ctx, max(2*(o.RebuildWait+o.LockWait+o.LoadTimeout), o.LoadTimeout), errLoadStuck)
}

// withCause names the limit of ours that has ended ctx, if one has.
func withCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && (errors.Is(cause, errLoadTimeout) || errors.Is(cause, errLoadStuck)) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}
