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

// A checkpoint is what the group has committed. All but the offsets is the metadata of every one of them.
type checkpoint struct {
	offsets map[partition]kgo.EpochOffset

	// Plan and History are those that the cache is known to agree with.
	Plan    string        `json:"plan"`
	History relay.History `json:"history"`
	// Through is the time, in Unix milliseconds, of the newest sign of life that has been delivered.
	Through int64 `json:"through"`
}

// A draft is the next checkpoint. The stream writes it while another goroutine commits it.
type draft struct {
	mu sync.Mutex
	checkpoint
}

func (d *draft) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *draft) snapshot() (c checkpoint) {
	d.update(func() { c = checkpoint{maps.Clone(d.offsets), d.Plan, d.History, d.Through} })
	return c
}

func (f *feed) committed(ctx context.Context) (checkpoint, error) {
	fetched, err := kadm.NewClient(f.client).FetchOffsets(ctx, f.Group)
	if err = cmp.Or(err, fetched.Error()); err != nil {
		return checkpoint{}, fmt.Errorf("fetch the group's offsets: %w", err)
	}
	var newest checkpoint
	offsets := map[partition]kgo.EpochOffset{}
	fetched.Each(func(o kadm.OffsetResponse) {
		var c checkpoint
		// An offset without our metadata was set by hand, and may have skipped anything.
		if !slices.Contains(f.topics, o.Topic) || json.Unmarshal([]byte(o.Metadata), &c) != nil {
			return
		}
		offsets[partition{o.Topic, o.Partition}] = kgo.EpochOffset{Epoch: o.LeaderEpoch, Offset: o.At}
		if c.Through >= newest.Through {
			newest = c
		}
	})
	newest.offsets = offsets
	return newest, nil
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
