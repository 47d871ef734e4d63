package torture

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/wait"
)

// writeRawSQL is another program, which knows nothing of the cache. It writes until ctx ends, and never abandons a statement.
func (r *round) writeRawSQL(ctx context.Context) {
	seen := newNotes()
	_ = insist(ctx, func() error { // The faults are the cause of its errors.
		return r.cluster.onPrimary(ctx, func(conn *pgx.Conn) (err error) {
			for err == nil && wait.For(ctx, rand.N(writePause)) {
				err = r.changeBySQL(context.WithoutCancel(ctx), conn, &seen)
			}
			return err
		})
	})
	r.keep(seen)
}

func (r *round) changeBySQL(ctx context.Context, conn *pgx.Conn, seen *notes) error {
	op := history.Op{Kind: history.Update, Mark: r.newMark(), Outcome: history.RawSQL, Start: r.now()}
	shelf, sql := &r.products, `UPDATE products SET price_minor = $2, name = $3, category = $4, sku = $5 WHERE id = $1`
	args := []any{op.Mark, nameAt(op.Mark), r.category(), r.newSKU(op.Mark)}
	if oneIn(3) {
		shelf, sql, args, op.Kind = &r.profiles, profileEdits[anyProfileEdit()], []any{op.Mark, r.club()}, history.EditProfile
	}
	if op.ID = shelf.toRead(); oneIn(2) {
		shelf.retire(op.ID) // so that no later write covers up a stale entry
	}
	changed := false
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, sql, append([]any{op.ID}, args...)...)
		if changed = tag.RowsAffected() > 0; oneIn(4) {
			time.Sleep(rand.N(lease)) // Polls then find it in progress, and later transactions commit first.
		}
		return err
	})
	if op.End = r.now(); err != nil {
		op.Outcome = history.Unanswered
	}
	if changed {
		seen.ops = append(seen.ops, op)
	}
	return err
}
