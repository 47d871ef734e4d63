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

func sent[C redis.Cmder](ctx context.Context, l *Link, cmd C) C {
	_ = l.Send(ctx, Rebuilds, cmd) // The command has the error too.
	return cmd
}

func (c lockClient) SetNX(ctx context.Context, key string, value any, ttl time.Duration) *redis.BoolCmd {
	return sent(ctx, c.link, redis.NewBoolCmd(ctx, "set", key, value, "px", ttl.Milliseconds(), "nx"))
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
