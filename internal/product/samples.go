package product

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

//go:embed samples.ndjson
var samples []byte

// Samples returns the sample products.
func Samples() ([]Input, error) {
	var all []Input
	for line := range bytes.Lines(samples) {
		in, err := ParseInput(line)
		if err == nil {
			err = in.checkNew()
		}
		if err != nil {
			return nil, fmt.Errorf("sample %d: %w", len(all)+1, err)
		}
		all = append(all, in)
	}
	return all, nil
}

// Seed adds the sample products, once in the life of a database, and counts those that it added.
// Instances may call it together: one adds them all, and the others wait for it and add none.
func (s *Service) Seed(ctx context.Context) (int, error) {
	inputs, err := Samples()
	if err != nil {
		return 0, err
	}
	var added int
	_, err = s.write(ctx, "", func(ctx context.Context, t *tx) (Written, error) {
		var first bool
		t.queued.Queue(`INSERT INTO samples_seeded DEFAULT VALUES ON CONFLICT DO NOTHING`).
			Exec(func(tag pgconn.CommandTag) error {
				first = tag.RowsAffected() == 1
				return nil
			})
		if err := t.flush(ctx); err != nil || !first {
			return Written{}, err
		}
		for _, in := range inputs {
			if _, err := t.write(ctx, insertSQL, in.over(defaults()).params()); err != nil {
				return Written{}, err
			}
		}
		added = len(t.wrote)
		return Written{}, nil
	})
	if err != nil {
		return 0, err
	}
	return added, nil
}
