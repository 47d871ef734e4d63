package relay

import "context"

// HeartbeatPrefix marks the logical messages that a relay sends through a pipeline, to see that they come out.
const HeartbeatPrefix = "shelflife"

// An Origin is the database that a pipeline's events come from. It knows what they cannot tell.
type Origin interface {
	// Connect fails only for a mistake in its arguments: the server may be down.
	Connect(plan Plan) (OriginConn, error)
}

// An OriginConn is one instance's connection to an Origin. Its methods run concurrently with each other.
type OriginConn interface {
	// Check fails if a change could be missing from the events. Unless the server is down, it returns the history also then.
	Check(ctx context.Context) (History, error)
	// AwaitVisible returns once readers can see these commits.
	AwaitVisible(ctx context.Context, xids []uint32) error
	// Emit commits a logical message with HeartbeatPrefix.
	Emit(ctx context.Context, message []byte) error
	Close()
}

// A History changes when values may have changed without any event.
type History struct {
	// Schema changes with DDL on the followed tables, and Server with a restart or a failover.
	Schema string `json:"schema"`
	Server string `json:"server"`
}
