package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/importer"
)

const (
	// maxImports is how many imports an instance runs at once. Each has a file on its disk.
	maxImports = 2
	// transferPatience is how long an import or export may make no progress. The server's limits on a whole request do not apply.
	transferPatience = 30 * time.Second

	// An answer lists this many skipped lines, notes and planned changes at most. The counts are of all.
	maxListed = 10_000
)

// importReport is the answer to an import.
type importReport struct {
	importer.Counts

	Format        string              `json:"format"`
	DryRun        bool                `json:"dry_run"`
	UnusedColumns []string            `json:"unused_columns"`
	SkippedLines  []product.LineError `json:"skipped_lines"`
	Notes         []product.LineError `json:"notes"`
	Changes       []product.Planned   `json:"changes,omitzero"`
}

func (s *server) importProducts(w http.ResponseWriter, r *http.Request) error {
	if err := s.authorize(w, r); err != nil {
		return err
	}
	reading, opts, err := parseImport(r.URL.RawQuery)
	if err != nil {
		return err
	}
	select {
	case s.imports <- struct{}{}:
		defer func() { <-s.imports }()
	default:
		return refuse(http.StatusServiceUnavailable, fmt.Sprintf("this instance is running %d imports already", maxImports))
	}
	file, err := receive(w, r, reading)
	if err != nil {
		return err
	}
	defer file.Close()

	report := importReport{Format: file.Format, DryRun: opts.DryRun, UnusedColumns: file.Unused, Notes: file.Notes}
	opts.OnSkip = func(reason product.LineError) { report.SkippedLines = appendSome(report.SkippedLines, reason) }
	opts.OnNote = func(note product.LineError) { report.Notes = appendSome(report.Notes, note) }
	if opts.DryRun {
		report.Changes = []product.Planned{}
		opts.OnChange = func(change product.Planned) { report.Changes = appendSome(report.Changes, change) }
	}
	report.Counts, err = importer.Run(r.Context(), s.Service, s.Store, file, opts)
	if stopped, ok := errors.AsType[*product.Error](err); ok && !opts.DryRun {
		told := *stopped
		told.Message = fmt.Sprintf("the import stopped part way (%s), and running it again does the rest: %s", report.Counts, stopped.Message)
		return &told
	} else if err != nil {
		return err
	}
	answer, err := json.Marshal(report)
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	body{string(answer)}.stream(w)
	return nil
}

func appendSome[T product.LineError | product.Planned](list []T, item T) []T {
	if len(list) == maxListed {
		return list
	}
	return append(list, item)
}

func parseImport(rawQuery string) (reading catalogfile.Options, opts importer.Options, err error) {
	var faults product.FieldErrors
	flag := func(name, value string) bool { return parseFlag(name, cmp.Or(value, "true"), &faults) }
	eachParameter(rawQuery, &faults, func(name, value string) {
		switch name {
		case "currency":
			reading.Currency = value
		case "encoding":
			reading.Encoding = value
		case "map":
			reading.Map = append(reading.Map, value)
		case "dry_run":
			opts.DryRun = flag(name, value)
		case "skip_invalid":
			opts.SkipInvalid = flag(name, value)
		case "overwrite":
			opts.Overwrite = flag(name, value)
		case "split_skus":
			reading.SplitSKUs = flag(name, value)
		default:
			faults.Unknown(name, parameter, "currency", "encoding", "map", "dry_run", "skip_invalid", "overwrite", "split_skus")
		}
	}, "map")
	faults = append(faults, reading.Faults()...)
	return reading, opts, faults.Err(product.Malformed)
}

// receive takes in the file for as long as it keeps coming.
func receive(w http.ResponseWriter, r *http.Request, options catalogfile.Options) (*catalogfile.File, error) {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, refuse(http.StatusUnsupportedMediaType, fmt.Sprintf("Content-Encoding %.40q is not supported; send the plain file", coding))
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return nil, refuse(http.StatusUnsupportedMediaType, "send the file as the whole body, as curl --data-binary @FILE does, and not in a form")
	}
	tooLarge := refuse(http.StatusRequestEntityTooLarge, catalogfile.ErrTooLarge.Error())
	if r.ContentLength > catalogfile.MaxBytes {
		return nil, tooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Time{}) // A recorder has no deadlines.
	file, err := catalogfile.Open(pacedReader{r.Body, control}, options)
	if errors.Is(err, catalogfile.ErrTooLarge) {
		return nil, tooLarge
	}
	if err == nil {
		_ = control.SetReadDeadline(time.Time{}) // When it passed, net/http would cancel the request.
	}
	return file, err
}

type pacedReader struct {
	body    io.Reader
	control *http.ResponseController
}

func (p pacedReader) Read(into []byte) (int, error) {
	_ = p.control.SetReadDeadline(time.Now().Add(transferPatience))
	n, err := p.body.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = refuse(http.StatusBadRequest, "the body did not arrive whole, and nothing was imported")
	}
	return n, err
}

func (s *server) exportProducts(w http.ResponseWriter, r *http.Request) error {
	if err := s.authorize(w, r); err != nil {
		return err
	}
	var faults product.FieldErrors
	format := catalogfile.CSV
	eachParameter(r.URL.RawQuery, &faults, func(name, value string) {
		if format = catalogfile.Format(strings.ToLower(value)); name != "format" {
			faults.Unknown(name, parameter, "format")
		} else if format != catalogfile.CSV && format != catalogfile.NDJSON {
			faults.Add(name, fmt.Sprintf("must be csv or ndjson, not %.40q", value))
		}
	})
	if faults != nil {
		return faults.Err(product.Malformed)
	}

	out := &download{w: w, format: format}
	if r.Method == http.MethodHead {
		out.begin()
		return nil
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // When it passed, net/http would cancel the request.
	file := catalogfile.NewWriter(out, format)
	err := s.Store.Export(r.Context(), file.Write)
	if err == nil {
		err = file.Flush()
	}
	if err == nil {
		out.begin()
	} else if out.begun {
		// With no last chunk, half a file cannot pass for a whole one.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
		logCause(w, err)
		return nil
	}
	return err
}

// A download sends its header with its first bytes, so that until then a failure can be told as such.
type download struct {
	w      http.ResponseWriter
	format catalogfile.Format
	begun  bool
}

func (d *download) begin() {
	if d.begun {
		return
	}
	d.begun = true
	header := d.w.Header()
	header.Set("Content-Type", "text/csv; charset=utf-8")
	if d.format == catalogfile.NDJSON {
		header.Set("Content-Type", "application/x-ndjson")
	}
	header.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="products.%s"`, d.format))
	header.Set("X-Content-Type-Options", "nosniff")
	d.w.WriteHeader(http.StatusOK)
}

func (d *download) Write(data []byte) (int, error) {
	d.begin()
	return pacedWriter{d.w, func() time.Duration { return transferPatience }}.Write(data)
}
