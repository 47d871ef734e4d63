package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// A conn is a keep-alive HTTP connection that does as little as it can. It
// shares the cores with the server, and net/http's client would hide the differences.
type conn struct {
	net.Conn
	reader  *bufio.Reader
	request []byte
	random  *rand.Rand
}

func dial(addr string, seed int) (*conn, error) {
	c, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, reader: bufio.NewReader(c), random: rand.New(rand.NewPCG(uint64(seed), 0))}, nil
}

// do returns the version in the response's ETag, if it has one. Any status but 200 is an error.
func (c *conn) do(method, path, body string) (version int64, err error) {
	r := append(append(append(c.request[:0], method...), ' '), path...)
	r = append(r, " HTTP/1.1\r\nHost: localhost\r\nContent-Length: "...)
	c.request = append(append(strconv.AppendInt(r, int64(len(body)), 10), "\r\n\r\n"...), body...)
	if _, err := c.Write(c.request); err != nil {
		return 0, err
	}

	line, err := c.reader.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
		err = fmt.Errorf("%s %s: %s", method, path, bytes.TrimSpace(line))
	}
	var length int
	for err == nil && len(line) > len("\r\n") {
		line, err = c.reader.ReadSlice('\n')
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		} else if value, ok := bytes.CutPrefix(line, []byte("Etag: ")); ok {
			version, err = strconv.ParseInt(string(bytes.Trim(value, "\"\r\n")), 10, 64)
		}
	}
	if err == nil {
		_, err = c.reader.Discard(length)
	}
	return version, err
}

func productPath(id int) string { return "/products/" + strconv.Itoa(id) }

func (c *conn) read(id int) (version int64, err error) { return c.do("GET", productPath(id), "") }

func (c *conn) reprice(id int) (version int64, err error) {
	return c.do("PATCH", productPath(id), fmt.Sprintf(`{"price_minor":%d}`, c.random.IntN(100_000)))
}

// A turn is what one spell of load measured.
type turn struct {
	rate     float64 // requests a second
	p50, p99 time.Duration
}

// drive repeats request on each of several connections, each waiting for its
// last answer, until the time is up or it has made limit requests.
func drive(ctx context.Context, addr string, connections int, length time.Duration, limit int, request func(c *conn, n int) error) (turn, error) {
	conns := make([]*conn, connections)
	for i := range conns {
		c, err := dial(addr, i)
		if err != nil {
			return turn{}, err
		}
		defer c.Close()
		conns[i] = c
	}

	latencies := make([][]time.Duration, connections)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i, c := range conns {
		group.Go(func() error {
			var mine []time.Duration
			for sent := time.Now(); len(mine) < limit && (len(mine) == 0 || sent.Sub(start) < length) && ctx.Err() == nil; {
				if err := request(c, len(mine)); err != nil {
					return err
				}
				answered := time.Now()
				mine, sent = append(mine, answered.Sub(sent)), answered
			}
			latencies[i] = mine
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return turn{}, err
	}
	elapsed := time.Since(start)
	all := slices.Concat(latencies...)
	slices.Sort(all)
	return turn{float64(len(all)) / elapsed.Seconds(), all[len(all)/2], all[len(all)*99/100]}, nil
}

// interleave gives each of n contenders a turn in every round, starting each
// round with another, and returns each one's median figures.
func (b *bench) interleave(n int, take func(i int) (turn, error)) ([]turn, error) {
	turns := make([][]turn, n)
	for round := range b.Rounds {
		for k := range n {
			i := (round + k) % n
			t, err := take(i)
			if err != nil {
				return nil, err
			}
			turns[i] = append(turns[i], t)
		}
	}
	medians := make([]turn, n)
	for i, ts := range turns {
		medians[i] = turn{
			rate: median(ts, func(t turn) float64 { return t.rate }),
			p50:  median(ts, func(t turn) time.Duration { return t.p50 }),
			p99:  median(ts, func(t turn) time.Duration { return t.p99 }),
		}
	}
	return medians, nil
}

func median[T float64 | time.Duration](turns []turn, figure func(turn) T) T {
	values := make([]T, len(turns))
	for i, t := range turns {
		values[i] = figure(t)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
