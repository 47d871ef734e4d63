package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Connect opens one connection to the primary. It prepares no statement, so any pooler will do.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := primaryConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("reach the primary: %w", err)
	}
	return conn, nil
}

// SessionConfig is for a connection to the primary that keeps locks and settings between transactions.
func SessionConfig(ctx context.Context, url string) (*pgx.ConnConfig, error) {
	first, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer first.Close(ctx)
	second, err := Connect(ctx, url)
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
