package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// allowForPooler stops pgx from preparing named statements if the URL leads to a pooler, which may
// send the next transaction to another session. It finds out when the server first answers.
func allowForPooler(config *pgxpool.Config) *pgxpool.Config {
	if config.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		return config // The URL has chosen.
	}
	config = config.Copy()
	aim := config.BeforeConnect
	var known, pooled atomic.Bool
	config.BeforeConnect = func(ctx context.Context, conn *pgx.ConnConfig) error {
		if aim != nil {
			if err := aim(ctx, conn); err != nil {
				return err
			}
		}
		if !known.Load() {
			found, err := leadsToPooler(ctx, conn.Config.Copy())
			if err != nil {
				return err
			}
			pooled.Store(found)
			known.Store(true)
		}
		if pooled.Load() {
			conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		return nil
	}
	return config
}

// leadsToPooler relies on a pooler making up the process id that it announces.
func leadsToPooler(ctx context.Context, config *pgconn.Config) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*config.ConnectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	// A replica refuses any query under a default of serializable.
	results, err := conn.Exec(ctx, `BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_backend_pid(); COMMIT`).ReadAll()
	if err != nil {
		return false, err
	}
	return string(results[1].Rows[0][0]) != fmt.Sprint(conn.PID()), nil
}

// SessionConfig is for a connection to the primary that keeps locks and settings between transactions.
func SessionConfig(ctx context.Context, url string) (*pgx.ConnConfig, error) {
	first, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer first.Close(ctx)
	second, err := pgx.ConnectConfig(ctx, first.Config())
	if err != nil {
		return nil, err
	}
	defer second.Close(ctx)

	// Such a pooler lends the second client the first one's backend, or the first one another.
	var pids [4]int
	for i, conn := range []*pgx.Conn{first, second, first, first} {
		if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&pids[i]); err != nil {
			return nil, err
		}
	}
	if pids[0] == pids[1] || pids[0] != pids[2] || pids[0] != pids[3] {
		return nil, errors.New("the URL leads to a pooler in transaction mode, and this needs a session: set DATABASE_DIRECT_URL to the primary itself")
	}
	return first.Config(), nil
}
