//go:build kafka

package kafka_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"example.com/shelflife"
	"example.com/shelflife/changes"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/mysql"
)

// A maria is a MariaDB of the test's own, with the log and a table of orders.
type maria struct {
	*testkit.World
	server *stack.MariaDB
	db     *sql.DB
}

func newMaria(t *testing.T) *maria {
	t.Helper()
	m := &maria{World: &testkit.World{T: t, Stack: servers, ID: rand.Text()}}
	var err error
	m.server, err = servers.MariaDB(t.Context())
	m.OK(err)
	t.Cleanup(func() { m.OK(m.server.Kill()) })
	m.db, err = sql.Open("mysql", m.server.DSN())
	m.OK(err)
	t.Cleanup(func() { _ = m.db.Close() })
	for range 2 {
		m.OK(mysql.Install(t.Context(), m.db))
	}
	m.exec(`CREATE TABLE orders (id int PRIMARY KEY, buyer varchar(20), total int)`)
	return m
}

func (m *maria) exec(statements ...string) {
	m.Helper()
	for _, statement := range statements {
		_, err := m.db.ExecContext(m.Context(), statement)
		m.OK(err)
	}
}

func (m *maria) number(query string) (n int) {
	m.Helper()
	m.OK(m.db.QueryRowContext(m.Context(), query).Scan(&n))
	return n
}

func (m *maria) log() *mysql.Log {
	log := mysql.NewLog(m.db)
	m.Cleanup(log.Close)
	return log
}

// open starts an instance, which caches what each buyer has spent.
func (m *maria) open() (*shelflife.Hub, *mysql.Log, *shelflife.Cache[string, int]) {
	m.Helper()
	log := m.log()
	hub, err := shelflife.New(m.DialRedis(), shelflife.Options{Prefix: m.ID, Log: log, Logger: slog.New(slog.DiscardHandler)})
	m.OK(err)
	m.Cleanup(hub.Close)
	return hub, log, shelflife.Define(hub, "spent", func(ctx context.Context, buyers []string) (map[string]int, error) {
		var sum int
		err := m.db.QueryRowContext(ctx, `SELECT coalesce(sum(total), 0) FROM orders WHERE buyer = ?`, buyers[0]).Scan(&sum)
		return map[string]int{buyers[0]: sum}, err
	})
}

func (m *maria) warm(spent *shelflife.Cache[string, int], buyer string) (value int) {
	m.Helper()
	stacktest.Eventually(m, "a hit", func() bool {
		item, err := spent.Read(m.Context(), buyer)
		value = item.Value
		return err == nil && item.Tier == shelflife.Near
	})
	return value
}

func (m *maria) poll(log *mysql.Log, after changes.Poll) changes.Poll {
	m.Helper()
	poll, err := log.Poll(m.Context(), after.Era, after.Snapshot)
	m.OK(err)
	return poll
}

func TestMySQLWritesShowOnEveryInstance(t *testing.T) {
	t.Parallel()
	m := newMaria(t)
	m.exec(`INSERT INTO orders VALUES (1, 'Lan', 0)`)
	writer, log, spent := m.open()
	reader, _, theirs := m.open()
	buy := func(end func(*sql.Tx) error) {
		t.Helper()
		tx, err := m.db.BeginTx(t.Context(), nil)
		m.OK(err)
		_, err = tx.ExecContext(t.Context(), `UPDATE orders SET total = total + 1`)
		m.OK(err)
		m.OK(log.Touch(t.Context(), tx, spent.Key("Lan"), spent.Key("Lan")))
		m.OK(end(tx))
	}
	want := func(value int, hit bool) {
		t.Helper()
		if item, err := theirs.Read(t.Context(), "Lan"); err != nil || item.Value != value || hit != (item.Tier == shelflife.Near) {
			t.Fatalf("got %+v (%v), want %d, from memory: %t", item, err, value, hit)
		}
	}
	for total := 1; total <= 20; total++ {
		m.warm(theirs, "Lan")
		buy((*sql.Tx).Commit)
		m.OK(writer.Sync(t.Context()))
		want(total, false)
	}

	m.warm(theirs, "Lan")
	buy((*sql.Tx).Rollback)
	m.OK(writer.Sync(t.Context()))
	want(20, true)

	buy((*sql.Tx).Commit) // The writer dies before its Sync, so the reader has only its own next poll.
	m.OK(reader.Sync(t.Context()))
	want(21, false)
}

func TestMySQLPollsGiveEachChangeOnce(t *testing.T) {
	t.Parallel()
	m := newMaria(t)
	log := m.log()
	const writers, each = 8, 50
	poll := m.poll(log, changes.Poll{})
	var writing sync.WaitGroup
	defer writing.Wait()
	for writer := range writers {
		writing.Go(func() {
			for i := range each {
				n := changes.Dependency(writer*each + i)
				if err := log.Append(t.Context(), []changes.Dependency{n, 1<<63 + n}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	seen := map[changes.Dependency]int{}
	stacktest.Eventually(t, "every change", func() bool {
		last := poll
		poll = m.poll(log, last)
		for _, change := range poll.Changes {
			if seen[change.Dependency]++; seen[change.Dependency] > 1 || change.Transaction < last.Snapshot.Next || change.Transaction >= poll.Snapshot.Next {
				t.Fatalf("%+v came between the snapshots %v and %v", change, last.Snapshot, poll.Snapshot)
			}
		}
		return len(seen) == 2*writers*each
	})

	start := changes.Poll{Era: poll.Era, Snapshot: changes.Snapshot{Next: 1}}
	m.OK(log.Prune(t.Context(), time.Hour))
	if all := m.poll(log, start); len(all.Changes) != len(seen) || all.Since != 1 {
		t.Errorf("pruning left %d recent changes of %d, since %d", len(all.Changes), len(seen), all.Since)
	}
	m.OK(log.Prune(t.Context(), 0))
	if none := m.poll(log, start); none.Changes != nil || none.Since != poll.Snapshot.Clock() || m.number(`SELECT count(*) FROM shelflife_log`) != 0 {
		t.Errorf("after pruning all, a poll from before gave %d changes since %d", len(none.Changes), none.Since)
	}

	flood := make([]changes.Dependency, 100_001)
	for i := range flood {
		flood[i] = changes.Dependency(i)
	}
	m.OK(log.Append(t.Context(), flood))
	if got := m.poll(log, poll); got.Changes != nil || got.Since != got.Snapshot.Clock() {
		t.Errorf("with too many changes, a poll gave %d since %d", len(got.Changes), got.Since)
	}
	if m.OK(log.Prune(t.Context(), time.Hour)); m.number(`SELECT count(*) FROM shelflife_log`) > 100_000 {
		t.Error("pruning does not bound the log")
	}
}

func TestMySQLRowsAheadOfARestoredClockHideNoChange(t *testing.T) {
	t.Parallel()
	m := newMaria(t)
	log := m.log()
	for range 5 {
		m.OK(log.Append(t.Context(), []changes.Dependency{7}))
	}
	m.exec(`UPDATE shelflife_clock SET clock = 2`)
	m.OK(log.Prune(t.Context(), 0))
	before := m.poll(log, changes.Poll{})
	m.OK(log.Append(t.Context(), []changes.Dependency{7}))
	if got := m.poll(log, before); got.Since != 2 || !slices.Equal(got.Changes, []changes.Change{{Transaction: 2, Dependency: 7}}) {
		t.Errorf("the poll gave %v since %d", got.Changes, got.Since)
	}
}

func TestMySQLMembers(t *testing.T) {
	t.Parallel()
	m := newMaria(t)
	log, ctx := m.log(), t.Context()
	want := func(members ...changes.Member) {
		t.Helper()
		if got := m.poll(log, changes.Poll{}).Members; !slices.Equal(got, members) {
			t.Errorf("the members are %v, want %v", got, members)
		}
	}
	m.OK(log.Join(ctx, "a", time.Second))
	m.OK(log.Join(ctx, "b'", 100*time.Millisecond))
	m.OK(log.Mark(ctx, []string{"a", "b'"}, "first"))
	m.OK(log.Mark(ctx, []string{"a"}, "second"))
	m.OK(log.Join(ctx, "b'", 100*time.Millisecond))
	m.OK(log.Remove(ctx, "a", "second"))
	m.OK(log.Remove(ctx, "b'", "first"))
	m.OK(log.Purge(ctx))
	want(changes.Member{Name: "a", Lease: time.Second, Mark: "first"}, changes.Member{Name: "b'", Lease: 100 * time.Millisecond})
	m.OK(log.Remove(ctx, "a", "first"))
	m.OK(log.Remove(ctx, "b'", ""))
	want()
}

func TestMySQLEras(t *testing.T) {
	t.Parallel()
	m := newMaria(t)
	log, other := m.log(), m.log()
	poll := m.poll(log, changes.Poll{})
	// The server stamps a table with whole seconds.
	stacktest.Eventually(t, "the tables to be two seconds old", func() bool { return m.poll(log, poll).Age > 2*time.Second })

	eras := []uint64{poll.Era}
	for _, event := range []struct {
		name   string
		happen func()
	}{
		{"a restore that makes the tables anew, as a dump does", func() {
			for _, table := range []string{"shelflife_clock", "shelflife_era", "shelflife_log"} {
				m.exec(`CREATE TABLE copy LIKE `+table, `INSERT INTO copy SELECT * FROM `+table, `DROP TABLE `+table, `RENAME TABLE copy TO `+table)
			}
		}},
		{"a restore of rows alone", func() { m.exec(`UPDATE shelflife_clock SET clock = clock - 1`) }},
		{"a purge", func() { m.OK(other.Purge(t.Context())) }},
		{"another server with the same rows", func() { m.exec(`SET GLOBAL server_id = 9`); log.Redial(); other.Redial() }},
		{"a crash", func() {
			m.OK(m.server.Kill())
			m.OK(m.server.Start(t.Context()))
			log.Redial()
			other.Redial()
		}},
	} {
		m.OK(log.Append(t.Context(), []changes.Dependency{7}))
		if poll = m.poll(log, poll); poll.Era != eras[len(eras)-1] {
			t.Fatalf("before %s, an append changed the era", event.name)
		}
		before := time.Now()
		event.happen()
		poll = m.poll(log, poll)
		if slices.Contains(eras, poll.Era) || m.poll(other, changes.Poll{}).Era != poll.Era {
			t.Errorf("after %s the era is %d, which is not new or not shared: the earlier ones are %d", event.name, poll.Era, eras)
		}
		if event.name != "a purge" && poll.Age > time.Since(before) {
			t.Errorf("after %s the era is %s old", event.name, poll.Age)
		}
		eras = append(eras, poll.Era)
	}

	m.exec(`SET GLOBAL read_only = ON`)
	if _, err := log.Poll(t.Context(), poll.Era, poll.Snapshot); err == nil || !strings.Contains(err.Error(), "not the primary") {
		t.Errorf("a poll of a demoted server gave %v", err)
	}
}
