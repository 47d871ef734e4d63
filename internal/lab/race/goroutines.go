package race

import (
	"runtime"
	"slices"
	"strings"
)

// countWorking counts the goroutines that are inside an actor or a strategy,
// other than those that the strategy itself has parked on a channel.
//
// A wait for a lock in Redis shows in the commands, but a wait in memory (a
// local lock, a queue, a shared load) passes through nothing that the lab could
// wrap. The runtime knows of it, and its dump is of one instant, so "blocked"
// is seen here rather than guessed from a timeout.
func countWorking() int {
	dump := make([]byte, 128<<10)
	n := runtime.Stack(dump, true)
	for n == len(dump) {
		dump = make([]byte, 2*n)
		n = runtime.Stack(dump, true)
	}

	working := 0
	for _, goroutine := range strings.Split(string(dump[:n]), "\n\n")[1:] { // The first is the caller.
		goroutine, _, _ = strings.Cut(goroutine, "\ncreated by ")
		lines := strings.Split(goroutine, "\n")
		header, frames := lines[0], lines[1:]
		involved := slices.ContainsFunc(frames, func(frame string) bool {
			return inStrategy(frame) || inActor(frame)
		})
		if involved && !parkedByStrategy(header, frames[0]) {
			working++
		}
	}
	return working
}

const module = "example.com/shelflife/internal/"

func inStrategy(frame string) bool {
	path, ours := strings.CutPrefix(frame, module)
	pkg, _, _ := strings.Cut(path, ".")
	return ours && slices.Contains([]string{"pattern", "cache", "cache/flight", "lock"}, pkg)
}

// inActor matches the outermost frame of an actor, before it runs and after.
func inActor(frame string) bool {
	return strings.HasPrefix(frame, module+"lab/race.(*run).start") || strings.HasPrefix(frame, module+"lab/race.(*run).perform")
}

func parkedByStrategy(header, innermost string) bool {
	onChannel := strings.Contains(header, "[select") || strings.Contains(header, "[chan ")
	betweenTries := strings.HasPrefix(innermost, module+"lock.Options.await(") // A timer will wake it.
	return onChannel && inStrategy(innermost) && !betweenTries
}
