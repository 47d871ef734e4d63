package main

import "context"

// writes measures price changes: one client's, and those of a crowd on one product.
func (b *bench) writes(ctx context.Context) error {
	field := b.field([]contender{guardedFar, guarded}, cacheAside, postgresAlone)
	var crowded []turn
	alone, err := b.measureWrites(ctx, field, 1, catalogSize)
	if err == nil {
		crowded, err = b.measureWrites(ctx, field, connections, 1)
	}
	if err != nil {
		return err
	}
	b.table("Writes", "", "One client, p50", "Over cache-aside", "64 clients on one product, writes/s", "÷ Postgres alone")
	for i, c := range field {
		row(c.title(), ms(alone[i].p50), over(alone[i].p50, alone[0].p50), rate(crowded[i]), ratio(crowded[i].rate, crowded[1].rate))
	}
	return nil
}

// measureWrites gives each turn a new instance, since a relay left running would work through the
// other contenders' writes.
func (b *bench) measureWrites(ctx context.Context, field []contender, clients, products int) ([]turn, error) {
	return b.interleave(len(field), func(i int) (t turn, err error) {
		err = b.with(ctx, setups(field[i:i+1]), func(instances []instance) error {
			writers := load{clients: clients, length: b.Turn / 4, request: func(c *conn, n int) error {
				_, err := c.reprice(1 + n%products)
				return err
			}}
			if _, err := writers.on(ctx, instances...); err != nil { // opens the pools
				return err
			}
			writers.length = b.Turn / 2
			t, err = writers.on(ctx, instances...)
			return err
		})
		return t, err
	})
}
