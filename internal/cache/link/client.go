package link

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// ForLocks returns the client, with the commands that locks use sent through
// the lane of rebuilds. Else each waiting miss would take a connection.
func (l *Link) ForLocks() redis.UniversalClient { return lockClient{l.client, l} }

type lockClient struct {
	redis.UniversalClient
	link *Link
}

func sent[C redis.Cmder](ctx context.Context, l *Link, cmd C, followers ...redis.Cmder) C {
	_ = l.Send(ctx, Rebuilds, append([]redis.Cmder{cmd}, followers...)...) // Each command has its error too.
	return cmd
}

// Followers returns the commands that run after a try at a mutex, in the same round trip. If the try
// has succeeded, the key mutex holds the text holder. Their keys must be in the mutex's Cluster slot.
type Followers func(mutex, holder string) []redis.Cmder

type followersKey struct{}

// WithFollowers returns a context in which each try at a mutex has followers.
func WithFollowers(ctx context.Context, followers Followers) context.Context {
	return context.WithValue(ctx, followersKey{}, followers)
}

// SetNX is how redsync tries a mutex.
func (c lockClient) SetNX(ctx context.Context, key string, value any, ttl time.Duration) *redis.BoolCmd {
	cmd := redis.NewBoolCmd(ctx, "set", key, value, "px", ttl.Milliseconds(), "nx")
	if followers, ok := ctx.Value(followersKey{}).(Followers); ok {
		return sent(ctx, c.link, cmd, followers(key, value.(string))...)
	}
	return sent(ctx, c.link, cmd)
}

func (c lockClient) HDel(ctx context.Context, key string, fields ...string) *redis.IntCmd {
	args := []any{"hdel", key}
	for _, field := range fields {
		args = append(args, field)
	}
	return sent(ctx, c.link, redis.NewIntCmd(ctx, args...))
}

func (c lockClient) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return sent(ctx, c.link, evalCmd(ctx, "eval", script, keys, args))
}

func (c lockClient) EvalSha(ctx context.Context, hash string, keys []string, args ...any) *redis.Cmd {
	return sent(ctx, c.link, evalCmd(ctx, "evalsha", hash, keys, args))
}
