package migrations

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// historyTable is ours alone. The first release used schema_migrations, as other applications do.
const historyTable = "shelflife_migrations"

// firstReleaseSQL tells how far the first release got by what it made, as schema_migrations may
// be another application's. Each of its three files was one transaction.
const firstReleaseSQL = `
	SELECT count(*) FROM pg_attribute
	WHERE (attrelid, attname) IN (
		(to_regclass(quote_ident(current_schema()) || '.relay_state'), 'purge_owed'),
		(to_regclass(quote_ident(current_schema()) || '.samples_seeded'), 'seeded'),
		(to_regclass(quote_ident(current_schema()) || '.product_search'), 'sku'))
	AND to_regclass(quote_ident(current_schema()) || '.relay_state') IS NOT NULL`

func hasHistory(ctx context.Context, conn *pgx.Conn) (has bool, err error) {
	err = conn.QueryRow(ctx, `SELECT to_regclass(quote_ident(current_schema()) || '.' || $1) IS NOT NULL`, historyTable).Scan(&has)
	return has, err
}

func readHistory(ctx context.Context, conn *pgx.Conn) (version int, dirty bool, err error) {
	// In this order, as another instance may be starting the history and then making these tables.
	if err := conn.QueryRow(ctx, firstReleaseSQL).Scan(&version); err != nil {
		return 0, false, err
	}
	if has, err := hasHistory(ctx, conn); err != nil || !has {
		return version, false, err
	}
	// The row is replaced by TRUNCATE and INSERT, so it can be missing for a moment.
	err = conn.QueryRow(ctx, `SELECT version, dirty FROM `+historyTable).Scan(&version, &dirty)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, false, nil
	}
	return version, dirty, err
}

// startHistory takes over from the first release, if that made the catalog. The column inherited
// tells migrations so. It is a default because golang-migrate replaces the row.
func startHistory(ctx context.Context, conn *pgx.Conn) error {
	if has, err := hasHistory(ctx, conn); err != nil || has {
		return err
	}
	version, _, err := readHistory(ctx, conn)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, fmt.Sprintf(`
		CREATE TABLE %[1]s (version bigint PRIMARY KEY, dirty boolean NOT NULL, inherited boolean NOT NULL DEFAULT %[2]t);
		INSERT INTO %[1]s SELECT %[3]d, false WHERE %[2]t`, historyTable, version > 0, version))
	return err
}
