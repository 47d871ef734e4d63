package migrations

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/golang-migrate/migrate/v4/database"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/postgres"
)

// A statement that waits for a table's lock makes every request wait behind it. So it soon gives
// way, and tries again.
const (
	lockTimeout  = "250ms"
	lockPause    = time.Second
	lockPatience = 10 * time.Minute
)

var (
	stepLine        = regexp.MustCompile(`(?m)^-- step\s*$`)
	concurrently    = regexp.MustCompile(`INDEX\s+CONCURRENTLY`)
	concurrentIndex = regexp.MustCompile(`INDEX\s+CONCURRENTLY\s+IF NOT EXISTS\s+(\w+)`)
)

// runner makes golang-migrate's driver fit for a catalog that is in use, and for being interrupted.
type runner struct {
	database.Driver

	ctx     context.Context // The driver's methods take none.
	conn    *pgx.Conn       // the driver's own session
	version int             // being applied
}

// Version counts an unfinished migration as not begun, which Run makes true.
func (r *runner) Version() (version int, dirty bool, err error) {
	if version, dirty, err = r.Driver.Version(); applied(version, dirty) < 1 {
		return database.NilVersion, false, err
	}
	return applied(version, dirty), false, err
}

func (r *runner) SetVersion(version int, dirty bool) error {
	r.version = version
	return r.Driver.SetVersion(version, dirty)
}

func (r *runner) Run(file io.Reader) error {
	sql, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	steps := stepLine.Split(string(sql), -1)
	if len(steps) == 1 {
		steps[0] += "\n;UPDATE " + historyTable + " SET dirty = false" // in the same transaction
	}
	for _, step := range steps {
		if err := r.runStep(step); err != nil {
			return fmt.Errorf("migration %d, which the next start will try again: %w", r.version, err)
		}
	}
	return nil
}

func (r *runner) runStep(sql string) error {
	timeout := lockTimeout
	if concurrently.MatchString(sql) {
		timeout = "0" // It blocks no request, and must outwait every older transaction.
	}
	if _, err := r.conn.Exec(r.ctx, `SET lock_timeout = '`+timeout+`'`); err != nil {
		return err
	}
	if err := r.dropUnfinishedIndex(sql); err != nil {
		return err
	}
	for start := time.Now(); ; time.Sleep(lockPause) {
		_, err := r.conn.Exec(r.ctx, sql)
		if postgres.Code(err) == pgerrcode.LockNotAvailable && time.Since(start) < lockPatience {
			continue
		}
		if err == nil {
			_, err = r.conn.Exec(r.ctx, `SET lock_timeout = 0`)
		}
		return err
	}
}

// dropUnfinishedIndex removes what an interrupted build left: an index that no query uses, and
// that IF NOT EXISTS would take for done.
func (r *runner) dropUnfinishedIndex(sql string) error {
	match := concurrentIndex.FindStringSubmatch(sql)
	if match == nil {
		return nil
	}
	var invalid bool
	err := r.conn.QueryRow(r.ctx, `SELECT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass($1) AND NOT indisvalid)`, match[1]).Scan(&invalid)
	if invalid {
		_, err = r.conn.Exec(r.ctx, `DROP INDEX CONCURRENTLY `+match[1])
	}
	return err
}
