package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/shelflife/relay"
)

// maxNote keeps the notes within the 4 KiB that brokers allow. A history that is cut costs one more purge at a takeover.
const maxNote = 2000

// A checkpoint is what the group has committed. All but the offsets is the metadata of every one of them,
// so an offset never passes an event without the note of the purge that the event called for.
type checkpoint struct {
	offsets map[partition]kgo.EpochOffset

	Plan  string                `json:"plan"`
	Notes map[relay.Note]string `json:"notes"`
	// Through is the time, in Unix milliseconds, of the newest sign of life that has been delivered.
	Through int64 `json:"through"`
}

// A ledger is the next checkpoint.
type ledger struct {
	mu sync.Mutex
	// While this instance does not stream, only Notes is in use: for those that it cannot commit yet.
	checkpoint
	open bool
}

func (l *ledger) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// begin takes over from the last instance to stream.
func (l *ledger) begin(last checkpoint, plan string) {
	l.update(func() {
		maps.Copy(last.Notes, l.Notes)
		l.checkpoint, l.open = last, true
		l.Plan = plan
	})
}

// end forgets all: what was not committed will be read again.
func (l *ledger) end() { l.update(func() { l.checkpoint, l.open = checkpoint{}, false }) }

func (l *ledger) snapshot() (c checkpoint) {
	l.update(func() { c = checkpoint{maps.Clone(l.offsets), l.Plan, maps.Clone(l.Notes), l.Through} })
	return c
}

// Remember need not wait for a commit, as none can be made without the note.
func (f *feed) Remember(_ context.Context, note relay.Note, text string) error {
	f.ledger.update(func() {
		if f.ledger.Notes == nil {
			f.ledger.Notes = map[relay.Note]string{}
		}
		if f.ledger.open || note != relay.PurgeOwed { // A purge that outlasts its stream must not clear the next holder's debt.
			f.ledger.Notes[note] = text[:min(len(text), maxNote)]
		}
	})
	return nil
}

func (f *feed) Recall(ctx context.Context, note relay.Note) (text string, err error) {
	var known bool
	f.ledger.update(func() {
		text, known = f.ledger.Notes[note]
		known = known || f.ledger.open
	})
	if known {
		return text, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	last, err := f.committed(ctx)
	return last.Notes[note], err
}

func (f *feed) committed(ctx context.Context) (checkpoint, error) {
	fetched, err := kadm.NewClient(f.client).FetchOffsets(ctx, f.Group)
	if err = cmp.Or(err, fetched.Error()); err != nil {
		return checkpoint{}, fmt.Errorf("fetch the group's offsets: %w", err)
	}
	var newest checkpoint
	var owed string
	offsets := map[partition]kgo.EpochOffset{}
	fetched.Each(func(o kadm.OffsetResponse) {
		var c checkpoint
		// An offset without our notes was set by hand, and may have skipped anything.
		if !slices.Contains(f.topics, o.Topic) || json.Unmarshal([]byte(o.Metadata), &c) != nil {
			return
		}
		offsets[partition{o.Topic, o.Partition}] = kgo.EpochOffset{Epoch: o.LeaderEpoch, Offset: o.At}
		if owed = cmp.Or(owed, c.Notes[relay.PurgeOwed]); c.Through >= newest.Through {
			newest = c
		}
	})
	notes := map[relay.Note]string{}
	maps.Copy(notes, newest.Notes)
	notes[relay.PurgeOwed] = owed
	return checkpoint{offsets, newest.Plan, notes, newest.Through}, nil
}

func (m *member) commit(ctx context.Context, c checkpoint) (err error) {
	metadata, _ := json.Marshal(c) // Strings and numbers always encode.
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for p, offset := range c.offsets {
		put(offsets, p, offset)
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = new(string(metadata))
			}
		}
		return nil
	})
	m.client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	})
	return err
}

// put adds to a map of the shape that kgo takes.
func put[V any](byTopic map[string]map[int32]V, p partition, value V) {
	if byTopic[p.topic] == nil {
		byTopic[p.topic] = map[int32]V{}
	}
	byTopic[p.topic][p.number] = value
}
