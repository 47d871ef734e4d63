package torture

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
)

// busyProducts is small, so that reads and writes of one product overlap all the time.
const busyProducts = 6

// A shelf is the products of one round. Busy ones are written and read; retired
// ones are only read, so that a stale entry stays in view. The id 0 means none.
type shelf struct {
	category  string
	lastPrice atomic.Int64

	mu sync.Mutex
	// all is in the order of creation, and retired in the order of retirement.
	all, busy, retired []int64
}

// newPrice returns a price that no other write of the round has.
func (s *shelf) newPrice() int64 { return s.lastPrice.Add(1) }

func (s *shelf) add(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all, s.busy = append(s.all, id), append(s.busy, id)
}

func (s *shelf) known() []int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.all)
}

// toWrite returns a busy product, or none if it is time to create one.
func (s *shelf) toWrite() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.busy) < busyProducts {
		return 0
	}
	return pick(s.busy)
}

// toRead favours the products that are changing, or have just stopped.
func (s *shelf) toRead() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch n := rand.N(10); {
	case n < 6 && len(s.busy) > 0:
		return pick(s.busy)
	case n < 8 && len(s.retired) > 0:
		return pick(s.retired[max(0, len(s.retired)-3):])
	default:
		return pick(s.all)
	}
}

// retire ends a product's writes. Of several callers, one gets true.
func (s *shelf) retire(id int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.busy, id)
	if i >= 0 {
		s.busy, s.retired = slices.Delete(s.busy, i, i+1), append(s.retired, id)
	}
	return i >= 0
}

func pick(ids []int64) int64 {
	if len(ids) == 0 {
		return 0
	}
	return ids[rand.N(len(ids))]
}
