package product

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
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
	var added []Product
	err = s.Commit(ctx, func(ctx context.Context) (_ []Product, err error) {
		added, err = s.store.Transact(ctx, func(ctx context.Context, t Tx) error {
			if first, err := t.MarkSeeded(ctx); err != nil || !first {
				return err
			}
			for _, in := range inputs {
				if _, err := (tx{t}).create(ctx, in.over(defaults())); err != nil && !skuIsTaken(err) {
					return err
				}
			}
			return nil
		})
		return added, err
	})
	if err != nil {
		return 0, err
	}
	return len(added), nil
}

func skuIsTaken(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.ExistingID != 0
}
