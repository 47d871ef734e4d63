package relay

import "context"

// An Origin is the database that a pipeline's events come from. It knows what they cannot tell.
type Origin interface {
	// Witness fails only for a mistake in its arguments: the server may be down.
	Witness(plan Plan) (Witness, error)
}

// A Witness is one instance's connection to an Origin. Its methods run concurrently with each other.
type Witness interface {
	// Testify fails if a change could be missing from the log. It gives Report.Histories, also then.
	Testify(ctx context.Context) (map[Cause]string, error)
	// AwaitVisible returns once readers can see these commits.
	AwaitVisible(ctx context.Context, xids []uint32) error
	// Emit commits a message, as ReadMessage reads them, to the log.
	Emit(ctx context.Context, message []byte) error
	Close()
}
