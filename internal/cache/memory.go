package cache

import "github.com/maypok86/otter/v2"

// Sized is anything that knows how many bytes it holds.
type Sized interface{ Bytes() uint32 }

// Memory keeps the entries that are read most, of all caches and within one budget, by the hash of their key.
type Memory = otter.Cache[uint64, Sized]

// NewMemory returns a Memory of at most this many bytes.
func NewMemory(budget int64) *Memory {
	return otter.Must(&otter.Options[uint64, Sized]{
		MaximumWeight: uint64(budget),
		Weigher:       func(_ uint64, entry Sized) uint32 { return entry.Bytes() },
	})
}
