package productsql

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/product"
)

// Count returns the number of products.
func (s *Store) Count(ctx context.Context) (n int, err error) {
	err = s.db.Bulk.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, `SELECT count(*) FROM products`).Scan(&n)
	})
	return n, product.Explain(err)
}

// Export visits every product in order of id, as they all were at one moment. It holds a
// connection of the primary until visit has had the last.
func (s *Store) Export(ctx context.Context, visit func(product.Product) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var visitErr error
	err := s.db.Bulk.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		rows, err := conn.Query(ctx, `SELECT `+columns+` FROM products ORDER BY products.id`)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			p, err := scanProduct(rows)
			if err != nil {
				return err
			}
			if visitErr = visit(p); visitErr != nil {
				cancel() // or Close would read the rest
				return nil
			}
		}
		return rows.Err()
	})
	return cmp.Or(visitErr, product.Explain(err))
}
