package relay

import (
	"context"
)

// A historyWatch purges when a history is replaced: after a failover, a restore or DDL, values may
// differ from the cache, and no log says which. It needs no stream, so it also works while that is refused.
type historyWatch struct {
	*Relay
	// agreed holds the histories that the cache is known to agree with.
	agreed map[Cause]string
}

// histories lists them in the order in which they are blamed for a purge.
var histories = []Cause{NewTimeline, SchemaChange}

func (w *historyWatch) compare(ctx context.Context) {
	report := w.health.lastReport()
	if report.Watched {
		clear(w.agreed) // The other instance keeps the notes; read them at a takeover.
		w.health.doubt(historyPurge, nil)
		return
	}
	now := report.Histories

	changed, blame := map[Cause]string{}, Cause("")
	for _, cause := range histories {
		// A server that does not answer keeps its last history, as the others' still matter.
		if now[cause] == "" || !w.recall(ctx, cause) || now[cause] == w.agreed[cause] {
			continue
		}
		changed[cause] = now[cause]
		// A source's first history replaces none. A Redis that is new to us may hold anything.
		if blame == "" && w.agreed[cause] != "" {
			blame = cause
		}
	}
	if blame == "" {
		w.health.doubt(historyPurge, nil)
	} else if !w.purge(ctx, historyPurge, blame) {
		return
	}
	for cause, history := range changed {
		w.agreed[cause] = history
		_ = w.feed.Remember(ctx, Note(cause), history) // If this fails, the next instance to watch purges once more.
	}
}

// recall reports whether the agreed history is known.
func (w *historyWatch) recall(ctx context.Context, cause Cause) bool {
	if _, known := w.agreed[cause]; known {
		return true
	}
	history, err := w.feed.Recall(ctx, Note(cause))
	if err == nil {
		w.agreed[cause] = history
	}
	return err == nil
}
