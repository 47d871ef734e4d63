// Package importer brings the rows of a file into the catalog, in batches. Package catalogfile
// reads the rows, and product.Row says what each does to its product.
package importer

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
)

const (
	// A batch is looked up in one query, and its new products are added in one transaction.
	batchRows  = 1000
	batchBytes = 4 << 20
	// Each character of a name or a SKU costs two entries in the search index. A thousand long
	// names would take a transaction past its timeout, on every run.
	batchIndexed = 50_000

	// maxFaults is how many faults a refusal lists.
	maxFaults = 50
)

// Options say how to import. The functions may be nil, and are called one at a time.
type Options struct {
	DryRun      bool // count and report, and change nothing
	SkipInvalid bool // leave out the rows that have faults, where else they refuse the whole file
	Overwrite   bool // import the rows of our own export even if their products have changed since

	OnSkip   func(product.LineError)       // hears why each skipped row was
	OnNote   func(product.LineError)       // hears what the user should know about a row that is not skipped
	OnChange func(product.Planned)         // in a dry run, hears of each product that would change
	Progress func(checking bool, line int) // hears how far each of the two passes has come
}

// Counts has the outcomes of the rows of an import.
type Counts struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	Skipped   int `json:"skipped"`
}

func (n Counts) String() string {
	return fmt.Sprintf("created: %d, updated: %d, unchanged: %d, skipped: %d", n.Created, n.Updated, n.Unchanged, n.Skipped)
}

// Run creates or updates a product for each row of a file, by SKU. It checks the whole file first, and
// refuses it with a *FileError. It then writes in short transactions, so after any other error a part
// is imported, as the counts say, and importing the file again does the rest.
func Run(ctx context.Context, service *product.Service, store *productsql.Store, file product.File, opts Options) (Counts, error) {
	seen, err := catalogfile.NewIndex(file.Lines())
	if err != nil {
		return Counts{}, err
	}
	defer seen.Close()
	im := &importer{service: service, store: store, Options: opts, file: file, seen: seen, checking: true}

	refusal := &product.FileError{Outdated: true}
	err = im.pass(ctx, func(batch []entry) error {
		for _, e := range batch {
			if !im.SkipInvalid && e.faults != nil {
				refusal.Lines, refusal.Outdated = append(refusal.Lines, e.faults...), refusal.Outdated && e.outdated
			}
		}
		if len(refusal.Lines) >= maxFaults {
			refusal.Lines = refusal.Lines[:maxFaults]
			return refusal
		}
		return nil
	})
	if err != nil {
		return Counts{}, err
	}
	if refusal.Lines != nil {
		return Counts{}, refusal
	}

	im.checking = false
	err = im.pass(ctx, func(batch []entry) error { return im.apply(ctx, batch) })
	return im.counts, err
}

type importer struct {
	Options

	service  *product.Service
	store    *productsql.Store
	file     product.File
	seen     *catalogfile.Index // for each SKU, the first two lines that have it
	allNew   []bool             // for each batch, whether the check found none of its SKUs
	checking bool
	counts   Counts
}

// An entry is a row, and what it would do to the catalog as it was a moment ago.
type entry struct {
	product.Row

	stored   product.State  // zero if the product is new
	fields   product.Fields // of a new product
	changed  bool
	planned  product.Planned
	faults   []product.LineError
	outdated bool // its fault is that it is older than its product
}

// pass reads the file, and hands each batch to use, in order. It prepares the next one meanwhile, which
// is sound because no two batches have one SKU, and each write looks at its product again.
func (im *importer) pass(ctx context.Context, use func([]entry) error) (err error) {
	finish := func() error { return nil }
	defer func() { err = cmp.Or(finish(), err) }()
	var n int
	for batch, err := range im.batches() {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = im.assess(ctx, n, batch)
		}
		if err = cmp.Or(finish(), err); err != nil {
			return err
		}
		n++
		finish = meanwhile(func() error {
			err := use(batch)
			if err == nil && im.Progress != nil {
				im.Progress(im.checking, batch[len(batch)-1].Line)
			}
			return err
		})
	}
	return nil
}

// meanwhile starts work, and returns what waits for it. A panic in work is raised again there, where a server can recover.
func meanwhile(work func() error) (finish func() error) {
	run := sync.OnceValue(work)
	go func() {
		defer func() { _ = recover() }()
		_ = run()
	}()
	return run
}

// batches yields the same batches each time. An error is the last thing that it yields.
func (im *importer) batches() iter.Seq2[[]entry, error] {
	return func(yield func([]entry, error) bool) {
		var batch []entry
		var size, indexed int
		for row, err := range im.file.Rows() {
			if err != nil {
				yield(nil, err)
				return
			}
			if im.Overwrite {
				row.Origin.Version, row.Origin.UpdatedAt = 0, time.Time{}
			}
			batch, size = append(batch, entry{Row: row}), size+row.Size
			indexed += len(row.SKU()) + len(*cmp.Or(row.Input.Name, new("")))
			if len(batch) == batchRows || size >= batchBytes || indexed >= batchIndexed {
				if !yield(batch, nil) {
					return
				}
				batch, size, indexed = nil, 0, 0
			}
		}
		if batch != nil {
			yield(batch, nil)
		}
	}
}

// assess compares each row of batch n with the product that has its SKU. It keeps little of those, as they may be large.
func (im *importer) assess(ctx context.Context, n int, batch []entry) error {
	if im.checking {
		im.allNew = append(im.allNew, true)
	}
	// One that was all new is not looked up again: its insert finds a SKU that has been taken since.
	if im.checking || !im.allNew[n] {
		skus := make([]string, len(batch))
		for i, e := range batch {
			skus[i] = e.SKU()
		}
		err := im.store.EachBySKU(ctx, skus, func(i int, p product.Product) {
			im.allNew[n] = false
			im.judge(&batch[i], &p)
		})
		if err != nil {
			return cmp.Or(ctx.Err(), product.Explain(err))
		}
	}
	for i := range batch {
		e := &batch[i]
		if e.Skip.Message == "" && e.stored.Version == 0 {
			im.judge(e, nil)
		}
		if err := im.checkOnce(e); err != nil {
			return err
		}
	}
	return im.checkOrigins(ctx, batch)
}

// checkOrigins finds the rows that were exported from a product of this catalog, or of a copy, and no longer have its SKU.
func (im *importer) checkOrigins(ctx context.Context, batch []entry) error {
	strayed := func(e *entry) bool { return e.Origin.ID != 0 && e.Origin.ID != e.stored.ID }
	var ids []int64
	for i := range batch {
		if strayed(&batch[i]) {
			ids = append(ids, batch[i].Origin.ID)
		}
	}
	if ids == nil {
		return nil
	}
	products, err := im.store.Identities(ctx, ids)
	if err != nil {
		return cmp.Or(ctx.Err(), product.Explain(err))
	}
	for i := range batch {
		e := &batch[i]
		if p := products[e.Origin.ID]; strayed(e) && p != nil && e.LooksLike(p) {
			e.faults = im.locate(e.Line, e.Renamed(p))
		}
	}
	return nil
}

func (im *importer) judge(e *entry, stored *product.Product) {
	f, faults := e.Over(stored)
	e.faults = im.locate(e.Line, faults)
	if stored == nil {
		e.fields, e.changed, e.planned = f, true, product.Planned{Line: e.Line, SKU: f.SKU, Action: "create"}
		return
	}
	e.stored, e.changed = stored.State(), !f.Equal(stored.Fields)
	e.outdated = len(faults) == 1 && faults[0].Field == "version" && e.OlderThan(stored)
	if im.DryRun && !im.checking && e.changed {
		e.planned = product.Planned{Line: e.Line, SKU: f.SKU, Action: "update", Fields: product.Differences(stored.Fields, f)}
	}
}

func (im *importer) locate(line int, faults product.FieldErrors) (located []product.LineError) {
	for _, fault := range faults {
		located = append(located, product.LineError{Line: line, Column: im.file.Column(fault.Field), Message: fault.Message})
	}
	return located
}

// checkOnce finds a SKU that the file has twice. Nothing says which row is meant, so neither is imported.
func (im *importer) checkOnce(e *entry) error {
	key := product.TextKey(e.SKU())
	if key == "" {
		return nil
	}
	if sku := e.stored.SKU; sku != product.Tidy(sku) {
		key = sku // An export may have it beside its tidy twin.
	}
	line := uint64(e.Line)
	lines, err := im.seen.Update(key, func(lines uint64) uint64 {
		if !im.checking || lines > math.MaxUint32 {
			return lines
		}
		return lines<<32 | line
	})
	other := lines
	if lines > math.MaxUint32 {
		if other = lines >> 32; other == line {
			other = lines & math.MaxUint32
		}
	}
	if other != 0 && other != line {
		e.faults = append(e.faults, product.LineError{Line: e.Line, Column: im.file.Column("sku"),
			Message: fmt.Sprintf("is %q, which is also on line %d; keep one of them%s", product.Excerpt(e.SKU()), other, e.IfRepeated)})
	}
	return err
}

func (im *importer) skip(reasons ...product.LineError) {
	im.counts.Skipped++
	if im.OnSkip == nil {
		return
	}
	reason := reasons[0]
	for _, more := range reasons[1:] {
		reason.Message += "; also, " + more.Column + " " + more.Message
	}
	im.OnSkip(reason)
}

// refused deals with a row that fails although the file was checked: the catalog has changed since, or
// its owner has a rule of their own.
func (im *importer) refused(reasons ...product.LineError) error {
	if !im.SkipInvalid {
		return &product.Error{Code: product.Conflict, Message: reasons[0].Error()}
	}
	im.skip(reasons...)
	return nil
}
