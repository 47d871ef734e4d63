package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/maypok86/otter/v2"
	"github.com/viccon/sturdyc"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

// A flat value holds no slice, map or pointer, so handing it out copies nothing else.
type flat struct {
	ID, Price int64
	Name      string
}

// hotKeys is how many keys the hits go round.
const hotKeys = 128

// A getter reads one of the hot keys in this process.
type getter struct {
	name string
	get  func(key int) error
}

// get measures a hit with no HTTP around it.
func (b *bench) get(ctx context.Context) error {
	remote, err := dialRueidisAside(b.stack.Redis.URL())
	if err != nil {
		return err
	}
	defer remote.Close()
	bare, sturdy := otter.Must(&otter.Options[int, flat]{MaximumSize: 100_000}), sturdyc.New[flat](100_000, 16, ttl, 10)
	var names [hotKeys]string
	for key := range names {
		names[key] = fmt.Sprint("get:", key)
		bare.Set(key, flat{})
	}

	return b.withHubs(ctx, 1, func(_ *pgxpool.Pool, db *pg.DB, hub *shelflife.Hub) error {
		ours := shelflife.Define(hub, "flat", pg.One(db, func(ctx context.Context, q pg.Querier, id int64) (v flat, err error) {
			err = q.QueryRow(ctx, `SELECT id, price_minor, name FROM products WHERE id = $1`, id).Scan(&v.ID, &v.Price, &v.Name)
			return v, err
		}))
		return b.compareGets([]getter{
			{"otter alone", func(key int) error {
				if _, ok := bare.GetIfPresent(key); !ok {
					return errors.New("otter lost a key")
				}
				return nil
			}},
			{"sturdyc", func(key int) error {
				_, err := sturdy.GetOrFetch(ctx, names[key], func(context.Context) (flat, error) { return flat{}, nil })
				return err
			}},
			{"rueidisaside, not decoded", func(key int) error {
				_, err := remote.Get(ctx, ttl, names[key], func(context.Context, string) (string, error) { return "flat", nil })
				return err
			}},
			{string(guarded), func(key int) error {
				_, err := ours.Get(ctx, int64(1+key))
				return err
			}},
		})
	})
}

// compareGets divides the last getter's time by the first's.
func (b *bench) compareGets(field []getter) error {
	cores := []int{1, runtime.GOMAXPROCS(0)}
	turns, err := b.interleave(len(field)*len(cores), func(i int) (turn, error) {
		g := field[i/len(cores)]
		if _, err := g.spin(1, 0); err != nil { // loads the keys
			return turn{}, err
		}
		return g.spin(cores[i%len(cores)], b.Turn)
	})
	if err != nil {
		return err
	}
	table("A hit in process: its time on each core", "", "One core", fmt.Sprint(cores[1], " cores"), "Allocations")
	var allocations float64
	for i, g := range field {
		allocations = testing.AllocsPerRun(10_000, func() { _ = g.get(1) })
		row(g.name, whole(1e9/turns[2*i].rate)+" ns", whole(1e9*float64(cores[1])/turns[2*i+1].rate)+" ns", whole(allocations))
	}
	ours := turns[len(turns)-2:]
	b.atMost(2, turns[0].rate/ours[0].rate, "Get in process ÷ otter alone, on one core")
	b.atMost(2, turns[1].rate/ours[1].rate, "Get in process ÷ otter alone, on all cores")
	b.atMost(0, allocations, "Allocations in that Get")
	return nil
}

// spin goes round the keys at least once on each goroutine.
func (g getter) spin(goroutines int, length time.Duration) (turn, error) {
	var hits atomic.Int64
	start := time.Now()
	err := together(slices.Repeat([]func() error{func() error {
		for n := hotKeys; ; n += hotKeys {
			for key := range hotKeys {
				if err := g.get(key); err != nil {
					return err
				}
			}
			if time.Since(start) >= length {
				hits.Add(int64(n))
				return nil
			}
		}
	}}, goroutines)...)
	return turn{rate: float64(hits.Load()) / time.Since(start).Seconds()}, err
}

var reportedRatio = regexp.MustCompile(`([\d.]+) ratio`)

// watch takes what the triggers add to an UPDATE from the benchmark that lives beside their tests.
func (b *bench) watch(ctx context.Context) error {
	for _, size := range []struct {
		name   string
		runs   int
		target float64
	}{{"one row", 1000 * b.Rounds, 1.2}, {"100000 rows", (b.Rounds + 1) / 2, 1.5}} {
		out, err := exec.CommandContext(ctx, "go", "test", "-C=..", "-vet=off", "-run=-", "-bench=Watch$/"+strings.ReplaceAll(size.name, " ", "_"),
			fmt.Sprintf("-benchtime=%dx", size.runs), "./test/pg").CombinedOutput()
		match := reportedRatio.FindSubmatch(out)
		if err != nil || match == nil {
			return fmt.Errorf("BenchmarkWatch gave no ratio: %s", out)
		}
		measured, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			return err
		}
		b.atMost(size.target, measured, "An UPDATE of "+size.name+" with Watch ÷ without")
	}
	return nil
}
