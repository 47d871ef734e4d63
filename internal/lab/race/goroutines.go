package race

// A wait for a lock in Redis shows in the commands, but a wait in memory (a
// local lock, a queue, a shared load) passes through nothing that the lab could
// wrap. The runtime knows of it, and its dump is of one instant, so "blocked"
// is seen here rather than guessed from a timeout.

import (
	"context"
	"errors"
	"os"
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
)

const watchLabel = "shelflife-lab-watches"

// watched calls start under a label, which every goroutine that descends from it inherits.
func watched(ctx context.Context, start func()) {
	pprof.Do(ctx, pprof.Labels(watchLabel, ""), func(context.Context) { start() })
}

// showLabels makes the runtime print labels in its dumps, and checks that the lab can read them.
func showLabels(ctx context.Context) error {
	if err := os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1"); err != nil {
		return err
	}
	var seen bool
	watched(ctx, func() { seen = anyWorking() })
	if !seen {
		return errors.New("the lab cannot find its own goroutine in the dump of " + runtime.Version())
	}
	return nil
}

// anyWorking reports whether a watched goroutine can go on by itself.
func anyWorking() bool {
	dump := make([]byte, 128<<10)
	n := runtime.Stack(dump, true)
	for n == len(dump) {
		dump = make([]byte, 2*n)
		n = runtime.Stack(dump, true)
	}
	module, _, _ := strings.Cut(reflect.TypeFor[Lab]().PkgPath(), "/internal/")
	var inLibrary []string
	parents := map[string]bool{}
	for goroutine := range strings.SplitSeq(strings.TrimSpace(string(dump[:n])), "\n\n") {
		goroutine, creation, _ := strings.Cut(goroutine, "\ncreated by ")
		header, frames, _ := strings.Cut(goroutine, "\n")
		switch {
		case !strings.Contains(header, watchLabel):
		case !strings.Contains(header, "[select") && !strings.Contains(header, "[chan "):
			return true
		case strings.HasPrefix(frames, module):
			_, parent, _ := strings.Cut(creation, " in goroutine ")
			parent, _, _ = strings.Cut(parent, "\n")
			parents[parent] = true
		case strings.Contains(frames, "\n"+module):
			inLibrary = append(inLibrary, strings.Fields(header)[1])
		}
	}
	// A wait inside a library ends by itself, unless it is for a child that waits in our code.
	return slices.ContainsFunc(inLibrary, func(id string) bool { return !parents[id] })
}
