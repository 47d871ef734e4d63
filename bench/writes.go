package main

import "context"

// writes measures price changes. Each turn has a new instance, since a relay
// left running would work through the other contenders' writes.
func (b *bench) writes(ctx context.Context) error {
	writers := []contender{postgresAlone, cacheAside, guardedFar, guarded}
	measure := func(connections int, pick func(n int) int) ([]turn, error) {
		return b.interleave(len(writers), func(i int) (t turn, err error) {
			err = b.with(ctx, []setup{{contender: writers[i]}}, func(instances []instance) error {
				reprice := func(c *conn, n int) error {
					_, err := c.reprice(pick(n))
					return err
				}
				if _, err := drive(ctx, instances[0].addr, connections, b.Turn/4, unlimited, reprice); err != nil { // opens the pools
					return err
				}
				t, err = drive(ctx, instances[0].addr, connections, b.Turn, unlimited, reprice)
				return err
			})
			return t, err
		})
	}

	alone, err := measure(1, func(n int) int { return 1 + n%catalogSize })
	if err != nil {
		return err
	}
	crowded, err := measure(connections, func(int) int { return 1 })
	if err != nil {
		return err
	}
	table("Writes", "", "One client, p50", "Less the near TTL, ÷ cache-aside", "64 clients on one product, writes/s", "÷ Postgres alone")
	for i, c := range writers {
		work := alone[i].p50
		if c == guarded {
			work -= nearTTL
		}
		row(string(c), ms(alone[i].p50), ratio(work, alone[1].p50), rate(crowded[i]), ratio(crowded[i].rate, crowded[0].rate))
	}
	return nil
}
