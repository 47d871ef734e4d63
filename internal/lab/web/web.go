// Package web is the page on which a visitor steps through the races. A Site
// runs them on demand, and Export writes them down for a page without a server.
package web

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
)

//go:embed page
var embedded embed.FS

func page() fs.FS {
	files, _ := fs.Sub(embedded, "page") // The name is valid.
	return files
}

// A table is all that the page knows before it opens a run. Its results have no steps.
type table struct {
	Scenarios  []race.Scenario       `json:"scenarios"`
	Strategies []pattern.Pattern     `json:"strategies"`
	Notches    map[race.Dial][]int64 `json:"notches"`
	Results    []race.Result         `json:"results"`
	Costs      []race.Cost           `json:"costs"`
}

func newTable(results []race.Result, costs []race.Cost) table {
	for i := range results {
		results[i].Steps = nil
	}
	return table{race.Scenarios(), pattern.All(), race.Notches(), results, costs}
}

// Site is the page, and the table of the latest results behind it.
type Site struct {
	lab *race.Lab

	mu    sync.Mutex
	cells map[[2]string]race.Result
	costs []race.Cost
}

// New returns a site whose table is empty until Measure or a visitor fills it.
func New(lab *race.Lab) *Site {
	return &Site{lab: lab, cells: map[[2]string]race.Result{}}
}

// Measure takes the costs, and runs every cell. A visitor's run waits for one cell at most.
func (s *Site) Measure(ctx context.Context) error {
	if err := s.lab.Costs(ctx, pattern.All(), s.keepCost); err != nil {
		return err
	}
	return s.lab.RunAll(ctx, race.Scenarios(), pattern.All(), s.keep)
}

func (s *Site) keep(result race.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cells[[2]string{result.Scenario, result.Strategy}] = result
}

func (s *Site) keepCost(cost race.Cost) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.costs = append(s.costs, cost)
}

// Handler serves the page and its two calls.
func (s *Site) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page()))
	mux.HandleFunc("GET /api/table", s.table)
	mux.HandleFunc("POST /api/runs", s.run)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'")
		w.Header().Set("Cache-Control", "no-cache")
		mux.ServeHTTP(w, r)
	}))
}

func (s *Site) table(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	latest := newTable(slices.Collect(maps.Values(s.cells)), slices.Clone(s.costs))
	s.mu.Unlock()
	send(w, latest)
}

func (s *Site) run(w http.ResponseWriter, r *http.Request) {
	scenario, scenarioErr := race.FindScenario(r.FormValue("scenario"))
	strategy, strategyErr := pattern.Find(r.FormValue("strategy"))
	if err := errors.Join(scenarioErr, strategyErr); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	turned, err := turnDials(scenario, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// A run is short, and the next one needs the servers as this one would leave them.
	result, err := s.lab.Run(context.WithoutCancel(r.Context()), turned, strategy)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if maps.Equal(turned.Dials, scenario.Dials) {
		s.keep(result)
	}
	send(w, result)
}

func turnDials(scenario race.Scenario, r *http.Request) (race.Scenario, error) {
	settings := race.Dials{}
	for dial := range race.Notches() {
		if text := r.FormValue(string(dial)); text != "" {
			ms, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return race.Scenario{}, fmt.Errorf("the %s must be a whole number of milliseconds, not %.40q", dial, text)
			}
			settings[dial] = ms
		}
	}
	return scenario.With(settings)
}

func send[T table | race.Result](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, value) // Only a visitor who has left can make it fail.
}
