package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/testkit/rig"
)

// retryPause keeps a client from spinning on an instance that cannot answer.
const retryPause = 20 * time.Millisecond

var errNotSent = errors.New("the instance is down")

// A client sends one request at a time to one instance, and notes what it sees.
type client struct {
	round    *round
	instance *instance
	conn     *rig.Conn

	ops                  []history.Op
	operations, failures history.Counts
}

func (r *round) newClient(in *instance) *client {
	return &client{round: r, instance: in, operations: history.Counts{}, failures: history.Counts{}}
}

// repeat acts until ctx ends, with the pauses that act asks for. It never abandons a request.
func (c *client) repeat(ctx context.Context, act func(*client) (pause time.Duration)) {
	defer c.close()
	for ctx.Err() == nil {
		if pause := act(c); pause > 0 {
			sleep(ctx, pause)
		}
	}
}

// close hands the client's notes to the round.
func (c *client) close() {
	c.hangUp()
	c.round.keep(c.ops...)
	c.round.mu.Lock()
	defer c.round.mu.Unlock()
	c.round.operations.Add(c.operations)
	c.round.failures.Add(c.failures)
}

// send times one request. No answer and an answer of 5xx are both errors.
func (c *client) send(op *history.Op, method, path, body string) (answer, error) {
	if c.conn == nil && !c.dial() {
		return answer{}, errNotSent
	}
	op.Instance, op.Start = c.instance.number, c.round.now()
	got, err := c.conn.Do(method, path, body)
	op.End = c.round.now()

	switch {
	case err != nil:
		c.hangUp()
		c.failures["no answer"]++
		return answer{}, err
	case got.Status >= http.StatusInternalServerError:
		err := fmt.Errorf("status %d", got.Status)
		c.failures[err.Error()]++
		return answer{}, err
	}
	c.operations[string(op.Kind)]++
	op.CacheStatus = got.CacheStatus()
	return answer{got}, nil
}

func (c *client) dial() bool {
	if instance := c.instance.client.Load(); instance != nil {
		c.conn, _ = instance.Dial() // It may have been killed since.
	}
	return c.conn != nil
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
