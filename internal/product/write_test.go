package product_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func price(minor int64) product.Input { return product.Input{PriceMinor: &minor} }

// atCommit makes the commit of any update to the price 666 run a statement.
func (c *catalog) atCommit(t *testing.T, statement string) {
	t.Helper()
	c.exec(t, `
		CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN `+statement+`; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON products INITIALLY DEFERRED
		FOR EACH ROW WHEN (NEW.price_minor = 666) EXECUTE FUNCTION at_commit()`)
}

func TestFailedCommitLeavesTheOldRow(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		statement string
		want      product.Code
	}{
		"refused":         {`RAISE 'no'`, product.Conflict},
		"outcome unknown": {`PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(5)`, product.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCatalog(t)
			id := c.create(t, "A", "a")
			c.get(t, id)
			c.atCommit(t, tc.statement)

			_, err := c.Patch(t.Context(), id, price(666), nil)
			wantCode(t, err, tc.want)
			if p := c.get(t, id); p.PriceMinor != 100 || p.Version != 1 {
				t.Errorf("after the failed commit: %+v", p)
			}
			_, err = c.Patch(t.Context(), id, price(200), nil)
			stacktest.OK(t, err)
			if p := c.get(t, id); p.PriceMinor != 200 || p.Version != 2 {
				t.Errorf("after the next write: %+v", p)
			}
		})
	}
}

// Lists wait for the replica to reach the primary's flushed position, so a commit must not lie past that.
func TestCommitIsFlushedWhateverTheRoleSays(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	// A deferred trigger runs within the commit, and sees the setting that it obeys.
	c.exec(t, `CREATE TABLE notes (setting text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN INSERT INTO notes VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER note AFTER DELETE ON products INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
	for roles, want := range map[string]string{"off": "local", "remote_apply": "remote_apply"} {
		c.Exec(`DELETE FROM notes; ALTER ROLE ` + c.ID + ` SET synchronous_commit = ` + roles)
		c.db.Primary.Reset()
		_, err := c.Delete(t.Context(), c.create(t, "A", "a"), nil)
		if c.OK(err); testkit.Query[string](c.World, `TABLE notes`) != want {
			t.Errorf("with %s, the commit did not run under %s", roles, want)
		}
	}
}

// recording is a Cache that keeps the rows of the last commit.
type recording struct {
	pattern.Cache

	rows []pattern.Row
}

func (r *recording) Write(ctx context.Context, _ string, commit pattern.Commit) (err error) {
	r.rows, err = commit(ctx)
	return err
}

func TestCommitOfUnknownOutcomeReportsTheVersionItTried(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	id := c.create(t, "A", "a")
	c.atCommit(t, `PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(5)`)

	var told recording
	_, err := product.NewService(c.store, &told).Patch(t.Context(), id, price(666), nil)
	if err == nil || !strings.Contains(err.Error(), "may or may not") || len(told.rows) != 1 || told.rows[0].Version != 2 {
		t.Errorf("got %v with the rows %+v, want version 2", err, told.rows)
	}
}

func TestWriteOutlivesItsClient(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	id := c.create(t, "A", "a")
	c.get(t, id)
	holder, err := c.db.Primary.Begin(t.Context())
	stacktest.OK(t, err)
	_, err = holder.Exec(t.Context(), `LOCK products IN SHARE MODE`) // A write waits for this on its connection.
	stacktest.OK(t, err)

	ctx, hangUp := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := c.Patch(ctx, id, price(200), nil)
		done <- err
	}()
	c.awaitLockWaiters(t, 1)
	hangUp()
	stacktest.OK(t, holder.Rollback(t.Context()))
	stacktest.OK(t, <-done)
	if p := c.get(t, id); p.PriceMinor != 200 {
		t.Errorf("read the price %d, want 200", p.PriceMinor)
	}
}

func (c *catalog) awaitLockWaiters(t *testing.T, n int64) {
	t.Helper()
	stacktest.Eventually(t, "writes to wait for a lock", func() bool {
		return c.number(t, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) == n
	})
}

// A client that learns the row's state from a refusal must not read an older one next.
// Raw SQL stands in for a writer that has committed but not yet synced.
func TestWritesThatRevealStateSync(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	ctx := t.Context()
	for name, tc := range map[string]struct {
		write func(id int64, sku string) (product.Written, error)
		want  product.Code
	}{
		"stale version": {func(id int64, _ string) (product.Written, error) {
			return c.Delete(ctx, id, func(_, version int64) string { return fmt.Sprint("is at ", version) })
		}, product.Stale},
		"short stock": {func(id int64, _ string) (product.Written, error) {
			return c.AdjustStock(ctx, id, -1, nil, "")
		}, product.Conflict},
		"SKU taken on create": {func(_ int64, sku string) (product.Written, error) {
			return c.Create(ctx, input(sku, "b"), "")
		}, product.Conflict},
		"SKU taken on update": {func(_ int64, sku string) (product.Written, error) {
			return c.Patch(ctx, c.create(t, "other", "b"), product.Input{SKU: &sku}, nil)
		}, product.Conflict},
		"replay": {func(_ int64, sku string) (product.Written, error) {
			return c.Create(ctx, input(sku, "a"), sku)
		}, 0},
	} {
		created, err := c.Create(ctx, input(name, "a"), name)
		stacktest.OK(t, err)
		id := created.ID
		c.get(t, id)
		c.exec(t, `UPDATE products SET price_minor = 200 WHERE id = `+product.Key(id))

		_, err = tc.write(id, name)
		wantCode(t, err, tc.want)
		if c.get(t, id).Version != 2 {
			t.Errorf("%s: the next read is older than what the write saw", name)
		}
	}

	id := c.create(t, "gone", "a")
	c.get(t, id)
	c.exec(t, `DELETE FROM products`)
	_, err := c.AdjustStock(ctx, id, 1, nil, "")
	wantCode(t, err, product.NotFound)
	_, err = c.Get(ctx, id)
	wantCode(t, err, product.NotFound)
}

func TestForeignKeyOfTheOwnerIsAConflict(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	id := c.create(t, "A", "a")
	c.exec(t, `CREATE TABLE orders (product bigint CONSTRAINT ordered REFERENCES products); INSERT INTO orders SELECT id FROM products`)
	_, err := c.Delete(t.Context(), id, nil)
	if e, _ := errors.AsType[*product.Error](err); e == nil || e.Code != product.Conflict || !strings.Contains(e.Message, "ordered") {
		t.Errorf("got %v, want a conflict that names the constraint", err)
	}
	c.get(t, id)
}

func TestRetryWaitsForTheRequestWithItsKey(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	holder, err := c.db.Primary.Begin(t.Context())
	stacktest.OK(t, err)
	_, err = holder.Exec(t.Context(), `LOCK products`)
	stacktest.OK(t, err)

	results := make(chan product.Written)
	for range 2 {
		instance := product.NewService(c.store, &recording{})
		go func() {
			written, err := instance.Create(t.Context(), input("A", "a"), "key")
			if err != nil {
				t.Error(err)
			}
			results <- written
		}()
	}
	c.awaitLockWaiters(t, 2)
	stacktest.OK(t, holder.Rollback(t.Context()))
	if a, b := <-results, <-results; a.ID != b.ID || a.Replayed == b.Replayed {
		t.Errorf("got %+v and %+v, want one create and its replay", a, b)
	}
}

func TestIdempotencyKeysExpire(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	id := c.create(t, "A", "a")
	restock := func(key string) bool {
		written, err := c.AdjustStock(t.Context(), id, 1, nil, key)
		stacktest.OK(t, err)
		return written.Replayed
	}
	restock("young")
	restock("old")
	restock("forgotten")
	c.exec(t, `UPDATE idempotency_keys SET created_at = now() - CASE key WHEN 'young' THEN interval '23:59' ELSE '24:01' END`)

	if restock("old") || !restock("old") {
		t.Error("an expired key must count as new, once")
	}
	if n, err := c.store.DropExpiredKeys(t.Context()); n != 1 || err != nil {
		t.Errorf("dropped %d keys with the error %v, want 1", n, err)
	}
	if !restock("young") || c.get(t, id).Stock != 4 {
		t.Error("a key under 24 hours old must still replay")
	}
}

func TestPatchMergesAttributes(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	id := c.create(t, "A", "a")
	for _, tc := range []struct{ before, patch, want string }{
		{`{"z":1.0,"a":"<&>"}`, `{"m":1e2,"b":9007199254740993}`, `{"z":1.0,"a":"<&>","m":1e2,"b":9007199254740993}`},
		{`{"a":1,"b":2}`, `{"a":null,"c":null}`, `{"b":2}`},
		{`{"a":{"b":1,"c":2}}`, `{"a":{"b":null,"d":{"e":null}}}`, `{"a":{"c":2,"d":{}}}`},
		{`{"a":[1],"b":{"c":1}}`, `{"a":{"x":1},"b":[2]}`, `{"a":{"x":1},"b":[2]}`},
		{`{"kept":null}`, `{"a":[{"b":null},null]}`, `{"kept":null,"a":[{"b":null},null]}`},
		{`{"\u00e9":1}`, `{"é":2}`, `{"\u00e9":2}`},
		{`{"a":1}`, `{}`, `{"a":1}`},
		{`{"a":1}`, `null`, `{}`},
	} {
		whole := input("A", "a")
		whole.Attributes = jsontext.Value(tc.before)
		_, err := c.Replace(t.Context(), id, whole, nil)
		stacktest.OK(t, err)
		_, err = c.Patch(t.Context(), id, product.Input{Attributes: jsontext.Value(tc.patch)}, nil)
		stacktest.OK(t, err)
		if got := string(c.get(t, id).Attributes); got != tc.want {
			t.Errorf("%s patched with %s is %s, want %s", tc.before, tc.patch, got, tc.want)
		}
	}

	half := func(key string) product.Input {
		return product.Input{Attributes: jsontext.Value(`{"` + key + `":"` + strings.Repeat("x", product.MaxAttributes/2) + `"}`)}
	}
	_, err := c.Patch(t.Context(), id, half("a"), nil)
	stacktest.OK(t, err)
	_, err = c.Patch(t.Context(), id, half("b"), nil)
	wantCode(t, err, product.Invalid)
}
