package cdc

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/postgres"
)

// gather lets changes collect between deliveries, so that a busy table costs a
// few queries a batch rather than a commit.
const gather = 5 * time.Millisecond

// A session is one spell of holding the slot.
type session struct {
	*Relay
	conn *pgconn.PgConn
	log  decoder
	owed Cause // the purge that is on record but not yet done

	confirmed   pglogrepl.LSN
	reported    time.Time
	purgeFailed time.Time
}

// stream takes the slot and relays from it until something fails.
func (r *Relay) stream(ctx context.Context) error {
	conn, created, err := r.takeSlot(ctx)
	if err != nil {
		return err
	}
	s := &session{Relay: r, conn: conn, owed: NewSlot}
	if !created {
		s.owed, err = r.readOwed(ctx)
	}
	if err == nil {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return r.watchSlot(ctx, conn.PID()) })
		group.Go(func() error { return s.run(ctx) })
		err = group.Wait()
	}

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), tick)
	defer cancel()
	_ = conn.Close(closing)
	if postgres.Code(err) == pgerrcode.UndefinedObject {
		// The publication was missing at some point of the log, which this slot can never get past.
		return errors.Join(err, dropSlot(ctx, r.db, r.opts.Slot))
	}
	return err
}

func (s *session) run(ctx context.Context) error {
	if err := s.advance(ctx); err != nil {
		return err
	}
	s.state.Store(new(Streaming))
	s.opts.Logger.Info("relay holds the slot", "slot", s.opts.Slot)
	s.start()

	for {
		if err := s.receive(ctx); err != nil {
			return err
		}
		news := !s.log.batch.empty() || s.log.position > s.confirmed
		caughtUp := news && s.conn.Frontend().ReadBufferLen() == 0
		if caughtUp || s.log.batch.full() || time.Since(s.reported) >= tick {
			if err := s.advance(ctx); err != nil {
				return err
			}
		}
		if caughtUp {
			sleep(ctx, gather)
		}
	}
}

// receive decodes one message, or none if a report falls due first.
func (s *session) receive(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, tick)
	defer cancel()
	message, err := s.conn.ReceiveMessage(waiting)
	if pgconn.Timeout(err) && ctx.Err() == nil {
		return nil
	}
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return s.log.decode(message.Data)
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(message)
	}
	return err
}

// advance delivers what has been decoded, and only then confirms it.
func (s *session) advance(ctx context.Context) error {
	if batch := s.log.take(); !batch.empty() || s.owed != "" {
		if err := s.deliverWhileReporting(ctx, batch); err != nil {
			return err
		}
	}
	return s.confirm(ctx, s.log.position)
}

// deliverWhileReporting keeps a slow Redis from costing us the slot.
func (s *session) deliverWhileReporting(ctx context.Context, b batch) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	delivered := make(chan error)
	go func() { delivered <- s.deliver(ctx, b) }()
	for {
		select {
		case err := <-delivered:
			return err
		case <-time.After(tick):
			if err := s.confirm(ctx, s.confirmed); err != nil {
				cancel()
				return errors.Join(err, <-delivered)
			}
		}
	}
}

func (s *session) confirm(ctx context.Context, position pglogrepl.LSN) error {
	s.confirmed, s.reported = position, time.Now()
	return pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: position})
}
