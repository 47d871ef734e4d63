package link

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// batchSize keeps one round trip well inside the timeout.
const batchSize = 256

// A queue is one lane to one master. It has no goroutine: a caller who finds a
// connection free sends at once, and else the first in line sends for those behind.
type queue struct {
	master   *master
	width    int
	patience time.Duration // once the line is this old, newcomers are shed; 0 for never

	mu      sync.Mutex
	senders int
	line    []*call
	queued  int // commands in line
}

type call struct {
	cmds  []redis.Cmder
	since time.Time
	// turn receives the batch that this caller must send, or is closed once another has.
	turn chan []*call
}

// send takes a turn for each page of a long call, and gives up at the first that gets no reply.
func (q *queue) send(ctx context.Context, cmds []redis.Cmder) {
	var failure error
	for page := range slices.Chunk(cmds, batchSize) {
		if failure != nil {
			fail(page, failure)
		} else if q.sendPage(ctx, page); !isReply(page[0].Err()) {
			failure = page[0].Err()
		}
	}
}

func (q *queue) sendPage(ctx context.Context, cmds []redis.Cmder) {
	batch := q.awaitTurn(&call{cmds: cmds})
	if batch == nil {
		return
	}
	for _, other := range batch[1:] {
		cmds = append(cmds, other.cmds...)
	}

	answers := q.master.answers.Load()
	err := q.master.try(ctx, cmds)
	if err != nil {
		fail(cmds, err)
	}
	// Silent on every connection: those in line need not each wait to find that out.
	if timedOut(err) && q.master.answers.Load() == answers {
		q.dismiss(err)
	}
	q.handOver()
	for _, other := range batch[1:] {
		close(other.turn)
	}
}

// awaitTurn returns the calls to send, of which c is the first, or nil if c has its answer.
func (q *queue) awaitTurn(c *call) []*call {
	q.mu.Lock()
	switch {
	case q.senders < q.width:
		q.senders++
		q.mu.Unlock()
		return []*call{c}
	case q.patience > 0 && q.queued > batchSize && time.Since(q.line[0].since) > q.patience:
		q.mu.Unlock()
		fail(c.cmds, ErrOverloaded)
		return nil
	}
	c.since, c.turn = time.Now(), make(chan []*call, 1)
	q.line, q.queued = append(q.line, c), q.queued+len(c.cmds)
	q.mu.Unlock()
	return <-c.turn
}

// handOver passes the connection on to the first in line.
func (q *queue) handOver() {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, size := 0, 0
	for ; n < len(q.line) && size < batchSize; n++ {
		size += len(q.line[n].cmds)
	}
	if n == 0 {
		q.senders--
		return
	}
	q.line[0].turn <- slices.Clone(q.line[:n])
	q.line, q.queued = slices.Delete(q.line, 0, n), q.queued-size
}

func (q *queue) dismiss(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.line {
		fail(c.cmds, err)
		close(c.turn)
	}
	q.line, q.queued = nil, 0
}

func fail(cmds []redis.Cmder, err error) {
	for _, cmd := range cmds {
		cmd.SetErr(err)
	}
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
