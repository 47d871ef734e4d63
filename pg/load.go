package pg

import (
	"context"
	"errors"

	"example.com/shelflife/internal/cache"
)

// load runs a loader's function on the server that its cache allows, and reports which one answered.
func (db *DB) load(ctx context.Context, read func(context.Context, *session) error) error {
	scope, inLoad := cache.ScopeOf(ctx)
	if !inLoad { // The loader was called directly.
		return db.runSession(ctx, &session{source: Primary}, read)
	}
	scope.GaveQuerier()
	s := &session{source: Replica, scope: scope}
	var err error
	switch {
	case db.replica == nil || scope.Server == cache.Primary:
		err = errUsePrimary
	case scope.Server == cache.Unverified:
		if s.source, err = Unverified, errUsePrimary; db.replica.life().Err() == nil {
			err = db.runSession(ctx, s, read)
		}
	default:
		err = db.loadFromReplica(ctx, s, read)
	}
	reason, fallBack := errors.AsType[Reason](err)
	if fallBack {
		db.onFallback(reason)
	}
	if fallBack || errors.Is(err, errUsePrimary) {
		s = &session{source: Primary, scope: scope}
		err = db.runSession(ctx, s, read)
	}
	scope.Answered(string(s.source), s.replayed)
	return err
}

// errUsePrimary passes a load to the primary, for a cause that is no fault of the replica.
var errUsePrimary = errors.New("this load needs the primary")

// loadFromReplica asks the primary nothing. The cache judges the result by how far the replica had replayed.
func (db *DB) loadFromReplica(ctx context.Context, s *session, read func(context.Context, *session) error) error {
	era := db.era.Load()
	if era == nil || era.nonce != s.scope.Began.Era || era.history == (position{}) {
		return errUsePrimary
	}
	s.needed = era.history
	s.needed.LSN = int64(s.scope.Needed)
	return db.tryReplica(ctx, s.needed, true, func(ctx context.Context) error { return db.runSession(ctx, s, read) })
}

func (db *DB) runSession(ctx context.Context, s *session, read func(context.Context, *session) error) error {
	if db.limits.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, db.limits.Timeout)
		defer cancel()
	}
	s.db = db
	defer s.close()
	err := read(ctx, s)
	if unfit := s.unfit(); unfit != nil { // also if the loader has swallowed it
		return unfit
	}
	return err
}
