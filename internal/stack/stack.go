// Package stack runs a private Postgres primary, a streaming replica and Redis
// as child processes, on free loopback ports and with random passwords, beside
// whatever else the machine runs. Each server can be stopped, killed or frozen,
// and none outlives the process that started it.
package stack

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// Database is the database that Start creates.
const Database = "shelflife"

// Options describe a stack. The zero value is a throwaway primary, replica and single Redis.
type Options struct {
	// Dir keeps the primary's data between runs; the replica and Redis always start afresh.
	// If it is empty the data goes to a temporary folder, without fsync, and Close removes it.
	Dir       string
	NoReplica bool
	Redis     Topology
	// RedisTLS makes Redis speak only TLS, with a certificate that Redis.CAFile verifies.
	RedisTLS bool
	// RedisByName puts only "localhost" in the URL and the certificate. The servers still announce IP addresses.
	RedisByName bool
	// NoPostgres starts Redis alone.
	NoPostgres bool
	// PostgresSettings override postgresql.conf on the primary and the replica.
	PostgresSettings map[string]string
}

// Stack is a set of running servers.
type Stack struct {
	Primary *Postgres
	Replica *Postgres // nil with Options.NoReplica
	Redis   *Redis

	space *workspace
}

// Start returns once every server is ready. The context bounds only the start: Close stops the servers.
func Start(ctx context.Context, opts Options) (*Stack, error) {
	postgresBin, postgresErr := findPostgres(ctx)
	redisBin, redisErr := findRedis(ctx)
	if err := errors.Join(postgresErr, redisErr); err != nil {
		return nil, err
	}
	space, err := openWorkspace(opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &Stack{space: space}
	group, groupCtx := errgroup.WithContext(ctx)
	if !opts.NoPostgres {
		group.Go(func() (err error) {
			s.Primary, s.Replica, err = startPostgres(groupCtx, space, postgresBin, opts)
			return err
		})
	}
	group.Go(func() (err error) {
		s.Redis, err = startRedis(groupCtx, space, redisBin, opts)
		return err
	})
	if err := group.Wait(); err != nil {
		if errors.Is(ctx.Err(), context.Canceled) {
			err = ctx.Err() // after Ctrl-C, which step was cut short is of no interest
		}
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close stops the servers, whatever state they are in. It may be called again.
func (s *Stack) Close() error { return s.space.close() }

// CatchUp waits until the replica has replayed all that the primary has flushed by now.
func (s *Stack) CatchUp(ctx context.Context) error {
	if s.Replica == nil {
		return nil
	}
	flushed, err := s.Primary.flushLSN(ctx)
	if err != nil {
		return err
	}
	return s.Replica.await(ctx, fmt.Sprintf("SELECT pg_last_wal_replay_lsn() >= '%s'", flushed))
}
