package torture

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
)

func killInstance(ctx context.Context, a *attack) error {
	a.instance.kill()
	a.wait()
	// An instance needs the primary, which another fault may have stopped.
	return insist(ctx, func() error { return a.instance.start(ctx) })
}

func freezeInstance(_ context.Context, a *attack) error {
	return a.between(a.instance.freeze, a.instance.thaw)
}

// stutterInstance freezes it briefly and often, to catch readers between their load and their store.
func stutterInstance(_ context.Context, a *attack) error {
	return a.every(15*time.Millisecond, func() error {
		err := a.instance.freeze()
		time.Sleep(50 * time.Millisecond)
		return errors.Join(err, a.instance.thaw())
	})
}

// floodClients is many times the connections that an instance has to Postgres.
const floodClients = 192

func overload(_ context.Context, a *attack) error {
	var flood sync.WaitGroup
	lasting := a.lasting()
	for range floodClients {
		flood.Go(func() { a.newClient(a.instance, false).repeat(lasting, (*client).flood) })
	}
	flood.Wait()
	return nil
}

// flood makes a request that no cache can answer.
func (c *client) flood() (pause time.Duration) {
	switch madeUp := history.Absent - 1 - rand.N[int64](1_000_000); {
	case oneIn(50):
		c.write()
	case oneIn(4):
		c.ask(c.round.firstPage(history.List, c.round.category()))
	case oneIn(3):
		c.ask(bySKU(c.round.newSKU(madeUp)))
	default:
		c.ask(byID(madeUp))
	}
	return 0
}

func cutLink(to server) func(context.Context, *attack) error {
	return func(_ context.Context, a *attack) error {
		link := a.instance.links[to]
		link.Cut(a.direction)
		a.wait()
		link.Mend(a.direction)
		return nil
	}
}

// delayLink holds back each packet for between none and twice the strike's latency.
func delayLink(to server) func(context.Context, *attack) error {
	return func(_ context.Context, a *attack) error {
		link := a.instance.links[to]
		link.Delay(a.direction, 0, 2*a.latency)
		a.wait()
		link.Delay(a.direction, 0, 0)
		return nil
	}
}

// hangLink keeps the connections open and silent, and then delivers all that it held back.
func hangLink(to server) func(context.Context, *attack) error {
	return func(_ context.Context, a *attack) error {
		link := a.instance.links[to]
		link.Freeze()
		a.wait()
		link.Thaw()
		return nil
	}
}
