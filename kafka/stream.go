package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/shelflife/internal/wait"
	"example.com/shelflife/relay"
)

// These bound the relay's memory: it reads no further until a batch is delivered.
const (
	batchRecords = 2000
	fetchBytes   = 4 << 20
)

// A stream is one spell of holding the partitions.
type stream struct {
	*feed
	deliver    func(context.Context, relay.Batch) error
	read       reader
	heartbeats heartbeats
	draft      draft

	// partitions and seen are the layout and the history as of the last seek.
	partitions layout
	seen       relay.History
	// next is where to read on. The draft's offsets trail it by what is unsettled.
	next map[partition]kgo.EpochOffset
	// broken holds the partitions that cannot be read on, and why.
	broken    map[partition]relay.Batch
	unsettled []round
}

// Stream waits for the group's decision, and relays while this instance has the partitions.
func (f *feed) Stream(ctx context.Context, deliver func(context.Context, relay.Batch) error) error {
	m, err := f.awaitAssignment(ctx)
	if err == nil {
		err = f.hold(ctx, m, deliver)
	}
	if !errors.Is(err, relay.ErrStandby) {
		f.leave() // Another instance may be able to do what this one cannot.
	}
	return explain(err)
}

func (f *feed) awaitAssignment(ctx context.Context) (*member, error) {
	m := f.member.Load()
	if m == nil {
		asking, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		found, err := f.survey(asking)
		if err != nil {
			return nil, err
		} else if len(found) == 0 { // There would be nothing to assign.
			return nil, f.missingTopics(found)
		}
		if m, err = f.join(found.topics()); err != nil {
			return nil, err
		}
		f.member.Store(m)
	}
	select {
	case <-m.assigned.Done():
	case <-m.life.Done():
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(3 * sessionTimeout):
		return nil, fmt.Errorf("join the consumer group: %w", context.DeadlineExceeded)
	}
	if m.standsBy() {
		return nil, relay.ErrStandby
	}
	return m, context.Cause(m.life)
}

func (f *feed) hold(ctx context.Context, m *member, deliver func(context.Context, relay.Batch) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(m.life, func() { end(context.Cause(m.life)) })()

	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	last, err := f.committed(asking)
	if err != nil {
		return err
	}
	s := &stream{
		feed: f, deliver: deliver, read: f.Format.reader(f.plan.Tables), heartbeats: heartbeats{relay: f.Group, newest: last.Through},
		next: maps.Clone(last.offsets), broken: map[partition]relay.Batch{}, draft: draft{checkpoint: last},
	}

	var chores sync.WaitGroup
	chores.Go(func() { s.keepCommitting(ctx, m) })
	chores.Go(func() { f.keepBeating(ctx) })
	for err == nil {
		if err = s.seek(ctx); err == nil {
			err = s.consume(ctx)
		}
	}
	end(err)
	chores.Wait()
	return context.Cause(ctx)
}

// keepCommitting makes a last commit once ctx ends, which spares the next holder some repeats.
func (s *stream) keepCommitting(ctx context.Context, m *member) {
	var last checkpoint
	for timeout, going := requestTimeout, true; going; {
		if going = wait.For(ctx, tick); !going {
			timeout = time.Second
		}
		if next := s.draft.snapshot(); !reflect.DeepEqual(next, last) {
			committing, cancel := context.WithTimeout(m.life, timeout)
			err := m.commit(committing, next)
			cancel()
			if s.badCommit.set(err); err == nil {
				last = next
			}
		}
	}
	s.badCommit.set(nil)
}

// seek finds where to read each partition. One that cannot go on from its offset starts at its end, with a purge.
// A new plan or history also brings one, as values may then differ with no event to say so.
func (s *stream) seek(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := s.survey(asking)
	if err != nil {
		return err
	} else if len(found) == 0 {
		return s.missingTopics(found)
	}
	starts, err := s.offsets(asking, found, (*kadm.Client).ListStartOffsets)
	if err != nil {
		return err
	}
	ends, err := s.offsets(asking, found, (*kadm.Client).ListEndOffsets)
	if err != nil {
		return err
	}

	var skipped event
	maps.DeleteFunc(s.next, func(p partition, _ kgo.EpochOffset) bool { _, exists := found[p]; return !exists })
	for p, id := range found {
		next, known := s.next[p]
		switch oldID, seen := s.partitions[p]; {
		case !known || seen && oldID != id:
			skipped.lose(relay.NoOffset, nil)
		case s.broken[p].Lost != "":
			skipped.lose(s.broken[p].Lost, s.broken[p].Err)
		case next.Offset < starts[p] || next.Offset > ends[p]:
			skipped.lose(relay.OffsetLost, fmt.Errorf("the relay is at offset %d of %s, and Kafka has only %d to %d", next.Offset, p, starts[p], ends[p]))
		default:
			continue
		}
		s.next[p] = kgo.EpochOffset{Epoch: -1, Offset: ends[p]}
	}
	s.partitions = found
	if skipped.Lost != "" { // The heartbeats that it skips are not missing.
		s.heartbeats.newest = 0
	}
	clear(s.broken)

	agreed := s.draft.snapshot()
	s.seen = *s.history.Load()
	history := cmp.Or(s.seen, agreed.History) // An origin that does not answer keeps its last one.
	if history.Server != agreed.History.Server {
		skipped.lose(relay.NewServer, nil)
	} else if history.Schema != agreed.History.Schema || s.planHash != agreed.Plan {
		skipped.lose(relay.SchemaChange, nil)
	}

	if skipped.Lost != "" {
		wait.For(ctx, s.Repeat) // The purge must follow the commits that it skips.
	}
	if err := s.deliver(ctx, skipped.Batch); err != nil {
		return err
	}
	s.draft.update(func() { s.draft.Plan, s.draft.History = s.planHash, history })
	s.unsettled = append(s.unsettled, round{offsets: maps.Clone(s.next)})
	return nil
}

// consume returns nil when it is time to seek again.
func (s *stream) consume(ctx context.Context) error {
	from := map[string]map[int32]kgo.Offset{}
	for p, next := range s.next {
		put(from, p, kgo.NoResetOffset().At(next.Offset).WithEpoch(next.Epoch))
	}
	// Without the markers of a transactional producer, the offsets would never reach the end.
	client, err := s.dial(kgo.ConsumePartitions(from), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(2*tick), kgo.DisableFetchSessions())
	if err != nil {
		return err
	}
	defer client.Close()

	for len(s.broken) == 0 && maps.Equal(s.partitions, *s.layout.Load()) && s.seen == *s.history.Load() {
		if err := s.settle(ctx); err != nil {
			return err
		}
		wait := tick
		if len(s.unsettled) > 0 {
			wait = time.Until(s.unsettled[0].due)
		}
		polling, cancel := context.WithTimeout(ctx, max(wait, time.Millisecond))
		fetches := client.PollRecords(polling, batchRecords)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := s.inspect(fetches); err != nil {
			return err
		}
		if err := s.deliverRecords(ctx, fetches); err != nil {
			return err
		}
	}
	return nil
}

// inspect marks the partitions that cannot be read on. The client itself retries what may pass.
func (s *stream) inspect(fetches kgo.Fetches) (err error) {
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		p := partition{fetched.Topic, fetched.Partition}
		_, truncated := errors.AsType[*kgo.ErrDataLoss](fetched.Err)
		_, refused := errors.AsType[*relay.SetupError](explain(fetched.Err))
		// A new client moves an offset that retention has just passed, without an error.
		passed := len(fetched.Records) > 0 && min(fetched.Records[0].Offset, fetched.LogStartOffset) > s.next[p].Offset
		switch {
		case truncated, passed, errors.Is(fetched.Err, kerr.OffsetOutOfRange):
			s.broken[p] = relay.Batch{Lost: relay.OffsetLost, Err: fmt.Errorf("offset %d of %s is no longer in Kafka", s.next[p].Offset, p)}
		case fetched.Err == nil, errors.Is(fetched.Err, context.DeadlineExceeded):
		case refused, fetched.Topic == "":
			err = fetched.Err
		default:
			s.broken[p] = relay.Batch{Lost: relay.Unreadable, Err: fmt.Errorf("%s at offset %d: %w", p, s.next[p].Offset, fetched.Err)}
		}
	})
	return err
}
