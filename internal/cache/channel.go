package cache

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/cache/link"
	"example.com/shelflife/internal/shape"
	"example.com/shelflife/internal/wait"
)

const (
	// SweepInterval is the longest that a log's channel stays quiet while all is well.
	SweepInterval = 3 * time.Second
	// deafAfter is the silence after which a subscription is taken for broken.
	deafAfter        = 2*SweepInterval + time.Second
	resubscribePause = 100 * time.Millisecond
)

// A Message is a Sync's news to all members, or one member's answer to it.
type Message struct {
	From  string
	Round uint64
	// Answer says that the sender knows all that the round's Poll said. Its own Poll has only the era.
	Answer bool
	Poll   changes.Poll
}

var messages = shape.Of[Message]()

// Releases whose messages differ do not hear each other, which costs a write one lease.
var channelPrefix = "shelflife:" + messages.Fingerprint() + ":"

// A Channel carries messages through Redis. It may lose, delay or repeat them.
type Channel struct {
	Client redis.UniversalClient
	Link   *link.Link
}

// Send publishes a message to all members of the log with this name, or to the member with this name.
func (c Channel) Send(ctx context.Context, to string, message Message) error {
	data, err := messages.Encode(message)
	if err != nil {
		return err
	}
	return c.Link.Send(ctx, link.Messages, redis.NewIntCmd(ctx, "publish", channelPrefix+to, data))
}

// Listen passes what is sent to a log or to a member to receive, until ctx ends.
// Each time that it has subscribed, or has lost its subscription, it tells state.
func (c Channel) Listen(ctx context.Context, log, member string, receive func(Message), state func(error)) {
	for ok := true; ok; ok = wait.For(ctx, resubscribePause) {
		subscription := c.Client.Subscribe(ctx, channelPrefix+log, channelPrefix+member)
		stop := context.AfterFunc(ctx, func() { _ = subscription.Close() })
		err := listen(ctx, subscription, receive, state)
		if stop() {
			_ = subscription.Close()
			state(err)
		}
	}
}

func listen(ctx context.Context, subscription *redis.PubSub, receive func(Message), state func(error)) error {
	for {
		received, err := subscription.ReceiveTimeout(ctx, deafAfter)
		if err != nil {
			return err
		}
		switch received := received.(type) {
		case *redis.Subscription:
			state(nil)
		case *redis.Message:
			if message, err := messages.Decode([]byte(received.Payload)); err == nil {
				receive(message)
			}
		}
	}
}
