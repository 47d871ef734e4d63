package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/importer"
	"example.com/shelflife/internal/product/productsql"
)

type importCmd struct {
	app.Servers `embed:""`

	File        string   `arg:"" help:"A CSV or NDJSON file, or - for standard input."`
	Currency    string   `placeholder:"CODE" help:"The currency of the prices, in rows that name none."`
	Encoding    string   `placeholder:"NAME" help:"The file's encoding, such as windows-1252 or gbk, if it is not UTF-8."`
	Map         []string `sep:"none" placeholder:"COLUMN=FIELD" help:"Read a field from a column of another name. Repeat it, or list several with commas."`
	DryRun      bool     `help:"Show what would change, and change nothing."`
	SkipInvalid bool     `help:"Leave out the rows that have faults, and import the rest."`
	Overwrite   bool     `help:"Import the rows of our own export even if their products have changed since."`
	SplitSKUs   bool     `name:"split-skus" help:"Give each of Shopify's variants that share a SKU one of its own."`
}

// config is that of an instance with the default settings.
func (c *importCmd) config() (app.Config, error) {
	config := app.Config{Servers: c.Servers, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	err := kong.ApplyDefaults(&config.Settings)
	config.ListenAddr = "127.0.0.1:0"
	config.DatabaseReplicaURL, config.RedisTimeout = "", max(c.RedisTimeout, patience)
	return config, err
}

func (c *importCmd) Run(ctx context.Context) error {
	config, err := c.config()
	if err = errors.Join(err, c.Check()); err != nil {
		return err
	}
	file, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Unused != nil {
		fmt.Printf("unused columns: %q\n", file.Unused)
	}
	for _, note := range file.Notes {
		fmt.Println("note on", note)
	}
	return app.WithService(ctx, config, func(service *product.Service, store *productsql.Store) error {
		bar, checked := newBar(file.Lines(), "checking"), false
		say := func(line string) {
			_ = bar.Clear() // A bar that cannot be drawn is no reason to stop.
			fmt.Println(line)
		}
		counts, err := importer.Run(ctx, service, store, file, importer.Options{
			DryRun: c.DryRun, SkipInvalid: c.SkipInvalid, Overwrite: c.Overwrite,
			OnNote:   func(note product.LineError) { say("note on " + note.Error()) },
			OnSkip:   func(reason product.LineError) { say("skipped " + reason.Error()) },
			OnChange: func(change product.Planned) { say(describe(change)) },
			Progress: func(checking bool, line int) {
				if !checking && !checked {
					_ = bar.Clear()
					bar, checked = newBar(file.Lines(), "importing"), true
				}
				_ = bar.Set(line)
			},
		})
		_ = bar.Clear()
		if _, refused := errors.AsType[*product.FileError](err); refused {
			return err
		}
		switch {
		case c.DryRun:
			fmt.Println("This was a dry run, and changed nothing.")
		case err != nil:
			fmt.Println("The import stopped part way. Running it again does the rest.")
		}
		fmt.Println(counts)
		return err
	})
}

func (c *importCmd) open(ctx context.Context) (*catalogfile.File, error) {
	options := catalogfile.Options{Currency: c.Currency, Encoding: c.Encoding, Map: c.Map, SplitSKUs: c.SplitSKUs}
	if c.File == "-" {
		return catalogfile.Open(interruptible{ctx, os.Stdin}, options)
	}
	source, err := os.Open(c.File)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if info, err := source.Stat(); err == nil && info.Size() > catalogfile.MaxBytes {
		return nil, catalogfile.ErrTooLarge
	}
	return catalogfile.Open(interruptible{ctx, source}, options)
}

// interruptible does not take the end of a pipe whose writer got the same Ctrl-C for the end of the file.
type interruptible struct {
	ctx    context.Context
	source io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	n, err := i.source.Read(p)
	return n, cmp.Or(i.ctx.Err(), err)
}

func describe(change product.Planned) string {
	lines := []string{fmt.Sprintf("line %d: would %s %q", change.Line, change.Action, change.SKU)}
	for _, d := range change.Fields {
		lines = append(lines, fmt.Sprintf("  %s: %q -> %q", d.Field, d.From, d.To))
	}
	return strings.Join(lines, "\n")
}

type exportCmd struct {
	app.Servers `embed:""`

	File   string `arg:"" help:"The file to write, or - for standard output."`
	Format string `enum:",csv,ndjson" default:"" placeholder:"FORMAT" help:"csv or ndjson. The default is csv, unless the file ends in .ndjson or .jsonl."`
}

func (c *exportCmd) Run(ctx context.Context) error {
	format := catalogfile.Format(cmp.Or(c.Format, "csv"))
	if extension := strings.ToLower(filepath.Ext(c.File)); c.Format == "" && (extension == ".ndjson" || extension == ".jsonl") {
		format = catalogfile.NDJSON
	}
	var count int
	err := withCatalog(ctx, c.Servers, func(catalog *app.Catalog) error {
		total, err := catalog.Store.Count(ctx)
		if err != nil {
			return err
		}
		bar := newBar(total, "exporting")
		defer bar.Clear() //nolint:errcheck // A bar that cannot be drawn is no reason to fail.
		return replaceFile(c.File, func(w io.Writer) error {
			file := catalogfile.NewWriter(w, format)
			err := catalog.Store.Export(ctx, func(p product.Product) error {
				count++
				_ = bar.Add(1)
				return file.Write(p)
			})
			if err != nil {
				return err
			}
			return file.Flush()
		})
	})
	if err != nil {
		return err
	}
	summary := os.Stdout
	if c.File == "-" {
		summary = os.Stderr
	}
	fmt.Fprintln(summary, "exported:", count)
	return nil
}

// replaceFile leaves the old file as it was unless the new one is whole.
func replaceFile(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(os.Stdout)
	}
	mode := os.FileMode(0o666)
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode() // A private file stays private.
	} else if err == nil { // a pipe, a device or a link
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	part, err := os.OpenFile(fmt.Sprintf("%s.%d.part", path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	if err := errors.Join(write(part), part.Sync(), part.Close()); err != nil {
		return err
	}
	return os.Rename(part.Name(), path)
}

// newBar returns a progress bar, which shows only on a terminal.
func newBar(total int, description string) *progressbar.ProgressBar {
	return progressbar.NewOptions(max(total, 1),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription(description),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
}
