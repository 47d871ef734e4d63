package cache_test

import (
	"testing"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/changes"
	"example.com/shelflife/internal/testkit"
)

func TestTransactionThatCommitsOutOfOrderIsNotMissed(t *testing.T) {
	w := newWorld(t)
	reader, slow := w.start(leaseless), w.Connect()
	_, err := slow.Exec(t.Context(), `BEGIN; SAVEPOINT s; UPDATE prices SET price = 2 WHERE id = 1`)
	w.OK(err)
	w.commit(2, 2)
	reader.warm(1, 1)

	_, err = slow.Exec(t.Context(), `COMMIT`)
	w.OK(err)
	reader.want(1, 2)
}

func TestNewInstanceFindsRedisWarmButForWhatHasChanged(t *testing.T) {
	w := newWorld(t)
	old := w.start()
	old.write(1, 2)
	old.warm(1, 2)
	old.warm(2, 1)
	old.hub.Close()
	w.commit(2, 2)

	deployed := w.start()
	deployed.wantTier(1, 2, shelflife.Redis)
	deployed.want(2, 2)
}

// Instances hear of one change at different clocks.
func TestOneChangeCostsOneLoad(t *testing.T) {
	w := newWorld(t)
	early, late := w.start(leaseless), w.start(leaseless)
	polls := late.log.request.holdAll()
	w.commit(1, 2)
	early.warm(1, 2)
	w.commit(2, 2)
	polls.open()
	late.wantTier(1, 2, shelflife.Redis)
}

// prune takes two steps, as the first only notes a snapshot.
func (in *instance) prune() {
	in.Helper()
	in.OK(in.db.Prune(in.Context(), 0))
	in.OK(in.db.Prune(in.Context(), 0))
}

func TestInstanceWhosePlaceWasPrunedDropsWhatItKnows(t *testing.T) {
	w := newWorld(t)
	sleeper := w.start(leaseless)
	sleeper.warm(1, 1)
	polls := sleeper.log.request.holdAll()
	w.commit(1, 2)
	sleeper.prune()
	if rows := testkit.Query[int](w.World, `SELECT count(*) FROM shelflife_log`); rows != 0 {
		t.Fatalf("%d rows are left in the log", rows)
	}
	polls.open()
	sleeper.want(1, 2)
}

func TestPruningSparesATransactionThatWasOpen(t *testing.T) {
	w := newWorld(t)
	reader, slow := w.start(leaseless), w.Connect()
	_, err := slow.Exec(t.Context(), `BEGIN; UPDATE prices SET price = 2 WHERE id = 1`)
	w.OK(err)
	w.commit(2, 2)
	reader.prune()
	reader.warm(1, 1)

	polls := reader.log.request.holdAll()
	_, err = slow.Exec(t.Context(), `COMMIT`)
	w.OK(err)
	w.OK(reader.db.Prune(t.Context(), time.Hour))
	polls.open()
	reader.want(1, 2)
}

func TestPollWithTooManyChangesDropsWhatTheInstanceKnows(t *testing.T) {
	w := newWorld(t)
	reader := w.start(leaseless)
	reader.warm(1, 1)
	w.Exec(`INSERT INTO shelflife_log (dependencies) SELECT array_agg(i) FROM generate_series(2, 100010) i; UPDATE prices SET price = 2`)
	reader.want(1, 2)
}

func TestLogStaysBoundedUnderAMillionChangesBesideAnOpenTransaction(t *testing.T) {
	w := newWorld(t)
	in := w.start(leaseless)
	defer w.Lock(`UPDATE prices SET price = 2 WHERE id = 9`)()
	in.warm(1, 1)
	in.hub.Close() // It would prune too, and share the work with the test.

	// Rows this young are pruned only for their number, once the next snapshot has been noted for some seconds.
	const batch = 125_000
	for range 8 {
		w.Exec(`INSERT INTO shelflife_log (dependencies) SELECT ARRAY[$1::bigint] FROM generate_series(1, $2::int)`, int64(changes.Table("other").Some()), batch)
		w.Exec(`UPDATE shelflife_era SET next_since = next_since - interval '10 s'`)
		w.OK(in.db.Prune(t.Context(), time.Hour))
		if rows := testkit.Query[int](w.World, `SELECT count(*) FROM shelflife_log`); rows > batch {
			t.Fatalf("the log holds %d rows", rows)
		}
	}
	w.commit(1, 3)
	w.start(leaseless).want(1, 3)
}

func TestPollsAbortNoSerializableWriterAndWaitForNoTableLock(t *testing.T) {
	w := newWorld(t)
	w.Exec(`ALTER DATABASE ` + w.ID + ` SET default_transaction_isolation = serializable`)
	in := w.start(leaseless)
	in.warm(1, 1)
	release := w.Lock(`LOCK prices; UPDATE prices SET price = 2`)
	in.wantTier(1, 1, shelflife.Near)
	if locks := testkit.Query[int](w.World, `SELECT count(*) FROM pg_locks
		WHERE mode = 'SIReadLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation::regclass::text LIKE 'shelflife_log%'`); locks != 0 {
		t.Errorf("a poll left %d predicate locks on the log", locks)
	}
	release()
}

func TestSchemaChangeOutdatesOnlyWhatReadThatTable(t *testing.T) {
	w := newWorld(t)
	w.Exec(`CREATE TABLE other (id int PRIMARY KEY); SELECT shelflife_watch('other'); SELECT shelflife_track_watched()`)
	in := w.start(leaseless)
	in.warm(1, 1)
	w.Exec(`TRUNCATE other`)
	in.wantTier(1, 1, shelflife.Near)
	const rewrite = `ALTER TABLE prices ALTER price TYPE bigint USING price * 5`
	w.Exec(rewrite)
	in.warm(1, 5)

	in.hub.Close()
	w.Exec(rewrite)
	w.start(leaseless).want(1, 25)
	w.Exec(`TRUNCATE prices`)
	w.start(leaseless).want(1, 0)
}
