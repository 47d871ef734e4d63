package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/shelflife/internal/stack"
)

const (
	healings = 500
	// A backlog changes each of its products once, in transactions of this size.
	backlog, backlogTransaction = 100_000, 1000
)

// kafka compares the relay's two sources. It needs Java and Maven.
func (b *bench) kafka(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	// The private JVMs go without the optimising compiler, which would flatter the consumer.
	if err := os.Setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4 -Xmx1g"); err != nil {
		return err
	}
	const database, prefix = "piped", "shelflife"
	if err := b.addBareCatalog(ctx, database, backlog); err != nil {
		return err
	}
	slot := setup{contender: guarded, database: database}
	bySlot, err := b.measureHealing(ctx, slot) // before the JVMs compete with it
	if err != nil {
		return err
	}

	progress("starting Kafka and Debezium")
	broker, err := b.stack.Kafka(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = broker.Kill() }()
	connect, err := broker.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = connect.Kill() }()
	if err := connect.Follow(ctx, b.stack.Primary, database, prefix, map[string]string{"snapshot.mode": "no_data"}); err != nil {
		return err
	}
	piped := slot
	piped.env = append(broker.Env(), "KAFKA_GROUP="+prefix)
	if _, err := b.measureHealing(ctx, piped); err != nil { // warms the JVMs
		return err
	}
	made, drained, err := b.measureDrain(ctx, piped, broker, connect, prefix)
	if err != nil {
		return err
	}
	byKafka, err := b.measureHealing(ctx, piped)
	if err != nil {
		return err
	}

	b.table("From a raw UPDATE's commit to the new price", "Source", "Median", "p99")
	row("Slot", ms(bySlot[healings/2]), ms(bySlot[healings*99/100]))
	row("Debezium and Kafka", ms(byKafka[healings/2]), ms(byKafka[healings*99/100]))
	b.table(fmt.Sprintf("A backlog of %d changed products, each stage alone", backlog), "Stage", "Events/s", "÷ Debezium")
	row("Debezium, from the log to Kafka", fmt.Sprintf("%.0f", made), ratio(made, made))
	row("The consumer, from Kafka to Redis", fmt.Sprintf("%.0f", drained), ratio(drained, made))
	return nil
}

// measureHealing gives the sorted times from a commit until a cached product shows it.
func (b *bench) measureHealing(ctx context.Context, s setup) (times []time.Duration, err error) {
	err = b.with(ctx, []setup{s}, func(instances []instance) error {
		until := func(path, text string) error {
			for {
				if answer, err := instances[0].Do(ctx, "GET", path, ""); err != nil || strings.Contains(answer.Body, text) {
					return err
				}
				time.Sleep(200 * time.Microsecond)
			}
		}
		return b.stack.Primary.Session(ctx, s.database, func(conn *pgx.Conn) error {
			const warmUp = 100
			for id := 1; id <= warmUp+healings; id++ {
				var price int
				err := until(productPath(id), `"id"`)
				time.Sleep(10*time.Millisecond + rand.N(20*time.Millisecond)) // Out of step with any polling.
				err = errors.Join(err, conn.QueryRow(ctx, `UPDATE products SET price_minor = price_minor + 1 WHERE id = $1 RETURNING price_minor`, id).Scan(&price))
				committed := time.Now()
				if err := errors.Join(err, until(productPath(id), fmt.Sprintf(`"price_minor":%d,`, price))); err != nil {
					return err
				}
				if id > warmUp {
					times = append(times, time.Since(committed))
				}
			}
			return until("/readyz", `"streaming"`)
		})
	})
	slices.Sort(times)
	return times, err
}

// measureDrain gives events a second: Debezium's on a backlog in the log, and then the consumer's on
// those events. Each figure is the last of several rounds, as a JVM speeds up.
func (b *bench) measureDrain(ctx context.Context, s setup, broker *stack.Kafka, connect *stack.Connect, prefix string) (made, drained float64, err error) {
	client, err := broker.Client()
	if err != nil {
		return 0, 0, err
	}
	defer client.Close()
	admin, topic := kadm.NewClient(client), prefix+".public.products"
	sum := func(offsets kadm.Offsets) (events int64) {
		for _, offset := range offsets[topic] {
			events += offset.At
		}
		return events
	}
	written := func() (int64, error) {
		ends, err := admin.ListEndOffsets(ctx, topic)
		return sum(ends.Offsets()), err
	}
	committed := func() (int64, error) {
		offsets, err := admin.FetchOffsets(ctx, prefix)
		return sum(offsets.Offsets()), err
	}

	for range min(b.Rounds, 2) {
		progress("making a backlog")
		start, err := written()
		if err := errors.Join(err, connect.Freeze()); err != nil {
			return 0, 0, err
		}
		err = b.stack.Primary.Session(ctx, s.database, func(conn *pgx.Conn) (err error) {
			for first := 1; first <= backlog && err == nil; first += backlogTransaction {
				_, err = conn.Exec(ctx, `UPDATE products SET stock = stock + 1 WHERE id BETWEEN $1 AND $2`, first, first+backlogTransaction-1)
			}
			return err
		})
		if err := errors.Join(err, b.stack.CatchUp(ctx), connect.Thaw()); err != nil {
			return 0, 0, err
		}
		if made, err = climb(written, start, start+backlog); err != nil {
			return 0, 0, err
		}
		err = b.with(ctx, []setup{s}, func([]instance) (err error) {
			drained, err = climb(committed, start, start+backlog)
			return err
		})
		if err != nil {
			return 0, 0, err
		}
	}
	return made, drained, nil
}

// climb gives a count's rise a second, from when it is first seen above from until it reaches to. So it leaves out any start-up.
func climb(count func() (int64, error), from, to int64) (float64, error) {
	var began time.Time
	for ; ; time.Sleep(20 * time.Millisecond) {
		switch n, err := count(); {
		case err != nil:
			return 0, err
		case n >= to && began.IsZero():
			return 0, errors.New("the backlog was gone at once, so it was skipped or is too small")
		case n >= to:
			return float64(n-from) / time.Since(began).Seconds(), nil
		case n > from && began.IsZero():
			from, began = n, time.Now()
		}
	}
}
