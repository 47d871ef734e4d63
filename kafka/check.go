package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/shelflife/relay"
)

// Check shows that a change would get through: the topics exist, whoever holds them keeps committing,
// and what it has delivered is recent. It reads only the group's commits, and so holds on every instance.
func (f *feed) Check(ctx context.Context) (relay.Report, error) {
	var report relay.Report
	var originErr error
	if f.origin != nil {
		var history relay.History
		if history, originErr = f.origin.Check(ctx); history != (relay.History{}) {
			f.history.Store(&history)
		}
	}
	err := explain(f.checkPipeline(ctx, &report))
	return report, cmp.Or(originErr, f.badRecord.within(f.MaxDelay), err)
}

func (f *feed) checkPipeline(ctx context.Context, report *relay.Report) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := f.survey(ctx)
	if err != nil || len(found) == 0 {
		return cmp.Or(err, f.missingTopics(found))
	}
	last, err := f.committed(ctx)
	if err != nil {
		return err
	}
	ends, err := f.offsets(ctx, found, (*kadm.Client).ListEndOffsets)
	if err != nil {
		return err
	}

	if last.Through > 0 {
		report.Backlog = &relay.Backlog{Delay: max(time.Since(time.UnixMilli(last.Through)), 0)}
		for p, offset := range last.offsets {
			report.Backlog.Events += max(ends[p]-offset.Offset, 0)
		}
	}
	if f.member.Load().standsBy() && last.Plan != "" && last.Plan != f.planHash { // No SetupError: that would stop the rollout that cures it.
		return errors.New("the instance that reads Kafka follows other tables or topics than this one: finish the rollout")
	}
	return cmp.Or(f.missingTopics(found), f.checkReading(last, ends), f.checkWriting(last))
}

// progress is where the partitions ended, which the group has yet to be seen to commit. Only Check uses it.
type progress struct {
	ends          map[partition]int64
	since, opened time.Time
}

// checkReading is about the stretch from Kafka to the cache.
func (f *feed) checkReading(last checkpoint, ends map[partition]int64) error {
	behind := maps.Clone(f.progress.ends)
	maps.DeleteFunc(behind, func(p partition, end int64) bool { return last.offsets[p].Offset >= min(end, ends[p]) })
	if len(behind) == 0 {
		f.progress.ends, f.progress.since = ends, time.Now()
	}
	if time.Since(f.progress.since) <= f.MaxDelay {
		return nil
	}
	if err := f.badCommit.within(f.MaxDelay); err != nil {
		return fmt.Errorf("commit the offsets: %w", err)
	}
	return fmt.Errorf("the consumer is more than %s behind Kafka: a backlog, a commit that does not show or a stalled instance holds it up", f.MaxDelay)
}

// checkWriting is about the stretch from the database to Kafka. A new instance allows time for a first heartbeat.
func (f *feed) checkWriting(last checkpoint) error {
	if f.heartbeatForbidden.Load() && f.Heartbeat == nil { // Nothing can tell a stopped connector from idle tables.
		return nil
	}
	if min(time.Since(time.UnixMilli(last.Through)), time.Since(f.progress.opened)) <= f.MaxDelay {
		return nil
	}
	if err := f.badBeat.within(f.MaxDelay); err != nil {
		return fmt.Errorf("write a heartbeat: %w", err)
	}
	connector, otherwise := "Debezium", "has no heartbeat.interval.ms"
	if _, ok := f.Format.(Canal); ok {
		connector, otherwise = "Canal", "has no Heartbeat to carry"
	}
	if f.origin != nil {
		otherwise = "does not pass on this database's logical messages"
	}
	return fmt.Errorf("the brokers are up, but nothing from the last %s has reached them: %s has stopped, lags, or %s", f.MaxDelay, connector, otherwise)
}

// A trouble is the outcome of the last try at something.
type trouble struct {
	mu  sync.Mutex
	err error
	at  time.Time
}

func (t *trouble) set(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err, t.at = err, time.Now()
}

func (t *trouble) within(age time.Duration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.at) > age {
		return nil
	}
	return t.err
}
