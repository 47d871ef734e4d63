package shelflife_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack/stacktest"
)

type flat struct {
	ID          int64
	Name, Email string
	Orders      int
}

type withSlice struct {
	ID        int64
	Name      string
	Addresses []string
}

// BenchmarkNearHit gives the cost of a typed hit as a multiple of the byte cache's.
// The two take turns, so that a machine that slows down slows both.
func BenchmarkNearHit(b *testing.B) {
	b.Run("flat", func(b *testing.B) { nearHit(b, flat{42, "Lan", "lan@example.com", 3}) })
	b.Run("with a slice", func(b *testing.B) { nearHit(b, withSlice{42, "Lan", []string{"Hanoi", "Hue"}}) })
}

func nearHit[V any](b *testing.B, value V) {
	servers := stacktest.Shared(b)
	client, err := redisconn.Open(redisconn.Options{URL: servers.Redis.URL(), CAFile: servers.Redis.CAFile()})
	stacktest.OK(b, err)
	defer client.Close()

	hub, err := shelflife.New(client, shelflife.Options{Prefix: rand.Text()})
	stacktest.OK(b, err)
	defer hub.Close()
	typed := shelflife.Define(hub, "value", func(context.Context, []int64) (map[int64]V, error) {
		return map[int64]V{4242: value}, nil
	})
	bytes, err := cache.New(client, func(_ context.Context, keys []string) ([]cache.Row, error) {
		data, err := json.Marshal(value)
		return []cache.Row{{Key: keys[0], Version: 1, Data: data}}, err
	}, cache.Options{Prefix: rand.Text(), NearTTL: shelflife.DefaultNearTTL, TrustJournal: true})
	stacktest.OK(b, err)
	defer bytes.Close()

	const turn = 1000
	var typedTook, bytesTook time.Duration
	for ctx, id := b.Context(), int64(4242); b.Loop(); {
		start := time.Now()
		for n := 0; n < turn && err == nil; n++ {
			_, err = typed.Get(ctx, id)
		}
		between := time.Now()
		for n := 0; n < turn && err == nil; n++ {
			_, err = bytes.Read(ctx, strconv.FormatInt(id, 10))
		}
		typedTook, bytesTook = typedTook+between.Sub(start), bytesTook+time.Since(between)
	}
	stacktest.OK(b, err)
	b.ReportMetric(float64(typedTook.Nanoseconds())/float64(b.N*turn), "ns/op")
	b.ReportMetric(float64(typedTook)/float64(bytesTook), "×bytes")
}
