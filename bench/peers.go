package main

import (
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"unsafe"

	rediscache "github.com/go-redis/cache/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"
	zerocache "github.com/zeromicro/go-zero/core/stores/cache"
	zeroredis "github.com/zeromicro/go-zero/core/stores/redis"
	"github.com/zeromicro/go-zero/core/syncx"

	"example.com/shelflife/internal/pattern"
)

// stored keeps the response as bytes, so that a peer pays for its own encoding
// but not for turning a product back into JSON.
type stored struct {
	Version int64
	Data    json.RawMessage
}

// openGoZero uses the cache as go-zero's generated models do: Take to read, Del after a write.
func openGoZero(url, prefix string, load readOne) (plain, error) {
	address, err := redis.ParseURL(url)
	if err != nil {
		return plain{}, err
	}
	client, err := zeroredis.NewRedis(zeroredis.RedisConf{Host: address.Addr, Pass: address.Password, Type: zeroredis.NodeType, NonBlock: true})
	if err != nil {
		return plain{}, err
	}
	node := zerocache.NewNode(client, syncx.NewSingleFlight(), zerocache.NewStat("bench"), sql.ErrNoRows, zerocache.WithExpiry(ttl))
	return plain{
		read: func(ctx context.Context, key string) (pattern.Row, error) {
			var value stored
			err := node.TakeCtx(ctx, &value, prefix+key, func(any) error {
				row, err := load(ctx, key)
				value = stored{row.Version, row.Data}
				return err
			})
			return pattern.Row{Key: key, Version: value.Version, Data: value.Data}, err
		},
		remove: func(ctx context.Context, key string) error { return node.DelCtx(ctx, prefix+key) },
	}, nil
}

// openGoRedisCache has a local tier with room for the whole catalog.
func openGoRedisCache(client redis.UniversalClient, prefix string, load readOne) plain {
	tiers := rediscache.New(&rediscache.Options{Redis: client, LocalCache: rediscache.NewTinyLFU(100_000, ttl)})
	return plain{
		read: func(ctx context.Context, key string) (pattern.Row, error) {
			var value stored
			err := tiers.Once(&rediscache.Item{Ctx: ctx, Key: prefix + key, Value: &value, TTL: ttl, Do: func(*rediscache.Item) (any, error) {
				row, err := load(ctx, key)
				return stored{row.Version, row.Data}, err
			}})
			return pattern.Row{Key: key, Version: value.Version, Data: value.Data}, err
		},
		remove: func(ctx context.Context, key string) error { return tiers.Delete(ctx, prefix+key) },
	}
}

// openRueidisAside has Redis push invalidations to a local tier, at the library's defaults. It stores
// strings, so the version goes in front of the response.
func openRueidisAside(url, prefix string, load readOne) (plain, error) {
	client, err := dialRueidisAside(url)
	if err != nil {
		return plain{}, err
	}
	return plain{
		read: func(ctx context.Context, key string) (pattern.Row, error) {
			text, err := client.Get(ctx, ttl, prefix+key, func(ctx context.Context, _ string) (string, error) {
				row, err := load(ctx, key)
				return string(append(binary.BigEndian.AppendUint64(nil, uint64(row.Version)), row.Data...)), err
			})
			if err != nil {
				return pattern.Row{}, err
			}
			value := unsafe.Slice(unsafe.StringData(text), len(text)) // Guarded pays for no copy either.
			return pattern.Row{Key: key, Version: int64(binary.BigEndian.Uint64(value)), Data: value[8:]}, nil
		},
		remove: func(ctx context.Context, key string) error { return client.Del(ctx, prefix+key) },
	}, nil
}

func dialRueidisAside(url string) (rueidisaside.CacheAsideClient, error) {
	options, err := rueidis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	return rueidisaside.NewClient(rueidisaside.ClientOption{ClientOption: options})
}
