package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/shelflife/relay"
)

// A round is the records of one poll, from their first delivery until their offsets may be committed.
type round struct {
	offsets map[partition]kgo.EpochOffset
	through int64
	// again is delivered at due. It holds the commits that may not have shown yet, for which:
	//
	//	relay    invalidates the key
	//	reader   loads the old row, and caches it
	//	commit   becomes visible
	again event
	due   time.Time
}

// deliverRecords delivers the records of one poll.
func (s *stream) deliverRecords(ctx context.Context, fetches kgo.Fetches) error {
	var now event
	var xids []uint32
	r := round{offsets: map[partition]kgo.EpochOffset{}}
	for record := range fetches.RecordsAll() {
		p := partition{record.Topic, record.Partition}
		if s.broken[p].Lost != "" { // Its offset must not move until the purge is made.
			continue
		}
		r.offsets[p] = kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1}
		if record.Attrs.IsControl() {
			continue
		}
		e := s.read(record)
		if _, ok := errors.AsType[*relay.SetupError](e.Err); ok {
			s.badRecord.set(e.Err)
		}
		if e.Err != nil {
			e.Err = fmt.Errorf("%s at offset %d: %w", p, record.Offset, e.Err)
		}
		if s.origin != nil && !s.heartbeatForbidden.Load() { // Without heartbeats, the delay is that of the newest event.
			e.at = s.heartbeats.hear(&e)
		}
		r.through = max(r.through, e.at)

		switch {
		case e.visible:
			now.add(e)
		case e.xid != 0 && s.origin != nil:
			if now.add(e); !e.empty() && (len(xids) == 0 || xids[len(xids)-1] != e.xid) {
				xids = append(xids, e.xid)
			}
		default:
			now.Changes = append(now.Changes, e.Changes...)
			r.again.add(e)
		}
	}
	if len(r.offsets) == 0 {
		return nil
	}

	if len(xids) > 0 {
		if err := s.origin.AwaitVisible(ctx, xids); err != nil {
			return err
		}
	}
	if !now.empty() {
		if err := s.deliver(ctx, now.distinct()); err != nil {
			return err
		}
	}
	if !r.again.empty() {
		r.due = time.Now().Add(s.Repeat)
	}
	maps.Copy(s.next, r.offsets)
	s.unsettled = append(s.unsettled, r)
	return nil
}

// settle finishes the rounds that are due, in order, and only then lets their offsets be committed.
func (s *stream) settle(ctx context.Context) error {
	for len(s.unsettled) > 0 && !time.Now().Before(s.unsettled[0].due) {
		r := s.unsettled[0]
		if !r.again.empty() {
			if err := s.deliver(ctx, r.again.distinct()); err != nil {
				return err
			}
		}
		s.draft.update(func() {
			maps.Copy(s.draft.offsets, r.offsets)
			maps.DeleteFunc(s.draft.offsets, func(p partition, _ kgo.EpochOffset) bool { _, exists := s.next[p]; return !exists })
			// A time in the future would vouch for the pipeline until then.
			s.draft.Through = max(s.draft.Through, min(r.through, time.Now().UnixMilli()))
		})
		s.unsettled[0] = round{}
		s.unsettled = s.unsettled[1:]
	}
	return nil
}
