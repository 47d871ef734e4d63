package cdc

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

// redisMasters names the past of every Redis master. It gives agreed, and an error, if any of them does not answer.
func redisMasters(ctx context.Context, client redis.UniversalClient, agreed string) (string, error) {
	var mu sync.Mutex
	var ids []string
	err := cache.EachMaster(ctx, client, func(master redis.Cmdable) error {
		info, err := master.Info(ctx, "replication").Result()
		_, rest, _ := strings.Cut(info, "master_replid:")
		id, _, _ := strings.Cut(rest, "\r\n")
		mu.Lock()
		defer mu.Unlock()
		ids = append(ids, id)
		return err
	})
	if err != nil {
		return agreed, err
	}
	slices.Sort(ids)
	return strings.Join(ids, ","), nil
}
