package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"example.com/shelflife/internal/stack"
)

// A pipeline is the way from the primary to the catalog's relay, in a run with Options.Kafka.
type pipeline struct {
	broker   *stack.Kafka
	debezium *stack.Connect
}

func (c *cluster) startKafka(ctx context.Context) (err error) {
	if !c.opts.Kafka {
		return nil
	}
	if c.broker, err = c.Kafka(ctx); err == nil {
		c.debezium, err = c.broker.Connect(ctx)
	}
	return err
}

// startDebezium comes after the instances, which make the tables. It returns once their relays hear from it.
func (c *cluster) startDebezium(ctx context.Context) error {
	if !c.opts.Kafka {
		return nil
	}
	if err := c.debezium.Follow(ctx, c.Primary, stack.Database, "shelflife", nil); err != nil {
		return err
	}
	return insist(ctx, func() error {
		for _, in := range c.instances {
			if err := in.crash(); err != nil {
				return err
			}
			if got, _ := in.services.Load().catalog.Do(ctx, http.MethodGet, "/readyz", ""); !strings.Contains(got.Body, `"status":"ready"`) {
				return fmt.Errorf("instance %d is not ready: %s", in.number, got.Body)
			}
		}
		return nil
	})
}

func freezeKafka(ctx context.Context, a *attack) error {
	return a.behindRawSQL(ctx, a.cluster.broker.Freeze, a.cluster.broker.Thaw)
}

func freezeDebezium(ctx context.Context, a *attack) error {
	return a.behindRawSQL(ctx, a.cluster.debezium.Freeze, a.cluster.debezium.Thaw)
}

// behindRawSQL holds a fault while it makes changes of which only the relay can tell the cache.
func (a *attack) behindRawSQL(ctx context.Context, harm, mend func() error) error {
	return errors.Join(harm(), rawSQL(ctx, a), mend())
}
