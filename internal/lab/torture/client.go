package torture

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
)

// retryPause keeps a client from spinning on an instance that cannot answer.
const retryPause = 20 * time.Millisecond

var errNotSent = errors.New("the instance is down")

// A client sends one request at a time to one instance, and notes what it sees.
// It drives its own connection: http.Transport would cost more than the
// server's whole answer, and would hide a failure by sending the request again.
type client struct {
	round    *round
	instance *instance

	conn    net.Conn
	replies *bufio.Reader
	body    bytes.Buffer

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
	got, err := c.exchange(method, path, body)
	op.End = c.round.now()

	switch {
	case err != nil:
		c.hangUp()
		c.failures["no answer"]++
		return answer{}, err
	case got.status >= http.StatusInternalServerError:
		err := fmt.Errorf("status %d", got.status)
		c.failures[err.Error()]++
		return answer{}, err
	}
	c.operations[string(op.Kind)]++
	op.CacheStatus = got.header.Get("Cache-Status")
	return got, nil
}

func (c *client) exchange(method, path, body string) (answer, error) {
	_ = c.conn.SetDeadline(time.Now().Add(patience)) // If this fails, so does the write.
	_, err := fmt.Fprintf(c.conn, "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", method, path, len(body), body)
	if err != nil {
		return answer{}, err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	c.body.Reset()
	_, err = c.body.ReadFrom(response.Body)
	return answer{response.StatusCode, response.Header, c.body.Bytes()}, err
}

func (c *client) dial() bool {
	addr := c.instance.addr.Load()
	if addr == nil {
		return false
	}
	conn, err := net.DialTimeout("tcp", *addr, patience)
	if err != nil {
		return false
	}
	c.conn, c.replies = conn, bufio.NewReader(conn)
	return true
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
