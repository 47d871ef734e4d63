package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// patience bounds a request. Only something broken reaches it.
const patience = time.Minute

// A Client calls one instance. Its methods may run concurrently. For load, Dial it.
type Client struct {
	URL   string
	Token string // sent with every request, unless that has an Authorization of its own

	transport *http.Transport
}

// NewClient returns a client of the instance at url. It follows no redirect.
func NewClient(url, token string) *Client {
	return &Client{URL: url, Token: token, transport: &http.Transport{MaxIdleConnsPerHost: 512, ExpectContinueTimeout: patience}}
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Do sends a request. Headers are written as for curl: "Name: value".
func (c *Client) Do(ctx context.Context, method, path, body string, headers ...string) (Response, error) {
	return c.Send(ctx, method, path, strings.NewReader(body), headers...)
}

// Send is Do with any body.
func (c *Client) Send(ctx context.Context, method, path string, body io.Reader, headers ...string) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return Response{}, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Add(name, strings.TrimSpace(value))
	}
	if c.Token != "" && request.Header["Authorization"] == nil {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	request.Host = request.Header.Get("Host")

	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return Response{}, err
	}
	return Response{response.StatusCode, response.Header, string(text)}, nil
}

// Metric adds up the instance's series of this name, or gives the one that is named with its labels.
func (c *Client) Metric(ctx context.Context, series string) (sum float64, err error) {
	metrics, err := c.Do(ctx, http.MethodGet, "/metrics", "")
	if err != nil {
		return 0, err
	}
	found := false
	for line := range strings.Lines(metrics.Body) {
		if strings.HasPrefix(line, series+" ") || strings.HasPrefix(line, series+"{") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				return 0, err
			}
			sum, found = sum+value, true
		}
	}
	if !found {
		return 0, fmt.Errorf("there is no metric %s", series)
	}
	return sum, nil
}

// A Response is an answer, read whole. One that never came has the status 0.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// CacheStatus returns the header that says who answered.
func (r Response) CacheStatus() string { return r.Header.Get("Cache-Status") }

// Hit reports whether a cache answered.
func (r Response) Hit() bool { return strings.Contains(r.CacheStatus(), "hit") }

// Version returns the number in the ETag, or 0.
func (r Response) Version() int64 {
	text, _, _ := strings.Cut(strings.Trim(r.Header.Get("Etag"), `"`), "-") // By SKU, the id follows.
	version, _ := strconv.ParseInt(text, 10, 64)
	return version
}
