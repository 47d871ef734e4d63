package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

// far measures warm reads again, with the servers across a network.
func (b *bench) far(ctx context.Context) error {
	for _, latency := range []time.Duration{time.Millisecond, 5 * time.Millisecond} {
		if err := b.across(ctx, latency, func() error {
			return b.compareReads(ctx, fmt.Sprint("Warm reads ", latency, " from the servers"), []contender{limit, goRedisCache, rueidisAside, guarded})
		}); err != nil {
			return err
		}
	}
	return nil
}

// across runs use with a proxy in front of each server, whose round trip is as near to latency as it can be set.
func (b *bench) across(ctx context.Context, latency time.Duration, use func() error) error {
	// A proxy's short waits each hold a thread, which must not be taken from the load.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 8))
	b.proxies = map[string]*rig.Proxy{}
	defer func() { b.proxies = nil }()
	for addr, url := range map[string]string{
		b.stack.Primary.Addr():          b.stack.Primary.URL(stack.Database),
		b.stack.Replica.Addr():          b.stack.Replica.URL(stack.Database),
		b.stack.Redis.Nodes()[0].Addr(): b.stack.Redis.URL(),
	} {
		proxy, _, err := rig.OpenProxy(url)
		if err != nil {
			return err
		}
		defer proxy.Close()
		b.proxies[addr] = proxy
	}

	// The first try shows what the proxy and the server add of their own, and the second takes that off.
	delay, measured := latency, time.Duration(0)
	for range 2 {
		for _, proxy := range b.proxies {
			proxy.Delay(rig.Requests, delay, 0) // One wait overshoots less than two halves would.
		}
		var err error
		if measured, err = b.ping(ctx); err != nil {
			return err
		}
		delay = max(0, delay-(measured-latency))
	}
	progress(fmt.Sprintf("asked for a round trip of %s; an idle PING takes %s", latency, ms(measured)))
	return use()
}

// reach returns the URL by which an instance is to reach a server.
func (b *bench) reach(url string) string {
	for addr, proxy := range b.proxies {
		url = strings.Replace(url, "@"+addr+"/", "@"+proxy.Addr()+"/", 1)
	}
	return url
}

// ping returns the median round trip to Redis, as an instance would reach it.
func (b *bench) ping(ctx context.Context) (time.Duration, error) {
	options, err := redis.ParseURL(b.reach(b.stack.Redis.URL()))
	if err != nil {
		return 0, err
	}
	client := redis.NewClient(options)
	defer client.Close()
	trips := make([]time.Duration, 101)
	for i := range trips {
		start := time.Now()
		if err := client.Ping(ctx).Err(); err != nil {
			return 0, err
		}
		trips[i] = time.Since(start)
	}
	slices.Sort(trips)
	return trips[len(trips)/2], nil
}
