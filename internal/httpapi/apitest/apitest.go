// Package apitest wraps the HTTP client for tests. It fails the test on any response that
// api/openapi.yaml does not describe.
package apitest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/go-json-experiment/json"

	"example.com/shelflife/api"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit/rig"
)

// Client calls one instance. Its methods may run concurrently.
type Client struct {
	*rig.Client

	Spec   *openapi3.T
	routes routers.Router
}

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) {
	spec, err := openapi3.NewLoader().LoadFromData([]byte(api.Spec))
	if err != nil {
		return nil, err
	}
	for _, path := range spec.Paths.Map() {
		for _, operation := range path.Operations() {
			for _, response := range operation.Responses.Map() {
				for _, body := range response.Value.Content {
					refuseUnknownFields(body.Schema)
				}
			}
		}
	}
	return spec, spec.Validate(context.Background())
})

// refuseUnknownFields closes the objects that the file leaves open for clients' sake, so that a field which it lacks fails a test.
func refuseUnknownFields(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	schema := ref.Value
	if len(schema.Properties) > 0 {
		schema.AdditionalProperties.Has = new(false)
	}
	for _, part := range slices.Concat(schema.AllOf, schema.OneOf, slices.Collect(maps.Values(schema.Properties)), openapi3.SchemaRefs{schema.Items}) {
		refuseUnknownFields(part)
	}
}

// New returns a client of the instance at url.
func New(t testing.TB, url, token string) *Client {
	t.Helper()
	spec, err := loadSpec()
	if err != nil {
		t.Fatalf("api/openapi.yaml: %v", err)
	}
	routes, err := gorillamux.NewRouter(spec)
	stacktest.OK(t, err)
	client := rig.NewClient(url, token)
	t.Cleanup(client.Close)
	return &Client{Client: client, Spec: spec, routes: routes}
}

// Get sends a GET. Headers are written as for curl: "Name: value".
func (c *Client) Get(t testing.TB, path string, headers ...string) Response {
	t.Helper()
	return c.Do(t, http.MethodGet, path, "", headers...)
}

// AwaitBody repeats a GET until its body has text, and returns that answer.
func (c *Client) AwaitBody(t testing.TB, path, text string) Response {
	t.Helper()
	return c.await(t, path, text, func(r Response) string { return r.Body })
}

// AwaitCacheStatus repeats a GET until its Cache-Status has text, and returns that answer.
func (c *Client) AwaitCacheStatus(t testing.TB, path, text string) Response {
	t.Helper()
	return c.await(t, path, text, Response.CacheStatus)
}

func (c *Client) await(t testing.TB, path, text string, part func(Response) string) (r Response) {
	t.Helper()
	stacktest.Eventually(t, path+" to show "+text, func() bool {
		r = c.Get(t, path)
		return strings.Contains(part(r), text)
	})
	return r
}

// Do sends a request, with no Content-Type unless headers has one.
func (c *Client) Do(t testing.TB, method, path, body string, headers ...string) Response {
	t.Helper()
	return c.Send(t.Context(), t, method, path, strings.NewReader(body), headers...)
}

// Send is Do with a context and any body. A failure marks the test and gives the status 0.
func (c *Client) Send(ctx context.Context, t testing.TB, method, path string, body io.Reader, headers ...string) Response {
	t.Helper()
	answer, err := c.Client.Send(ctx, method, path, body, headers...)
	if err == nil {
		err = c.validate(method, path, answer)
	}
	r := Response{Response: answer, t: t, request: fmt.Sprintf("%s %.200s", method, path)}
	if err != nil {
		t.Errorf("%s: %.2000v", r.request, err)
	}
	return r
}

func (c *Client) validate(method, path string, answer rig.Response) error {
	if answer.Header.Get("Cache-Control") != "no-cache" || answer.Header.Get("X-Request-Id") == "" {
		return fmt.Errorf("the response lacks Cache-Control or X-Request-Id: %v", answer.Header)
	}

	// The file says once that HEAD and a trailing slash work everywhere.
	plain, err := http.NewRequest(method, c.URL+path, nil)
	if err != nil {
		return err
	}
	plain.URL.Path, plain.URL.RawPath = "/"+strings.Trim(plain.URL.EscapedPath(), "/"), ""
	head := method == http.MethodHead
	if head {
		plain.Method = http.MethodGet
	}
	route, _, err := c.routes.FindRoute(plain)
	if err != nil {
		status := http.StatusNotFound
		if errors.Is(err, routers.ErrMethodNotAllowed) {
			status = http.StatusMethodNotAllowed
		}
		responses := openapi3.NewResponses(openapi3.WithStatus(status, c.Spec.Components.Responses["NotFound"]))
		route = &routers.Route{Spec: c.Spec, Operation: &openapi3.Operation{Responses: responses}}
	}
	return openapi3filter.ValidateResponse(plain.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: plain, Route: route},
		Status:                 answer.Status,
		Header:                 answer.Header,
		Body:                   io.NopCloser(strings.NewReader(answer.Body)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: head},
	})
}

// Response is an answer. The methods that check it end the test, so call them on its goroutine.
type Response struct {
	rig.Response

	t       testing.TB
	request string
}

// Want checks the status, and that the body has each of the texts.
func (r Response) Want(status int, texts ...string) Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s: got %d, want %d: %.1000s", r.request, r.Status, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Fatalf("%s: the body lacks %.200q: %.1000s", r.request, text, r.Body)
		}
	}
	return r
}

// WantHeader checks a header. An empty value means that it is absent.
func (r Response) WantHeader(name, value string) Response {
	r.t.Helper()
	if got := r.Header.Get(name); got != value {
		r.t.Fatalf("%s: %s is %q, want %q", r.request, name, got, value)
	}
	return r
}

// Decode reads the body of r into a T.
func Decode[T any](r Response) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.t.Fatalf("%s: %v", r.request, err)
	}
	return value
}
