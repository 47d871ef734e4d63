package link

import (
	"context"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// sources holds the text of each Script, by its hash.
var sources sync.Map

// Script is Lua that works on one key.
type Script struct{ hash string }

// NewScript returns a script that a Link loads whenever Redis lacks it.
func NewScript(source string) Script {
	hash := redis.NewScript(source).Hash()
	sources.Store(hash, source)
	return Script{hash}
}

// Cmd returns one run of the script, to Send. The arguments are go-redis's.
func (s Script) Cmd(ctx context.Context, key string, args ...any) *redis.Cmd {
	return evalCmd(ctx, "evalsha", s.hash, []string{key}, args)
}

func evalCmd(ctx context.Context, name, script string, keys []string, args []any) *redis.Cmd {
	all := append(make([]any, 0, 3+len(keys)+len(args)), name, script, len(keys))
	for _, key := range keys {
		all = append(all, key)
	}
	return redis.NewCmd(ctx, append(all, args...)...)
}

// resendForgotten runs the scripts that Redis did not know again, with their
// source. In a pipeline, go-redis does not.
func (m *master) resendForgotten(ctx context.Context, cmds []redis.Cmder) error {
	var forgotten []*redis.Cmd
	var again []redis.Cmder
	for _, cmd := range cmds {
		if !redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") {
			continue
		}
		if source, ours := sources.Load(cmd.Args()[1]); ours {
			forgotten = append(forgotten, cmd.(*redis.Cmd))
			again = append(again, redis.NewCmd(ctx, slices.Concat([]any{"eval", source}, cmd.Args()[2:])...))
		}
	}
	if again == nil {
		return nil
	}
	err := m.pipeline(ctx, again)
	for i, cmd := range forgotten {
		cmd.SetVal(again[i].(*redis.Cmd).Val())
		cmd.SetErr(again[i].Err())
	}
	return err
}
