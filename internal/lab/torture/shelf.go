package torture

import (
	"math/rand/v2"
	"slices"
	"sync"
)

// busyProducts is small, so that reads and writes of one product overlap all the time.
const busyProducts = 6

// A shelf is the products of one round, or its profiles. Busy ones are written and read; retired
// ones are only read, so that a stale entry stays in view. The id 0 means none.
type shelf struct {
	mu sync.Mutex
	// all is in the order of creation, and retired in the order of retirement.
	all, busy, retired []int64
	// skus is what the answers last said, and freed those that products have given up. They guide the load, not the checks.
	skus  map[int64]string
	freed []string
}

// add notes a product that a write has shown.
func (s *shelf) add(id int64, sku string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.skus == nil {
		s.skus = map[int64]string{}
	}
	if old, known := s.skus[id]; !known {
		s.all, s.busy = append(s.all, id), append(s.busy, id)
	} else if old != sku {
		s.freed = append(s.freed, old)
	}
	s.skus[id] = sku
}

// free offers a deleted product's SKU to others.
func (s *shelf) free(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freed = append(s.freed, s.skus[id])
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
		return pick(latest(s.retired))
	default:
		return pick(s.all)
	}
}

// skuOf returns a product's SKU or, with these odds, one that was lately freed.
func (s *shelf) skuOf(id int64, freedOdds int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.freed) > 0 && oneIn(freedOdds) {
		return pick(latest(s.freed))
	}
	return s.skus[id]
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

func latest[T int64 | string](all []T) []T { return all[max(0, len(all)-3):] }

func pick[T any](all []T) (one T) {
	if len(all) == 0 {
		return one
	}
	return all[rand.N(len(all))]
}
