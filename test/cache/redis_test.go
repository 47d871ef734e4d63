package cache_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
)

func (in *instance) entryName(id int64) string {
	in.Helper()
	var name atomic.Value
	start := fmt.Sprintf("%s:{price:%d}:", in.ID, id)
	in.OK(cache.Scan(in.Context(), in.DialRedis(), start, "", func(formats []string) error {
		for _, format := range formats {
			if format != "rw" && !strings.Contains(format, ":") {
				name.Store(start + format)
			}
		}
		return nil
	}))
	return name.Load().(string)
}

func TestEntryThatRedisBringsBackIsRefused(t *testing.T) {
	w := newWorld(t)
	in, client := w.start(), w.DialRedis()
	in.warm(1, 1)
	old := client.Get(t.Context(), in.entryName(1)).Val()
	in.write(1, 2)
	in.warm(1, 2)
	w.OK(client.Set(t.Context(), in.entryName(1), old, 0).Err())
	w.start().want(1, 2)
}

func TestDamagedEntryIsLoadedAgainAndReplaced(t *testing.T) {
	w := newWorld(t)
	first, client, ctx := w.start(), w.DialRedis(), t.Context()
	first.warm(1, 1)
	name := first.entryName(1)
	for _, damage := range []func(){
		func() { client.Set(ctx, name, "short", 0) },
		func() { client.SetRange(ctx, name, client.StrLen(ctx, name).Val()-6, "\xff\xfe") },
		func() { client.Del(ctx, name); client.HSet(ctx, name, "another", "type") },
	} {
		damage()
		in := w.start()
		in.wantTier(1, 1, shelflife.Miss)
		in.await(1, shelflife.StepStore, shelflife.OK)
		w.start().wantTier(1, 1, shelflife.Redis)
	}
}

func TestWithRedisDownHitsGoOnAndWritesShow(t *testing.T) {
	w := newPrivateWorld(t, stack.Options{})
	link, url := testkit.Proxy(t, w.Redis.URL())
	options, err := redis.ParseURL(url)
	w.OK(err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	cutOff := setup{redis: client, Options: shelflife.Options{RedisTimeout: 500 * time.Millisecond}}
	writer, reader := w.start(cutOff), w.start(cutOff)
	reader.want(1, 1)
	reader.want(2, 1)

	link.Freeze()
	w.OK(writer.hub.Write(t.Context(), func(context.Context, shelflife.Touch) error { w.commit(1, 2); return nil }, writer.prices.Key(1)))
	reader.wantTier(1, 2, shelflife.Bypass)
	reader.wantTier(1, 2, shelflife.Near)
	reader.wantTier(2, 1, shelflife.Near)
	w.eventually("the breaker to open", func() bool {
		return reader.want(100+w.loads.Load(), 0).Tier == shelflife.Bypass && reader.count(shelflife.StepLookup, shelflife.BreakerOpen) > 0
	})

	link.Thaw()
	link.Sever()
	w.eventually("a Sync to be answered", func() bool {
		w.OK(writer.hub.Sync(t.Context()))
		return writer.count(shelflife.StepSync, shelflife.OK) > 0
	})

	// Scripts are sent again, and a Redis that stores nothing says why.
	admin := w.Redis.Nodes()[0].Client()
	w.OK(admin.ScriptFlush(t.Context()).Err())
	w.eventually("Redis to pass its check", func() bool { return writer.hub.CheckRedis(t.Context()) == nil })
	w.OK(admin.Do(t.Context(), "config", "set", "maxmemory-policy", "noeviction", "maxmemory", "1").Err())
	w.eventually("the check to name the cause", func() bool { return strings.Contains(fmt.Sprint(writer.hub.CheckRedis(t.Context())), "OOM") })
	writer.write(2, 2)
	reader.want(2, 2)
}

func TestMadeUpKeysDoNotFillRedis(t *testing.T) {
	w := newWorld(t)
	in := w.start()
	nothing := shelflife.Define(in.hub, "nothing", func(context.Context, []int) (map[int]int, error) { return nil, nil })
	keys := make([]int, 20_000)
	for i := range keys {
		keys[i] = i
	}
	began := time.Now()
	_, err := nothing.GetMany(t.Context(), keys)
	w.OK(err)
	in.await(1, shelflife.StepStore, shelflife.OK)

	var stored atomic.Int64
	allowed := 1000 + time.Since(began).Milliseconds()
	w.OK(nothing.Scan(t.Context(), func(keys []int) error { stored.Add(int64(len(keys))); return nil }))
	if stored.Load() == 0 || stored.Load() > allowed {
		t.Errorf("%d of them were stored, where %d may be", stored.Load(), allowed)
	}
}
