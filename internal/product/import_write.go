package product

import (
	"context"
	"errors"
	"slices"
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
		if err := im.service.commit(ctx, nil, func(context.Context) ([]Product, error) { return nil, nil }); err != nil {
			return err
		}
	}
	if err := im.together(ctx, creates, &im.counts.Created, (*tx).insertAll); err != nil {
		return err
	}
	for some := range slices.Chunk(updates, updateRows) {
		if err := im.together(ctx, some, &im.counts.Updated, (*tx).updateAll); err != nil {
			return err
		}
	}
	return nil
}

// together writes entries in one transaction, which waits for nobody and leaves out the rows that it
// cannot have at once. Those are written one by one. If one row fails all, halving finds it.
func (im *importer) together(ctx context.Context, entries []entry, count *int, write func(*tx, context.Context, []entry) ([]entry, error)) error {
	if len(entries) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	var left []entry
	err := im.service.commit(ctx, nil, func(ctx context.Context) ([]Product, error) {
		return im.service.store.transact(ctx, func(ctx context.Context, t *tx) (err error) {
			left, err = write(t, ctx, entries)
			return err
		})
	})
	switch {
	case err == nil:
		*count += len(entries) - len(left)
	case CodeOf(err) != Conflict && !isLocked(err):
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
	for _, e := range left {
		if err := im.alone(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// alone writes one row as any write is made: in its turn with the product's other writers.
func (im *importer) alone(ctx context.Context, e entry) error {
	product := ref{sku: e.sku()}
	var count *int
	_, err := im.service.write(ctx, []ref{product}, func(ctx context.Context, t *tx) (Written, error) {
		p, err := t.lock(ctx, product)
		if err != nil {
			return Written{}, err
		}
		stored := &p
		if !p.exists() {
			stored = nil
		}
		switch f, faults := e.Over(stored); {
		case faults != nil:
			return Written{}, faults.Err(Invalid)
		case stored == nil:
			count = &im.counts.Created
			return t.create(ctx, f)
		case f.equal(p.Fields):
			count = &im.counts.Unchanged
			return Written{}, nil
		default:
			count = &im.counts.Updated
			return t.replace(ctx, p, f)
		}
	})
	if refusal, ok := errors.AsType[*Error](err); ok && (refusal.Code == Conflict || refusal.Code == Invalid) {
		return im.refused(LineError{Line: e.Line, Message: refusal.Message})
	}
	if err == nil {
		*count++
	}
	return err
}
