package postgres_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/migrations"
)

// release returns migrations 1, 2 and so on.
func release(statements ...string) fs.FS {
	files := fstest.MapFS{}
	for i, sql := range statements {
		files[string(rune('1'+i))+"_step.up.sql"] = &fstest.MapFile{Data: []byte(sql)}
	}
	return files
}

func wantSchema(t *testing.T, url string, want uint, wantDirty bool) {
	t.Helper()
	version, dirty, err := postgres.SchemaVersion(t.Context(), url, migrations.FS)
	stacktest.OK(t, err)
	if version != want || dirty != wantDirty {
		t.Fatalf("the schema is at %d (dirty: %t), want %d (%t)", version, dirty, want, wantDirty)
	}
}

func TestInstancesMigrateTogether(t *testing.T) {
	t.Parallel()
	url, _ := stacktest.Database(t, stacktest.Shared(t))
	var instances errgroup.Group
	for range 6 {
		// With a pool parameter, and the newline of a secret kept in a file.
		instances.Go(func() error { return postgres.Migrate(t.Context(), url+"&pool_max_conns=3\n", migrations.FS) })
	}
	stacktest.OK(t, instances.Wait())
	files, err := fs.Glob(migrations.FS, "*.up.sql")
	stacktest.OK(t, err)
	wantSchema(t, url, uint(len(files)), false)
}

func TestFailedMigrationNeedsForce(t *testing.T) {
	t.Parallel()
	url, _ := stacktest.Database(t, stacktest.Shared(t))
	wantSchema(t, url, 0, false)
	if postgres.Migrate(t.Context(), url, release("CREATE TABLE a ()", "CREATE TABLE b (); SELECT 1/0")) == nil {
		t.Fatal("a failing migration gave no error")
	}
	wantSchema(t, url, 2, true)

	mended := release("CREATE TABLE a ()", "CREATE TABLE b ()")
	if err := postgres.Migrate(t.Context(), url, mended); err == nil || !strings.Contains(err.Error(), "migrate force") {
		t.Fatalf("a dirty schema gave %v, want the advice to force", err)
	}
	if err := postgres.ForceVersion(t.Context(), url, mended, 20); err == nil {
		t.Fatal("a version that does not exist was forced, so later migrations would never run")
	}
	stacktest.OK(t, postgres.ForceVersion(t.Context(), url, mended, 1))
	stacktest.OK(t, postgres.Migrate(t.Context(), url, mended))
	wantSchema(t, url, 2, false)

	stacktest.OK(t, postgres.ForceVersion(t.Context(), url, mended, 0))
	wantSchema(t, url, 0, false)
}

func TestOlderReleaseStartsOnANewerSchema(t *testing.T) {
	t.Parallel()
	url, _ := stacktest.Database(t, stacktest.Shared(t))
	stacktest.OK(t, postgres.Migrate(t.Context(), url, release("CREATE TABLE a ()", "CREATE TABLE b ()")))
	stacktest.OK(t, postgres.Migrate(t.Context(), url, release("CREATE TABLE a ()")))
	wantSchema(t, url, 2, false)
}
