package torture

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/lab/torture/history"
)

// rawSQL changes products and profiles, which then get no further write.
func rawSQL(ctx context.Context, a *attack) error {
	seen := newNotes()
	err := a.cluster.onPrimary(ctx, func(conn *pgx.Conn) error {
		return a.every(60*time.Millisecond, func() error {
			op := history.Op{Kind: history.Update, Mark: a.newMark(), Outcome: history.RawSQL, Start: a.now()}
			shelf, sql := &a.products, `UPDATE products SET price_minor = $2, name = $3, category = $4, sku = $5 WHERE id = $1`
			args := []any{op.Mark, nameAt(op.Mark), a.category(), a.newSKU(op.Mark)}
			if oneIn(3) {
				shelf, sql, args, op.Kind = &a.profiles, profileEdits["orders"], args[:1], history.EditProfile
			}
			op.ID = shelf.toRead()
			shelf.retire(op.ID)
			changed, err := conn.Exec(ctx, sql, append([]any{op.ID}, args...)...)
			if op.End = a.now(); changed.RowsAffected() > 0 {
				seen.ops = append(seen.ops, op)
			}
			return err
		})
	})
	a.keep(seen)
	return err
}

// stallRelay freezes the primary's processes that send the log to the relays. A relay is so quick that it
// would cover for a writer which fails to invalidate.
func stallRelay(ctx context.Context, a *attack) error {
	var senders []int
	err := a.cluster.onPrimary(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT array_agg(active_pid) FROM pg_replication_slots WHERE slot_type = 'logical' AND active`).Scan(&senders)
	})
	if err != nil {
		return err
	}
	signal := func(sig syscall.Signal) func() error {
		return func() (err error) {
			for _, pid := range senders {
				if failure := syscall.Kill(pid, sig); !errors.Is(failure, syscall.ESRCH) { // Its relay may have just been killed.
					err = errors.Join(err, failure)
				}
			}
			return err
		}
	}
	return a.between(signal(syscall.SIGSTOP), signal(syscall.SIGCONT))
}

func crashPrimary(ctx context.Context, a *attack) error {
	return a.between(a.cluster.Primary.Kill, func() error { return a.cluster.Primary.Start(ctx) })
}

func pauseReplay(ctx context.Context, a *attack) error {
	replica := a.cluster.Replica
	return a.between(func() error { return replica.PauseReplay(ctx) }, func() error { return replica.ResumeReplay(ctx) })
}

// switchPrimary loses no commit, so it is no excuse. The relays lose their slots. Until the addresses
// have moved, the primary's leads to a replica and the replica's to the primary.
func switchPrimary(ctx context.Context, a *attack) error {
	c := a.cluster
	if err := c.SwitchOver(ctx); err != nil {
		return err
	}
	c.pointLinks(primaryServer, c.Primary.Addr())
	c.pointLinks(replicaServer, c.Replica.Addr())
	for _, in := range c.instances {
		in.links[primaryServer].Sever()
		in.links[replicaServer].Sever()
	}
	a.wait()
	return nil
}
