package httpapi

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A timesheet adds up where a request's time went, for Server-Timing and the log. It is the request's
// context itself, so that a request can carry one without an allocation.
type timesheet struct {
	context.Context

	mu    sync.Mutex // A shared load may outlive its request.
	steps []step
}

type step struct {
	name string
	took time.Duration
}

type sheetKey struct{}

// Value is that of the request's context.
func (s *timesheet) Value(key any) any {
	if key == (sheetKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// TimeStep starts a step, if ctx has a timesheet. Steps of one name add up.
func TimeStep(ctx context.Context, name string) (end func()) {
	s, ok := ctx.Value(sheetKey{}).(*timesheet)
	if !ok {
		return func() {}
	}
	start := time.Now()
	return func() { s.add(name, time.Since(start)) }
}

func (s *timesheet) add(name string, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.steps, func(earlier step) bool { return earlier.name == name }); i >= 0 {
		s.steps[i].took += took
	} else {
		s.steps = append(s.steps, step{name, took})
	}
}

// header lists the steps that have ended and then the total, in milliseconds, as Server-Timing has them.
func (s *timesheet) header(total time.Duration) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := make([]byte, 0, 160)
	for _, step := range s.steps {
		text = append(step.appendTo(text), ", "...)
	}
	return string(step{"total", total}.appendTo(text))
}

func (s step) appendTo(text []byte) []byte {
	return strconv.AppendFloat(append(append(text, s.name...), ";dur="...), s.took.Seconds()*1000, 'f', 2, 64)
}
