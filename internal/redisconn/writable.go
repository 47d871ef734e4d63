package redisconn

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// CheckWritable fails unless a master would accept an invalidation. It changes nothing:
// Redis refuses a script that may write before running it, and this one names no key.
func CheckWritable(ctx context.Context, master redis.Cmdable) error {
	return master.Eval(ctx, "#!lua flags=allow-oom\nreturn 1", nil).Err()
}

// IsReadOnly reports whether err comes from a Redis that answers, but takes no writes.
func IsReadOnly(err error) bool {
	return errors.Is(err, ErrReplica) || redis.IsReadOnlyError(err) || redis.IsNoReplicasError(err) || redis.HasErrorPrefix(err, "MISCONF")
}
