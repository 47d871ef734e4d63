package redisconn

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// headStart is how long one peer has to itself before the next is asked too.
const headStart = 25 * time.Millisecond

// peers are servers of which any can say where the data is: the sentinels, or a Cluster's nodes.
type peers struct {
	opts    redis.Options
	seeds   []string
	learned atomic.Pointer[[]string]
}

// order puts the URL's peers first, so that a name that has moved is followed.
// It shuffles, so that one peer's outdated view does not last.
func (p *peers) order() []string {
	addrs := shuffled(p.seeds)
	if learned := p.learned.Load(); learned != nil {
		for _, addr := range shuffled(*learned) {
			if !slices.Contains(p.seeds, addr) {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

func shuffled(addrs []string) []string {
	addrs = slices.Clone(addrs)
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return addrs
}

// A question gets one peer's answer, and the other peers that it knows of.
type question[T any] func(context.Context, *redis.Client) (answer T, others []string, err error)

// ask returns the first answer of any peer. A silent one costs only its head start.
func ask[T any](ctx context.Context, p *peers, put question[T]) (answer T, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reply struct {
		answer T
		others []string
		err    error
	}
	unasked := p.order()
	replies := make(chan reply, len(unasked))
	for waiting := len(unasked); waiting > 0; {
		var next <-chan time.Time
		if len(unasked) > 0 {
			opts := p.opts
			opts.Addr, unasked, next = unasked[0], unasked[1:], time.After(headStart)
			go func() {
				client, done := once(ctx, opts)
				defer done()
				answer, others, err := put(ctx, client)
				if err != nil {
					err = fmt.Errorf("ask %s: %w", opts.Addr, err)
				}
				replies <- reply{answer, others, err}
			}()
		}
		select {
		case <-next:
		case <-ctx.Done():
			return answer, ctx.Err()
		case r := <-replies:
			if r.err == nil {
				p.learned.Store(&r.others)
				return r.answer, nil
			}
			if waiting--; err == nil {
				err = r.err
			}
		}
	}
	return answer, err
}
