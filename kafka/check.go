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
	report := relay.Report{Histories: map[relay.Cause]string{relay.SchemaChange: f.planHash}, Watched: f.member.Load().standsBy()}
	if report.Watched {
		f.ledger.update(func() {
			if !f.ledger.open {
				clear(f.ledger.Notes) // The holder's are newer.
			}
		})
	}
	var originErr error
	if f.witness != nil {
		report.Histories, originErr = f.witness.Testify(ctx)
		if history := report.Histories[relay.SchemaChange]; history != "" {
			report.Histories[relay.SchemaChange] = history + f.planHash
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
	if report.Watched && last.Plan != "" && last.Plan != f.planHash { // No SetupError: that would stop the rollout that cures it.
		return errors.New("the instance that reads Kafka follows other tables or topics than this one: finish the rollout")
	}
	return cmp.Or(f.missingTopics(found), f.proveReading(last, ends), f.proveWriting(last))
}

// A proof is where the partitions ended, which the group has yet to be seen to commit. Only Check uses it.
type proof struct {
	ends          map[partition]int64
	since, opened time.Time
}

// proveReading is about the stretch from Kafka to the cache.
func (f *feed) proveReading(last checkpoint, ends map[partition]int64) error {
	behind := maps.Clone(f.proof.ends)
	maps.DeleteFunc(behind, func(p partition, end int64) bool { return last.offsets[p].Offset >= min(end, ends[p]) })
	if len(behind) == 0 {
		f.proof.ends, f.proof.since = ends, time.Now()
	}
	if time.Since(f.proof.since) <= f.MaxDelay {
		return nil
	}
	if err := f.badCommit.within(f.MaxDelay); err != nil {
		return fmt.Errorf("commit the offsets: %w", err)
	}
	return fmt.Errorf("the consumer is more than %s behind Kafka: a backlog, a commit that does not show or a stalled instance holds it up", f.MaxDelay)
}

// proveWriting is about the stretch from the database to Kafka. A new instance allows time for a first heartbeat.
func (f *feed) proveWriting(last checkpoint) error {
	if min(time.Since(time.UnixMilli(last.Through)), time.Since(f.proof.opened)) <= f.MaxDelay {
		return nil
	}
	if err := f.badBeat.within(f.MaxDelay); err != nil {
		return fmt.Errorf("write a heartbeat: %w", err)
	}
	connector, otherwise := "Debezium", "has no heartbeat.interval.ms"
	if _, ok := f.Format.(Canal); ok {
		connector, otherwise = "Canal", "has no Heartbeat to carry"
	}
	if f.witness != nil {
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
