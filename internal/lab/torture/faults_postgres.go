package torture

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/lab/torture/history"
)

var watchedTables = []string{"products", "users", "addresses", "orders"}

// alter runs statements one by one, and again if one loses a deadlock.
func (a *attack) alter(ctx context.Context, statements ...string) (err error) {
	for _, sql := range statements {
		err = errors.Join(err, insist(ctx, func() error { return a.cluster.exec(ctx, sql) }))
	}
	return err
}

// alterSchema makes changes that leave every answer as it is.
func alterSchema(ctx context.Context, a *attack) error {
	return a.every(lease, func() error {
		return a.alter(ctx, pick([]string{
			profilesView,
			`ALTER TABLE products ALTER description SET DEFAULT ''`,
			`CLUSTER users USING users_pkey`,
			`CREATE INDEX passing ON orders (mark); DROP INDEX passing`,
		}))
	})
}

// disableTriggers keeps one table's writes out of the log. Only the change of the schema can tell the instances.
func disableTriggers(ctx context.Context, a *attack) error {
	table := watchedTables[int(a.hold)%len(watchedTables)]
	set := func(state string) func() error {
		return func() error {
			return a.alter(ctx, fmt.Sprintf(`DO $$ BEGIN EXECUTE (
				SELECT 'ALTER TABLE %[1]s ' || string_agg(format('%[2]s TRIGGER %%I', tgname), ', ')
				FROM pg_trigger WHERE tgrelid = '%[1]s'::regclass AND tgname LIKE 'shelflife%%'); END $$`, table, state))
		}
	}
	return a.between(set("DISABLE"), set("ENABLE ALWAYS"))
}

func crashPrimary(ctx context.Context, a *attack) error {
	return a.between(a.cluster.Primary.Kill, func() error { return a.cluster.Primary.Start(ctx) })
}

// killBackend makes Postgres recover, and empty its unlogged tables, within the same server process.
func killBackend(ctx context.Context, a *attack) error {
	err := a.cluster.onPrimary(ctx, func(conn *pgx.Conn) error { return syscall.Kill(int(conn.PgConn().PID()), syscall.SIGKILL) })
	a.wait()
	return errors.Join(err, a.alter(ctx, `SELECT`))
}

func pauseReplay(ctx context.Context, a *attack) error {
	replica := a.cluster.Replica
	return a.between(func() error { return replica.PauseReplay(ctx) }, func() error { return replica.ResumeReplay(ctx) })
}

// switchPrimary loses no commit. Until the addresses have moved, the primary's leads to a replica and the replica's to the primary.
func switchPrimary(ctx context.Context, a *attack) error {
	c := a.cluster
	if err := c.SwitchOver(ctx); err != nil {
		return err
	}
	c.pointLinks(c.Primary, c.Replica)
	a.wait()
	return nil
}

// failOverPrimary loses what is committed while it lasts. The replica is promoted as soon as the
// primary is dead, so the instances may still hold leases.
func failOverPrimary(ctx context.Context, a *attack) error {
	c := a.cluster
	if err := errors.Join(c.CatchUp(ctx), c.Replica.CutStreaming(ctx)); err != nil {
		return err
	}
	a.wait()
	err := a.withWholeLedger(ctx, func([]ledgerRow) error {
		began := a.now()
		err := c.Primary.Kill()
		a.history.Failover = &history.Failover{Began: began, Killed: a.now()}
		return err
	})
	if err != nil {
		return err
	}
	c.pointLinks(c.Replica, c.Primary)
	return c.FailOver(ctx)
}
