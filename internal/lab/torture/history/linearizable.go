package history

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// porcupinePatience is for one product's history, which takes milliseconds.
	porcupinePatience = time.Minute
	never             = time.Duration(math.MaxInt64)
)

// A step finds a product at one version and leaves it at another: the same one, if it is a read.
type step struct {
	op       *Op
	from, to int64
	// end is op.End, or for a write the time when it was due.
	end time.Duration
}

func (j *judge) checkLinearizable(p *product, patience time.Duration) {
	steps := j.steps(p)
	switch linearize(steps, patience) {
	case porcupine.Ok:
	case porcupine.Illegal:
		j.violate(Linearizable, p.id, "no order of these operations agrees with both their times and their answers", inversion(steps)...)
	case porcupine.Unknown:
		j.violate(Linearizable, p.id, fmt.Sprintf("Porcupine's verdict on %d operations was still Unknown after %v", len(steps), patience))
	}
}

// steps returns a product's writes, and the reads that ask for it by id.
func (j *judge) steps(p *product) []step {
	var steps []step
	version := int64(unborn)
	for _, write := range p.writes {
		steps = append(steps, step{op: write, from: version, to: write.Version, end: j.due(write)})
		version = write.Version
	}
	for _, read := range slices.Concat(p.reads, p.refusals) {
		if read.Kind == Get || read.Kind == Batch || read.Kind == Profile || read.Refused {
			j.coverage.of(Linearizable)[string(read.Kind)]++
			steps = append(steps, step{op: read, from: read.Version, to: read.Version, end: read.End})
		}
	}
	return steps
}

func linearize(steps []step, patience time.Duration) porcupine.CheckResult {
	operations := make([]porcupine.Operation, len(steps))
	for i := range steps {
		operations[i] = porcupine.Operation{Input: &steps[i], Call: int64(steps[i].op.Start), Return: int64(steps[i].end)}
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return int64(unborn) },
		Step: func(version, input, _ any) (bool, any) {
			s := input.(*step)
			return version.(int64) == s.from, s.to
		},
	}, operations, patience)
}

// inversion explains an illegal history by a pair: one operation had left the
// product at some version before another began, which found it at an older one.
func inversion(steps []step) []*Op {
	for _, later := range steps {
		for _, earlier := range steps {
			if earlier.end < later.op.Start && earlier.to > later.from {
				return []*Op{earlier.op, later.op}
			}
		}
	}
	return nil
}
