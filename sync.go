package shelflife

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/cache"
)

// Sync returns once no read on any instance can miss a commit that finished before the call.
// Call it after a write, and before telling anyone that the write is done.
//
// It normally takes a round trip to the primary and two to Redis. If Redis is down, it takes one
// lease. It fails only with ErrNotSynced, and is not cut short by the end of ctx.
func (h *Hub) Sync(ctx context.Context) error {
	err := h.step(context.WithoutCancel(ctx), StepSync, subject{}, func(ctx context.Context) error {
		ctx, end := h.trace(ctx, StepPoll, subject{})
		p, err := h.poll(ctx)
		end()
		if err != nil {
			return err
		}
		// A failover can lose the rows of members that still hold a lease.
		defer sleepUntil(p.answered.Add(stretched(MaxLease) - p.Age))
		return p.announce()
	})
	if err != nil && !errors.Is(err, errOutwaited) {
		return fmt.Errorf("%w: %w", ErrNotSynced, err)
	}
	return nil
}

// A round is one message to all members, and the wait for their answers.
type round struct {
	era     uint64
	answers chan string
}

// announce returns once each other member has answered, or any lease that it held before the poll has ended.
func (h *Hub) announce(p *polled) error {
	leaseEnds := map[string]time.Time{}
	for _, member := range p.Members {
		if member.Name != h.name {
			leaseEnds[member.Name] = p.sent.Add(stretched(member.Lease))
		}
	}
	r, number := &round{p.Era, make(chan string, 2*len(leaseEnds))}, rand.Uint64()
	if len(leaseEnds) > 0 && h.redis != nil {
		h.rounds.Store(number, r)
		defer h.rounds.Delete(number)
		news := cache.Message{From: h.name, Round: number, Poll: h.judge.Recent()}
		h.spawn(func() { h.publish(p.Name, news) })
	}

	for len(leaseEnds) > 0 {
		last := slices.MaxFunc(slices.Collect(maps.Values(leaseEnds)), time.Time.Compare)
		select {
		case name := <-r.answers:
			delete(leaseEnds, name)
		case <-time.After(time.Until(last)):
			h.suspect(slices.Collect(maps.Keys(leaseEnds)))
			return errOutwaited
		}
	}
	h.suspect(nil)
	return nil
}

// stretched allows for another machine's clock running a little slower.
func stretched(lease time.Duration) time.Duration { return lease + lease/100 }

func sleepUntil(then time.Time) { time.Sleep(time.Until(then)) }

// receive handles a message from Redis. It must not wait, or it would hold up the next.
func (h *Hub) receive(message cache.Message) {
	switch {
	case message.From == h.name:
	case message.Answer:
		if r, ok := h.rounds.Load(message.Round); ok && r.(*round).era == message.Poll.Era {
			select {
			case r.(*round).answers <- message.From:
			default:
			}
		}
	case h.opts.NearTTL == 0: // It is no member, and polls before each read.
	case h.judge.Hear(message.Poll):
		h.spawn(func() { h.answer(message) })
	default:
		h.spawn(func() { h.catchUp(message) })
	}
}

// catchUp polls for what a message has left out, and answers if this instance then knows all that its sender did.
func (h *Hub) catchUp(message cache.Message) {
	// The sender may have found a new primary. Or it serves a copy of the database, so this must not happen for every message.
	if now := time.Now().Unix(); message.Poll.Era != h.judge.View().Era && h.members.redialed.Swap(now) != now {
		h.opts.Log.Redial()
	}
	if _, err := h.poll(h.life); err == nil && h.judge.Hear(message.Poll) {
		h.answer(message)
	}
}

func (h *Hub) answer(to cache.Message) {
	h.publish(to.From, cache.Message{From: h.name, Round: to.Round, Answer: true, Poll: changes.Poll{Era: to.Poll.Era}})
}

func (h *Hub) publish(to string, message cache.Message) {
	start := time.Now()
	err := h.redis.channel.Send(h.life, to, message)
	h.report("", StepPublish, time.Since(start), err)
}

// subscribe listens on the channel of this log from now on. It waits for the first try, up to RedisTimeout.
func (h *Hub) subscribe(log string) {
	if h.redis == nil {
		return
	}
	if h.members.unsubscribe != nil {
		h.members.unsubscribe()
	}
	var ctx context.Context
	ctx, h.members.unsubscribe = context.WithCancel(h.life)
	tried := make(chan struct{})
	done := sync.OnceFunc(func() { close(tried) })
	h.spawn(func() {
		h.redis.channel.Listen(ctx, log, h.name, h.receive, func(err error) {
			done()
			h.report("", StepSubscribe, 0, err)
		})
	})
	select {
	case <-tried:
	case <-ctx.Done():
	case <-time.After(h.opts.RedisTimeout):
	}
}
