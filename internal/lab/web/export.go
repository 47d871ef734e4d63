package web

// A page that is opened from disk may load scripts, but may neither fetch nor
// import. So a recording is a set of scripts, which page/source.js reads.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
)

// recordingFile holds the table. The embedded one holds none, which sends the page to its server.
const recordingFile = "recording.js"

// PrepareExport makes dir if need be, and refuses one whose files are not those of an earlier export.
func PrepareExport(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	ours, _ := fs.Glob(page(), "*") // The pattern is valid.
	if _, err := os.Stat(filepath.Join(dir, recordingFile)); err != nil {
		for _, name := range ours {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return fmt.Errorf("%s holds no earlier export, and its %s would be overwritten: choose another folder", dir, name)
			}
		}
	}
	probe, err := os.CreateTemp(dir, "probe")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// ExportRuns is the number of results that Export passes on.
func ExportRuns() (runs int) {
	for _, scenario := range race.Scenarios() {
		for _, strategy := range pattern.All() {
			runs += len(scenario.AtEachNotch(strategy))
		}
	}
	return runs
}

// Export runs every cell at each notch of its dials, and only then writes the page and the runs into dir.
func Export(ctx context.Context, lab *race.Lab, dir string, each func(race.Result)) error {
	var costs []race.Cost
	if err := lab.Costs(ctx, pattern.All(), func(cost race.Cost) { costs = append(costs, cost) }); err != nil {
		return err
	}
	var cells []race.Result
	runs := map[string][]race.Result{}
	for _, scenario := range race.Scenarios() {
		for _, strategy := range pattern.All() {
			cell := scenario.Name + "_" + strategy.Name
			err := lab.RunAll(ctx, scenario.AtEachNotch(strategy), []pattern.Pattern{strategy}, func(result race.Result) {
				if maps.Equal(result.Dials, scenario.Dials) {
					cells = append(cells, result)
				}
				runs[cell] = append(runs[cell], result)
				each(result)
			})
			if err != nil {
				return err
			}
		}
	}
	return write(dir, newTable(cells, costs), runs)
}

func write(dir string, recorded table, runs map[string][]race.Result) error {
	if err := os.MkdirAll(filepath.Join(dir, "runs"), 0o755); err != nil {
		return err
	}
	// First, so that a folder that is half written counts as an earlier export.
	if err := writeScript(filepath.Join(dir, recordingFile), "const recording", recorded); err != nil {
		return err
	}
	for cell, results := range runs {
		if err := writeScript(filepath.Join(dir, "runs", cell+".js"), fmt.Sprintf("recordedRuns[%q]", cell), results); err != nil {
			return err
		}
	}
	return fs.WalkDir(page(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == recordingFile {
			return err
		}
		content, err := fs.ReadFile(page(), name)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), content, 0o644)
	})
}

func writeScript[T table | []race.Result](path, variable string, value T) error {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%s = %s;\n", variable, data), 0o644)
}
