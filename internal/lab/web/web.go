// Package web serves the page on which a visitor steps through the races.
package web

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
)

//go:embed page
var embedded embed.FS

// Site is the page, and the table of the latest results behind it.
type Site struct {
	lab *race.Lab

	mu    sync.Mutex
	cells map[[2]string]race.Result
}

// New returns a site whose table is empty until Measure or a visitor fills it.
func New(lab *race.Lab) *Site {
	return &Site{lab: lab, cells: map[[2]string]race.Result{}}
}

// Measure runs every cell. A visitor's run waits for one cell at most.
func (s *Site) Measure(ctx context.Context) error {
	return s.lab.RunAll(ctx, race.Scenarios(), pattern.All(), s.keep)
}

func (s *Site) keep(result race.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result.Steps = nil
	s.cells[[2]string{result.Scenario, result.Strategy}] = result
}

// Handler serves the page and its two calls.
func (s *Site) Handler() http.Handler {
	page, _ := fs.Sub(embedded, "page") // The name is valid.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /api/table", s.table)
	mux.HandleFunc("POST /api/runs", s.run)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'")
		w.Header().Set("Cache-Control", "no-cache")
		mux.ServeHTTP(w, r)
	}))
}

type table struct {
	Scenarios  []race.Scenario   `json:"scenarios"`
	Strategies []pattern.Pattern `json:"strategies"`
	Results    []race.Result     `json:"results"`
}

func (s *Site) table(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	results := slices.Collect(maps.Values(s.cells))
	s.mu.Unlock()
	send(w, table{race.Scenarios(), pattern.All(), results})
}

func (s *Site) run(w http.ResponseWriter, r *http.Request) {
	scenario, scenarioErr := race.FindScenario(r.FormValue("scenario"))
	strategy, strategyErr := pattern.Find(r.FormValue("strategy"))
	if err := errors.Join(scenarioErr, strategyErr); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	// A run is short, and the next one needs the servers as this one would leave them.
	result, err := s.lab.Run(context.WithoutCancel(r.Context()), scenario, strategy)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	s.keep(result)
	send(w, result)
}

func send[T table | race.Result](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, value) // Only a visitor who has left can make it fail.
}
