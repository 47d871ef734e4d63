package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/testkit/rig"
)

// A conn is one client of the load.
type conn struct {
	*rig.Conn
	random *rand.Rand
}

// do takes any status but a success for an error.
func (c *conn) do(method, path, body string) (rig.Response, error) {
	answer, err := c.Do(method, path, body)
	if err == nil && answer.Status >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %.100s: %d %s", method, path, answer.Status, answer.Body)
	}
	return answer, err
}

func (c *conn) get(path string) error {
	_, err := c.do("GET", path, "")
	return err
}

func productPath(id int) string { return "/products/" + strconv.Itoa(id) }

// batchPath names batchSize products in a row.
func batchPath(first int) string {
	ids := make([]string, batchSize)
	for i := range ids {
		ids[i] = strconv.Itoa(first + i)
	}
	return "/products?ids=" + strings.Join(ids, ",")
}

const batchSize, connections = 100, 64

func (c *conn) restock(id int) error {
	_, err := c.do("POST", productPath(id)+"/stock-adjustments", `{"delta":1}`)
	return err
}

func (c *conn) newPrice() string { return fmt.Sprintf(`{"price_minor":%d}`, c.random.IntN(100_000)) }

func (c *conn) reprice(id int) (rig.Response, error) {
	return c.do("PATCH", productPath(id), c.newPrice())
}

// judgedRead is a read by id, before a judge.
func (c *conn) judgedRead(judge *rig.Judge, id int) error {
	read := judge.Begin(id)
	answer, err := c.do("GET", productPath(id), "")
	if err == nil {
		read.Saw(answer.Version(), answer.CacheStatus())
	}
	return err
}

func (c *conn) judgedWrite(judge *rig.Judge, id int) error {
	answer, err := c.reprice(id)
	judge.Acknowledge(id, answer.Version())
	return err
}

// A turn is what one spell of load measured.
type turn struct {
	rate     float64 // requests a second
	p50, p99 time.Duration
}

// A load is clients that each repeat a request, and wait for its answer.
type load struct {
	clients int
	length  time.Duration // zero leaves the end to limit
	limit   int           // on each client's requests; zero leaves the end to length
	pace    time.Duration // between the starts of one client's requests; zero is at once
	request func(c *conn, n int) error
}

// gets is a load of GETs.
func gets(clients int, length time.Duration, path func(*rand.Rand) string) load {
	return load{clients: clients, length: length, request: func(c *conn, _ int) error { return c.get(path(c.random)) }}
}

func always[T int | string](value T) func(*rand.Rand) T { return func(*rand.Rand) T { return value } }

func between(first, last int) func(*rand.Rand) int {
	return func(random *rand.Rand) int { return first + random.IntN(last-first+1) }
}

func pathOf(pick func(*rand.Rand) int) func(*rand.Rand) string {
	return func(random *rand.Rand) string { return productPath(pick(random)) }
}

// errDone, from a request, ends its client early.
var errDone = errors.New("done")

// longestLoad bounds one that has only a limit.
const longestLoad = 10 * time.Minute

// loads counts the loads so far, so that none repeats another's random choices.
var loads atomic.Uint64

// on spreads the clients over the instances.
func (l load) on(ctx context.Context, instances ...instance) (turn, error) {
	conns, seed := make([]*conn, l.clients), loads.Add(1)
	for i := range conns {
		c, err := instances[i%len(instances)].Dial()
		if err != nil {
			return turn{}, err
		}
		conns[i] = &conn{c, rand.New(rand.NewPCG(seed, uint64(i)))}
		defer func() { _ = conns[i].Close() }() // A request may have replaced it.
	}
	length, limit := cmp.Or(l.length, longestLoad), cmp.Or(l.limit, math.MaxInt)

	latencies := make([][]time.Duration, l.clients)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i, c := range conns {
		group.Go(func() error {
			var mine []time.Duration
			for sent := time.Now(); len(mine) < limit && (len(mine) == 0 || sent.Sub(start) < length) && ctx.Err() == nil; {
				if l.pace > 0 {
					time.Sleep(l.pace*time.Duration(len(mine)*l.clients+i)/time.Duration(l.clients) - sent.Sub(start))
					sent = time.Now()
				}
				err := l.request(c, len(mine))
				answered := time.Now()
				if mine, sent = append(mine, answered.Sub(sent)), answered; errors.Is(err, errDone) {
					break
				} else if err != nil {
					return err
				}
			}
			latencies[i] = mine
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return turn{}, err
	}
	return turnOf(time.Since(start), slices.Concat(latencies...)), nil
}

func turnOf(elapsed time.Duration, latencies []time.Duration) turn {
	slices.Sort(latencies)
	n := len(latencies)
	return turn{float64(n) / elapsed.Seconds(), latencies[n/2], latencies[n*99/100]}
}

// together runs loads, or anything else, side by side.
func together(jobs ...func() error) error {
	var group errgroup.Group
	for _, job := range jobs {
		group.Go(job)
	}
	return group.Wait()
}

// job is l.on for together. It stores the figures in result, if that is not nil.
func (l load) job(ctx context.Context, result *turn, instances ...instance) func() error {
	return func() (err error) {
		*cmp.Or(result, new(turn)), err = l.on(ctx, instances...)
		return err
	}
}

// interleave gives each of n contenders a turn in every round, starting each
// round with another, and returns each one's typical figures.
func (b *bench) interleave(n int, take func(i int) (turn, error)) ([]turn, error) {
	rounds := make([][]turn, b.Rounds)
	for round := range rounds {
		rounds[round] = make([]turn, n)
		for k := range n {
			var err error
			i := (round + k) % n
			if rounds[round][i], err = take(i); err != nil {
				return nil, err
			}
		}
	}
	typicals := make([]turn, n)
	for i := range typicals {
		typicals[i] = turn{
			rate: typical(rounds, i, func(t turn) float64 { return t.rate }),
			p50:  typical(rounds, i, func(t turn) time.Duration { return t.p50 }),
			p99:  typical(rounds, i, func(t turn) time.Duration { return t.p99 }),
		}
	}
	return typicals, nil
}

// typical is the first contender's median, times the median of contender i's ratios to
// it. A shared machine's speed drifts from round to round, which ratios within one cancel.
func typical[T float64 | time.Duration](rounds [][]turn, i int, figure func(turn) T) T {
	var firsts, ratios []float64
	for _, turns := range rounds {
		if first := float64(figure(turns[0])); first > 0 {
			firsts, ratios = append(firsts, first), append(ratios, float64(figure(turns[i]))/first)
		}
	}
	return T(median(firsts) * median(ratios))
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// repeat is a load of one client that is not HTTP.
func repeat(length, pace time.Duration, do func(n int) error) (turn, error) {
	var latencies []time.Duration
	start := time.Now()
	for n := 0; n == 0 || time.Since(start) < length; n++ {
		sent := time.Now()
		if err := do(n); err != nil {
			return turn{}, err
		}
		latencies = append(latencies, time.Since(sent))
		time.Sleep(pace - time.Since(sent))
	}
	return turnOf(time.Since(start), latencies), nil
}

// probe makes a load a light one, for timing what a bystander gets.
func probe(l load) load {
	l.pace = 20 * time.Millisecond
	return l
}
