// Package tenancy keeps a catalog's Redis keys tied to one history of one database.
//
// A database that was failed over or restored has forgotten writes that the cache remembers, and a
// copy has its original's id, and so its key prefix. From within, all of these look alike: a new
// era (see the migration of that name). What tells a copy is that instances on the original go on
// signing the prefix in Redis.
//
// The package also keeps the catalog's upgrade state, which instances read in the same poll.
package tenancy

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/pg"
)

const queryTimeout = 5 * time.Second

// A record is what the database says of itself.
type record struct {
	id        string
	upgrading bool
	// intruded says that the upgrade is finished, and yet the first release is connected.
	intruded  bool
	era       string
	cachedEra string // empty until this release has run
	// place names this database in this run of its server. No copy has the same.
	place string
	// progress counts transactions. It goes back only if the database was replaced by an earlier self.
	progress int64

	asked time.Time
}

func readRecord(ctx context.Context, db *postgres.DB) (record, error) {
	r := record{asked: time.Now()}
	err := transact(ctx, db, func(ctx context.Context, tx *pg.Transaction) error {
		tx.Queue(`SELECT catalog_enter_era()`)
		return tx.QueryRow(ctx, `
			SELECT id, upgrading, NOT upgrading AND `+firstReleaseHereSQL+`, era::text, coalesce(cached_era::text, ''),
			       concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), current_database(), tableoid),
			       pg_snapshot_xmax(pg_current_snapshot())::text::bigint
			FROM catalog`).Scan(&r.id, &r.upgrading, &r.intruded, &r.era, &r.cachedEra, &r.place, &r.progress)
	})
	return r, explainOldSchema(err)
}

// readRecordAfter also notices the one restore that begins no era by itself: that of files which
// were copied while the server was shut down.
func readRecordAfter(ctx context.Context, db *postgres.DB, era string, progress int64) (record, error) {
	r, err := readRecord(ctx, db)
	if err != nil || r.era != era || r.progress >= progress {
		return r, err
	}
	if err := exec(ctx, db, `DELETE FROM catalog_unbroken`); err != nil {
		return r, err
	}
	return readRecord(ctx, db)
}

func explainOldSchema(err error) error {
	if code := postgres.Code(err); code == pgerrcode.UndefinedFunction || code == pgerrcode.UndefinedColumn {
		return errors.New("the schema is an older release's: run `server migrate`")
	}
	return err
}

// Prefix is the prefix of the catalog with this id, unless one was chosen.
func Prefix(chosen, id string) string { return cmp.Or(chosen, "shelflife:"+id) }

// firstReleaseHereSQL holds while an instance of the first release is connected to this database.
// It cannot see one whose URL sets application_name.
const firstReleaseHereSQL = `EXISTS (
	SELECT FROM pg_stat_activity
	WHERE datname = current_database() AND application_name = 'shelflife' AND current_setting('application_name') <> 'shelflife')`

func holds(ctx context.Context, db *postgres.DB, condition string, args ...any) (holds bool, err error) {
	err = db.Control.QueryRow(ctx, `SELECT `+condition, args...).Scan(&holds)
	return holds, err
}

func exec(ctx context.Context, db *postgres.DB, sql string, args ...any) error {
	return transact(ctx, db, func(_ context.Context, tx *pg.Transaction) error {
		tx.Queue(sql, args...)
		return nil
	})
}

func transact(ctx context.Context, db *postgres.DB, work func(context.Context, *pg.Transaction) error) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return pg.Transact(ctx, db.Control, func(tx *pg.Transaction) error {
		tx.Queue(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED`)
		return work(ctx, tx)
	})
}
