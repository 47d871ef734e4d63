package postgres

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// The URL's pool_max_conns overrides defaultPoolSize.
	defaultPoolSize = 16
	// connectTimeout allows for a busy server that is opening a whole pool at once.
	connectTimeout  = 5 * time.Second
	applicationName = "shelflife server"
)

func poolConfig(url string) (*pgxpool.Config, error) {
	url = strings.TrimSpace(url) // A secret from a file ends in a newline.
	config, err := pgxpool.ParseConfig(url)
	if err != nil || splitInPassword(config.ConnConfig) {
		// pgx's message quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("cannot parse the URL: write postgres://user:password@host:5432/database, with special characters percent-encoded, and check its parameters")
	}
	// Unlike the pool's parser, this one leaves the pool's parameters visible.
	if plain, err := pgconn.ParseConfig(url); err == nil && plain.RuntimeParams["pool_max_conns"] == "" {
		config.MaxConns = defaultPoolSize
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], applicationName)
	return config, nil
}

// splitInPassword spots the tail of an unescaped password, which connection errors would print.
func splitInPassword(conn *pgx.ConnConfig) bool {
	parts := conn.Host + conn.Database + strings.Join(slices.Collect(maps.Keys(conn.RuntimeParams)), "")
	return strings.Contains(parts, "@") && !strings.HasPrefix(conn.Host, "/")
}
