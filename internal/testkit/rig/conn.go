package rig

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Conn is one of a Client's connections, for one goroutine. It does as little as it can:
// net/http would cost more than the server's whole answer, and would hide a failure by sending again.
type Conn struct {
	net.Conn

	common  string // the headers of every request
	replies *bufio.Reader
	renewed time.Time // when the deadline was set

	queued []byte
	buffer []byte
	header http.Header
	values []string
}

// Dial opens a connection.
func (c *Client) Dial() (*Conn, error) {
	conn, err := net.DialTimeout("tcp", strings.TrimPrefix(c.URL, "http://"), patience)
	if err != nil {
		return nil, err
	}
	common := "Host: localhost\r\n"
	if c.Token != "" {
		common += "Authorization: Bearer " + c.Token + "\r\n"
	}
	return &Conn{Conn: conn, common: common, replies: bufio.NewReader(conn), header: http.Header{}}, nil
}

// Do sends a request and reads its answer, whose Header lasts until the next. After an error, Close.
func (c *Conn) Do(method, path, body string) (Response, error) {
	if err := c.Ask(method, path, body); err != nil {
		return Response{}, err
	}
	return c.Answer()
}

// Answer reads the answer to the oldest request that has had none.
func (c *Conn) Answer() (Response, error) {
	status, err := c.readHead()
	if err != nil {
		return Response{}, err
	}
	text, err := c.readBody()
	if err != nil {
		return Response{}, err
	}
	return Response{status, c.header, string(text)}, nil
}

// Ask sends a request and reads nothing, as a client that stalls does.
func (c *Conn) Ask(method, path, body string) error {
	c.Queue(method, path, body)
	return c.Flush()
}

// Queue adds a request to those that Flush sends in one packet.
func (c *Conn) Queue(method, path, body string) {
	for _, part := range [...]string{method, " ", path, " HTTP/1.1\r\n", c.common, "Content-Length: ", strconv.Itoa(len(body)), "\r\n\r\n", body} {
		c.queued = append(c.queued, part...)
	}
}

// Flush sends the queued requests.
func (c *Conn) Flush() error {
	if time.Since(c.renewed) > time.Second {
		c.renewed = time.Now()
		_ = c.SetDeadline(c.renewed.Add(patience)) // If this fails, so does the write.
	}
	_, err := c.Write(c.queued)
	c.queued = c.queued[:0]
	return err
}

// readHead relies on the server to spell header names in their canonical form, as Go's does.
func (c *Conn) readHead() (status int, err error) {
	for c.buffer = c.buffer[:0]; !bytes.HasSuffix(c.buffer, []byte("\r\n\r\n")); {
		line, err := c.replies.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		c.buffer = append(c.buffer, line...)
	}
	first, lines, _ := strings.Cut(string(c.buffer), "\n")
	clear(c.header)
	c.values = c.values[:0]
	for line := range strings.Lines(lines) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			c.values = append(c.values, strings.TrimSpace(value))
			c.header[name] = c.values[len(c.values)-1:]
		}
	}
	code, _, _ := strings.Cut(strings.TrimPrefix(first, "HTTP/1.1 "), " ")
	if status, err = strconv.Atoi(code); err != nil {
		return 0, fmt.Errorf("the answer is not HTTP: %q", first)
	}
	return status, nil
}

func (c *Conn) readBody() ([]byte, error) {
	if length := c.header["Content-Length"]; length != nil {
		n, err := strconv.Atoi(length[0])
		if err == nil {
			c.buffer = slices.Grow(c.buffer[:0], n)[:n]
			_, err = io.ReadFull(c.replies, c.buffer)
		}
		return c.buffer, err
	}
	if c.header["Transfer-Encoding"] == nil {
		return nil, nil
	}
	body := bytes.NewBuffer(c.buffer[:0])
	_, err := body.ReadFrom(httputil.NewChunkedReader(c.replies))
	if c.buffer = body.Bytes(); err == nil {
		_, err = c.replies.Discard(len("\r\n"))
	}
	return c.buffer, err
}
