package importer

import (
	"context"
	"errors"
	"slices"

	"example.com/shelflife/internal/product"
)

// updateRows is how many stored products an import locks at a time. A sale of one of them waits for all.
const updateRows = 100

// apply carries out a batch.
func (im *importer) apply(ctx context.Context, batch []entry) error {
	var creates, updates []entry
	var unchanged int
	for _, e := range batch {
		switch {
		case e.Skip.Message != "":
			im.skip(e.Skip)
		case e.faults != nil:
			if err := im.refused(e.faults...); err != nil {
				return err
			}
		case !e.changed:
			unchanged++
		case e.stored.Version == 0:
			creates = append(creates, e)
		default:
			updates = append(updates, e)
		}
		if im.OnNote != nil && e.faults == nil {
			for _, note := range im.locate(e.Line, e.Notes) {
				im.OnNote(note)
			}
		}
		if im.DryRun && im.OnChange != nil && e.changed && e.faults == nil {
			im.OnChange(e.planned)
		}
	}
	im.counts.Unchanged += unchanged
	if im.DryRun {
		im.counts.Created, im.counts.Updated = im.counts.Created+len(creates), im.counts.Updated+len(updates)
		return nil
	}

	if unchanged > 0 { // An earlier run may have died between their commit and its Sync.
		if err := im.service.Commit(ctx, func(context.Context) ([]product.Product, error) { return nil, nil }); err != nil {
			return err
		}
	}
	if err := im.together(ctx, creates, &im.counts.Created, im.insertAll); err != nil {
		return err
	}
	for some := range slices.Chunk(updates, updateRows) {
		if err := im.together(ctx, some, &im.counts.Updated, im.updateAll); err != nil {
			return err
		}
	}
	return nil
}

// together writes entries in one transaction, which waits for nobody and leaves out the rows that it
// cannot have at once. Those are written one by one. If one row fails all, halving finds it.
func (im *importer) together(ctx context.Context, entries []entry, count *int, write func(context.Context, []entry) ([]product.Product, error)) error {
	if len(entries) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	var wrote []product.Product
	err := im.service.Commit(ctx, func(ctx context.Context) (_ []product.Product, err error) {
		wrote, err = write(ctx, entries)
		return wrote, err
	})
	switch {
	case err == nil:
		*count += len(wrote)
	case product.CodeOf(err) != product.Conflict && !product.IsLocked(err):
		return err
	case len(entries) == 1:
		return im.alone(ctx, entries[0])
	default:
		half := len(entries) / 2
		if err := im.together(ctx, entries[:half], count, write); err != nil {
			return err
		}
		return im.together(ctx, entries[half:], count, write)
	}
	for _, e := range leftOut(entries, wrote) {
		if err := im.alone(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) insertAll(ctx context.Context, entries []entry) ([]product.Product, error) {
	products := make([]product.Fields, len(entries))
	for i, e := range entries {
		products[i] = e.fields
	}
	return im.store.InsertAll(ctx, products)
}

// updateAll applies the entries to their products as these now are, so that it undoes no sale since they were read.
func (im *importer) updateAll(ctx context.Context, entries []entry) ([]product.Product, error) {
	ids, rows := make([]int64, len(entries)), map[int64]entry{}
	for i, e := range entries {
		ids[i], rows[e.stored.ID] = e.stored.ID, e
	}
	return im.store.UpdateAll(ctx, ids, func(p product.Product) (product.Fields, bool) {
		f, faults := rows[p.ID].Over(&p)
		return f, faults == nil && p.SKU == rows[p.ID].stored.SKU && !f.Equal(p.Fields)
	})
}

// leftOut returns the entries whose products are not among those written.
func leftOut(entries []entry, wrote []product.Product) []entry {
	if len(wrote) == len(entries) {
		return nil
	}
	ids, skus := map[int64]bool{}, map[string]bool{}
	for _, p := range wrote {
		ids[p.ID], skus[p.SKU] = true, true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return ids[e.stored.ID] || skus[e.fields.SKU] })
}

// alone writes one row as any write is made: in its turn with the product's other writers.
func (im *importer) alone(ctx context.Context, e entry) error {
	written, err := im.service.PutRow(ctx, e.Row)
	switch refusal, refused := errors.AsType[*product.Error](err); {
	case refused && (refusal.Code == product.Conflict || refusal.Code == product.Invalid):
		return im.refused(product.LineError{Line: e.Line, Message: refusal.Message})
	case err != nil:
		return err
	case written.Created:
		im.counts.Created++
	case written.Version != 0:
		im.counts.Updated++
	default:
		im.counts.Unchanged++
	}
	return nil
}
