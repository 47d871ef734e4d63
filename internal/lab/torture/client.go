package torture

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/internal/wait"
)

// retryPause keeps a client from spinning on an instance that cannot answer.
const retryPause = 20 * time.Millisecond

// A client has one connection to one service of one instance, and notes what it sees.
type client struct {
	round      *round
	instance   *instance
	ofProfiles bool

	conn *rig.Conn

	reader
	// nextPage is where the last page said to go on, if it did.
	nextPage *question
	// confirmed counts the questions that awaitHits is done with.
	confirmed int
	notes
}

// notes is what clients have seen.
type notes struct {
	ops                  []history.Op
	operations, failures history.Counts
}

func newNotes() notes { return notes{operations: history.Counts{}, failures: history.Counts{}} }

func (r *round) newClient(in *instance, ofProfiles bool) *client {
	return &client{round: r, instance: in, ofProfiles: ofProfiles, reader: newReader(), notes: newNotes()}
}

// An act is one step of a client's life. It says how long to rest.
type act func(*client) (pause time.Duration)

// repeat acts until ctx ends. It never abandons a request.
func (c *client) repeat(ctx context.Context, act act) {
	defer c.close()
	for ctx.Err() == nil {
		pause := retryPause
		if c.connected() {
			pause = act(c)
		}
		if pause > 0 {
			wait.For(ctx, pause)
		}
	}
}

// close hands the client's notes to the round.
func (c *client) close() {
	c.hangUp()
	c.round.keep(c.notes)
}

// connected dials if it must. Only a client that is connected may send.
func (c *client) connected() bool {
	if offered := c.instance.services.Load(); c.conn == nil && offered != nil {
		service := offered.catalog
		if c.ofProfiles {
			service = offered.profiles
		}
		c.conn, _ = service.Dial() // It may have been killed since.
	}
	return c.conn != nil
}

// send sends the queued requests, and returns what each of their Ops begins as.
func (c *client) send() history.Op {
	op := history.Op{Instance: c.instance.number, Start: c.round.now()}
	if c.conn.Flush() != nil {
		c.hangUp()
	}
	return op
}

// receive reads the next answer, and completes op. It reports false for no answer, and for a 5xx.
func (c *client) receive(op *history.Op) (got rig.Response, answered bool) {
	if c.conn != nil {
		var err error
		if got, err = c.conn.Answer(); err != nil {
			c.hangUp()
		}
	}
	op.End = c.round.now()
	switch {
	case c.conn == nil:
		c.failures["no answer"]++
	case got.Status >= http.StatusInternalServerError:
		c.failures[fmt.Sprint("status ", got.Status)]++
	default:
		c.operations[string(op.Kind)]++
		op.CacheStatus, answered = got.CacheStatus(), true
	}
	return got, answered
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
