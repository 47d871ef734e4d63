package torture

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

const anyLoopbackPort = "127.0.0.1:0"

// A direction is one half of a link, under Toxiproxy's name for it.
type direction string

const (
	requests direction = "upstream"
	replies  direction = "downstream"
)

// A link carries one instance's connections to one server.
type link struct{ proxy *toxiproxy.Proxy }

func openLink(serverAddr string) (*link, error) {
	owner := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l := &link{toxiproxy.NewProxy(owner, serverAddr, anyLoopbackPort, serverAddr)}
	// The delays stay in place, at zero: removing one that holds data for a closed connection stalls the proxy.
	if err := errors.Join(l.add("latency", requests, `{}`), l.add("latency", replies, `{}`)); err != nil {
		return nil, err
	}
	return l, l.proxy.Start()
}

// delay holds back each packet for between none and twice the mean.
func (l *link) delay(d direction, mean time.Duration) error {
	attributes := fmt.Sprintf(`{"attributes": {"latency": %[1]d, "jitter": %[1]d}}`, mean.Milliseconds())
	_, err := l.proxy.Toxics.UpdateToxicJson("latency_"+string(d), strings.NewReader(attributes))
	return err
}

// cut drops what travels one way, and closes each connection soon after. With
// the replies cut, the server still acts, and the instance never learns of it.
func (l *link) cut(d direction) error { return l.add("timeout", d, `{"timeout": 50}`) }

func (l *link) mend(ctx context.Context, d direction) error {
	return l.proxy.Toxics.RemoveToxic(ctx, "timeout_"+string(d))
}

func (l *link) add(toxic string, d direction, attributes string) error {
	_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": %s}`, toxic, d, attributes)))
	return err
}
