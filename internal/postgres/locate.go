package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	minVersion = 15_00_00
	// headStart is how long one address is tried alone, before the next is tried beside it.
	headStart = time.Second
)

type readOnlyError struct{ server identity }

func (readOnlyError) Error() string { return "the server is read only" }

// An endpoint is one address of one of the hosts in a URL.
type endpoint struct {
	host, address string
	port          uint16
}

// aim narrows config to e.
func (e endpoint) aim(config *pgconn.Config) {
	// A host is listed twice if it may be tried with TLS and without.
	ways := slices.DeleteFunc(hostsOf(config), func(way *pgconn.FallbackConfig) bool { return way.Host != e.host || way.Port != e.port })
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = e.host, e.port, ways[0].TLSConfig, ways[1:]
	config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{e.address}, nil }
}

func hostsOf(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

// An identity names one run of one server, by the microsecond at which it started. Copies share
// a system identifier and may share a timeline, but not that.
type identity string

// identify fails unless the server is a primary that we can use.
func identify(ctx context.Context, conn *pgconn.PgConn) (identity, error) {
	results, err := conn.Exec(ctx, `
		BEGIN ISOLATION LEVEL READ COMMITTED;
		SELECT current_setting('server_version_num'), current_setting('transaction_read_only'), extract(epoch FROM pg_postmaster_start_time());
		COMMIT`).ReadAll()
	if err != nil {
		return "", err
	}
	row := results[1].Rows[0]
	if version, _ := strconv.Atoi(string(row[0])); version < minVersion {
		return "", fmt.Errorf("it runs Postgres %d, and %d or later is needed", version/1_00_00, minVersion/1_00_00)
	}
	if string(row[1]) == "on" {
		return "", readOnlyError{identity(row[2])}
	}
	return identity(row[2]), nil
}

// A sighting is what a new connection found at an endpoint.
type sighting struct {
	endpoint

	server identity
	err    error
}

// locate finds the primary among the URL's hosts. It tries last first, but does not wait for a
// silent host to time out before it tries the next.
func locate(ctx context.Context, config *pgconn.Config, last endpoint) (sighting, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	endpoints, err := resolve(ctx, config)
	if i := slices.Index(endpoints, last); i > 0 {
		endpoints[0], endpoints[i] = last, endpoints[0]
	}

	sightings := make(chan sighting, len(endpoints))
	for tried, failed := 0, 0; failed < len(endpoints); {
		if tried < len(endpoints) {
			go func(e endpoint) { sightings <- visit(ctx, config.Copy(), e) }(endpoints[tried])
			tried++
		}
		select {
		case found := <-sightings:
			if found.err == nil {
				return found, nil
			}
			err = errors.Join(err, found.err)
			failed++
		case <-time.After(headStart):
		}
	}
	return sighting{}, fmt.Errorf("reach the primary: %w", err)
}

func resolve(ctx context.Context, config *pgconn.Config) (endpoints []endpoint, err error) {
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	for _, way := range hostsOf(config) {
		if slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.host == way.Host && e.port == way.Port }) {
			continue
		}
		addresses := []string{way.Host}
		if !strings.HasPrefix(way.Host, "/") { // not a socket's folder
			var lookupErr error
			addresses, lookupErr = config.LookupFunc(ctx, way.Host)
			err = errors.Join(err, lookupErr)
		}
		for _, address := range addresses {
			endpoints = append(endpoints, endpoint{way.Host, address, way.Port})
		}
	}
	return endpoints, err
}

func visit(ctx context.Context, config *pgconn.Config, e endpoint) sighting {
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	found := sighting{endpoint: e}
	e.aim(config)
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) (err error) {
		found.server, err = identify(ctx, conn)
		return err
	}
	var conn *pgconn.PgConn
	if conn, found.err = pgconn.ConnectConfig(ctx, config); found.err == nil {
		_ = conn.Close(ctx) // It has told us all.
	}
	return found
}

// Connect opens one connection to the primary. It prepares no statement, so any pooler will do.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	pool, err := poolConfig(url)
	if err != nil {
		return nil, fmt.Errorf("primary: %w", err)
	}
	config := pool.ConnConfig
	found, err := locate(ctx, &config.Config, endpoint{})
	if err != nil {
		return nil, err
	}
	found.aim(&config.Config)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return pgx.ConnectConfig(ctx, config)
}
