package migrations

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/stack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// release returns migrations 1, 2 and so on.
func release(statements ...string) fs.FS {
	files := fstest.MapFS{}
	for i, sql := range statements {
		files[fmt.Sprint(i+1, "_step.up.sql")] = &fstest.MapFile{Data: []byte(sql)}
	}
	return files
}

type session struct {
	t    *testing.T
	url  string
	conn *pgx.Conn
}

func emptyDatabase(t *testing.T) session {
	t.Parallel()
	url, _ := stacktest.Database(t, stacktest.Shared(t))
	return session{t: t, url: url}.another()
}

func (s session) another() session {
	conn, err := pgx.Connect(s.t.Context(), s.url)
	stacktest.OK(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(s.t.Context()) })
	return session{s.t, s.url, conn}
}

func (s session) exec(sql string) {
	s.t.Helper()
	_, err := s.conn.Exec(s.t.Context(), sql)
	stacktest.OK(s.t, err)
}

func (s session) holds(condition string) (holds bool) {
	s.t.Helper()
	stacktest.OK(s.t, s.conn.QueryRow(s.t.Context(), "SELECT "+condition).Scan(&holds))
	return holds
}

func (s session) want(condition string) {
	s.t.Helper()
	if !s.holds(condition) {
		s.t.Errorf("this does not hold: %s", condition)
	}
}

func (s session) awaitSessions(n int, where string) {
	s.t.Helper()
	stacktest.Eventually(s.t, "sessions where "+where, func() bool {
		return s.holds(fmt.Sprintf(`count(*) >= %d FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND %s`, n, where))
	})
}

func (s session) wantSchema(want int, wantDirty bool) {
	s.t.Helper()
	version, dirty, err := Version(s.t.Context(), s.url)
	stacktest.OK(s.t, err)
	if version != want || dirty != wantDirty {
		s.t.Fatalf("the schema is at %d (dirty: %t), want %d (%t)", version, dirty, want, wantDirty)
	}
}

func TestInstancesMigrateTogether(t *testing.T) {
	db := emptyDatabase(t)
	var instances errgroup.Group
	for range 6 {
		// With a pool parameter, and the newline of a secret kept in a file.
		instances.Go(func() error { return Up(t.Context(), db.url+"&pool_max_conns=3\n") })
	}
	stacktest.OK(t, instances.Wait())
	db.wantSchema(Latest(), false)
	db.want(`to_regclass('schema_migrations') IS NULL`) // An application that comes later would take it for its own.
}

const (
	othersHistory = `CREATE TABLE schema_migrations AS SELECT 2::bigint AS version, false AS dirty`
	indexed       = "-- step\nCREATE INDEX CONCURRENTLY IF NOT EXISTS a_by_n ON a (n);"
	indexIsValid  = `indisvalid FROM pg_index WHERE indexrelid = 'a_by_n'::regclass`
	buildWaits    = `query LIKE '%CREATE INDEX CONCURRENTLY%' AND wait_event = 'virtualxid'`
)

func TestAnotherApplicationsHistoryIsLeftAlone(t *testing.T) {
	db := emptyDatabase(t)
	db.exec(othersHistory)
	db.wantSchema(0, false)
	stacktest.OK(t, Up(t.Context(), db.url))
	db.wantSchema(Latest(), false)
	db.want(`version = 2 AND NOT dirty FROM schema_migrations`)
	db.want(`NOT inherited FROM shelflife_migrations`)
}

func TestFirstReleasesHistoryIsTakenOver(t *testing.T) {
	names, err := fs.Glob(FS, "*.up.sql")
	stacktest.OK(t, err)
	for reached := 1; reached <= 3; reached++ {
		t.Run(fmt.Sprint("from ", reached), func(t *testing.T) {
			db := emptyDatabase(t)
			for _, name := range names[:reached] {
				sql, err := fs.ReadFile(FS, name)
				stacktest.OK(t, err)
				db.exec(string(sql))
			}
			db.exec(fmt.Sprintf(`CREATE TABLE schema_migrations AS SELECT %d AS version, false AS dirty`, reached))
			db.wantSchema(reached, false)

			stacktest.OK(t, Up(t.Context(), db.url))
			db.wantSchema(Latest(), false)
			db.want(fmt.Sprintf(`version = %d AND NOT dirty FROM schema_migrations`, reached))
		})
	}
}

func TestFailedMigrationIsTriedAgain(t *testing.T) {
	db := emptyDatabase(t)
	err := up(t.Context(), db.url, release("CREATE TABLE a ()", "CREATE TABLE b (); SELECT 1/0"))
	if err == nil || !strings.Contains(err.Error(), "migration 2") {
		t.Fatalf("a failing migration gave %v", err)
	}
	db.wantSchema(2, true)
	stacktest.OK(t, up(t.Context(), db.url, release("CREATE TABLE a ()", "CREATE TABLE b ()")))
	db.wantSchema(2, false)

	if Force(t.Context(), db.url, Latest()+1) == nil {
		t.Fatal("a version that does not exist was forced, so later migrations would never run")
	}
	stacktest.OK(t, Force(t.Context(), db.url, 0))
	db.wantSchema(0, false)
}

func TestWaitingInstancesDoNotDeadlockAnIndexBuild(t *testing.T) {
	db := emptyDatabase(t)
	older, newer := release("CREATE TABLE a (n int)"), release("CREATE TABLE a (n int)", indexed)
	stacktest.OK(t, up(t.Context(), db.url, older))
	writer := db.another()
	writer.exec(`BEGIN; INSERT INTO a VALUES (1)`)

	var instances errgroup.Group
	for range 3 {
		instances.Go(func() error { return up(t.Context(), db.url, newer) })
	}
	db.awaitSessions(1, buildWaits)
	db.awaitSessions(2, `query LIKE '%advisory_lock%'`)
	stacktest.OK(t, up(t.Context(), db.url, older)) // An older release starts meanwhile.
	writer.exec(`COMMIT`)
	stacktest.OK(t, instances.Wait())
	db.want(indexIsValid)
	stacktest.OK(t, up(t.Context(), db.url, older))
	db.wantSchema(2, false)
}

func TestInterruptedIndexIsBuiltAgain(t *testing.T) {
	db := emptyDatabase(t)
	stacktest.OK(t, up(t.Context(), db.url, release("CREATE TABLE a (n int)")))
	writer := db.another()
	writer.exec(`BEGIN; INSERT INTO a VALUES (1)`)

	files := release("CREATE TABLE a (n int)", indexed)
	var instance errgroup.Group
	instance.Go(func() error { return up(t.Context(), db.url, files) })
	db.awaitSessions(1, buildWaits)
	db.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND ` + buildWaits)
	if instance.Wait() == nil {
		t.Fatal("the interrupted migration gave no error")
	}
	writer.exec(`COMMIT`)
	db.want("NOT " + indexIsValid)

	stacktest.OK(t, up(t.Context(), db.url, files))
	db.want(indexIsValid)
	db.wantSchema(2, false)
}

func TestMigrationThatWaitsForALockLetsWritesPass(t *testing.T) {
	db := emptyDatabase(t)
	stacktest.OK(t, up(t.Context(), db.url, release("CREATE TABLE a (n int)")))
	report := db.another()
	report.exec(`BEGIN; SELECT FROM a`)

	var instance errgroup.Group
	instance.Go(func() error {
		return up(t.Context(), db.url, release("CREATE TABLE a (n int)", "ALTER TABLE a ADD m int"))
	})
	db.awaitSessions(1, `query LIKE 'ALTER TABLE%'`)
	db.exec(`SET lock_timeout = '30s'; INSERT INTO a VALUES (1)`)
	report.exec(`COMMIT`)
	stacktest.OK(t, instance.Wait())
	db.wantSchema(2, false)
}
