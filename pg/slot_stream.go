package pg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/relay"
)

// gatherChanges lets changes collect between deliveries, so that a busy table costs a
// few queries a batch rather than a commit.
const gatherChanges = 5 * time.Millisecond

// A slotStream reads the slot that it holds.
type slotStream struct {
	*slotFeed
	conn    *pgconn.PgConn
	deliver func(context.Context, relay.Batch) error
	wal     decoder

	confirmed pglogrepl.LSN
	reported  time.Time
}

// Stream takes the slot and relays from it until something fails.
func (f *slotFeed) Stream(ctx context.Context, deliver func(context.Context, relay.Batch) error) error {
	return explainRefusal(f.holdSlot(ctx, deliver))
}

func (f *slotFeed) holdSlot(ctx context.Context, deliver func(context.Context, relay.Batch) error) error {
	hold, err := f.takeSlot(ctx)
	if err != nil {
		return err
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), slotTick)
		defer cancel()
		_ = hold.conn.Close(closing)
	}()
	ctx, hold.end = context.WithCancelCause(ctx)
	defer hold.end(nil)
	f.hold.Store(hold)
	defer f.hold.Store(nil)

	s := slotStream{slotFeed: f, conn: hold.conn, deliver: deliver, wal: newDecoder(hold.tables.routes)}
	s.wal.batch.Lost = relay.NewSlot
	if err = s.run(ctx); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *slotStream) run(ctx context.Context) error {
	if err := s.deliverWhileReporting(ctx, s.wal.take()); err != nil {
		return err
	}
	for {
		if err := s.receive(ctx); err != nil {
			return err
		}
		news := !s.wal.batch.empty() || s.wal.position > s.confirmed
		caughtUp := news && s.conn.Frontend().ReadBufferLen() == 0
		if caughtUp || s.wal.batch.full() || time.Since(s.reported) >= slotTick {
			if err := s.advance(ctx); err != nil {
				return err
			}
		}
		if caughtUp {
			time.Sleep(gatherChanges)
		}
	}
}

// receive decodes one message, or none if a report falls due first.
func (s *slotStream) receive(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, slotTick)
	defer cancel()
	message, err := s.conn.ReceiveMessage(waiting)
	if pgconn.Timeout(err) && ctx.Err() == nil {
		return nil
	}
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return s.wal.decode(message.Data)
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(message)
	}
	return err
}

// advance delivers what has been decoded, and only then confirms it.
func (s *slotStream) advance(ctx context.Context) error {
	if batch := s.wal.take(); !batch.empty() {
		if err := s.deliverWhileReporting(ctx, batch); err != nil {
			return err
		}
	}
	return s.confirm(ctx, s.wal.position)
}

// deliverWhileReporting keeps a slow cache from costing us the slot.
func (s *slotStream) deliverWhileReporting(ctx context.Context, batch decodedBatch) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	delivered := make(chan error)
	go func() {
		err := awaitVisible(ctx, s.primary, batch.xids)
		if err == nil {
			err = s.deliver(ctx, batch.Batch)
		}
		delivered <- err
	}()
	for {
		select {
		case err := <-delivered:
			return err
		case <-time.After(slotTick):
			if err := s.confirm(ctx, s.confirmed); err != nil {
				cancel()
				return errors.Join(err, <-delivered)
			}
		}
	}
}

func (s *slotStream) confirm(ctx context.Context, position pglogrepl.LSN) error {
	s.confirmed, s.reported = position, time.Now()
	return pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: position})
}

// awaitVisible waits until the primary shows these commits. The WAL can have a
// commit first, and then:
//
//	relay    invalidates the key
//	reader   loads the old row, and caches it
//	commit   becomes visible, and nothing invalidates the key again
func awaitVisible(ctx context.Context, primary *pgxpool.Pool, xids []uint32) (err error) {
	ctx, cancel := context.WithTimeout(ctx, transactionPatience)
	defer cancel()
	for pause := time.Millisecond; len(xids) > 0; pause = min(2*pause, slotTick) {
		if xids, err = stillHidden(ctx, primary, xids); err != nil {
			return fmt.Errorf("wait for a commit to show: %w", err)
		}
		if len(xids) > 0 {
			time.Sleep(pause)
		}
	}
	return nil
}

// stillHidden relies on a transaction releasing the lock on its own id only once it is visible.
func stillHidden(ctx context.Context, primary *pgxpool.Pool, xids []uint32) (hidden []uint32, err error) {
	err = primary.QueryRow(ctx, `
		SELECT array(SELECT transactionid FROM pg_locks
		             WHERE transactionid = ANY ($1::xid[]) AND mode = 'ExclusiveLock')`, xids).Scan(&hidden)
	return hidden, err
}
