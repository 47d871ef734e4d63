// Package store holds the near copies of all kinds of row, within one budget.
// It is otter behind an interface, so that otter's generics are compiled only here.
package store

import "github.com/maypok86/otter/v2"

// Copy is anything that knows its size.
type Copy interface{ Bytes() uint32 }

// Store keeps the copies that are read most, by the hash of their key.
type Store interface {
	GetIfPresent(hash uint64) (Copy, bool)
	Set(hash uint64, c Copy) (Copy, bool)
}

// New returns a store of at most this many bytes.
func New(budget int64) Store {
	return otter.Must(&otter.Options[uint64, Copy]{
		MaximumWeight: uint64(budget),
		Weigher:       func(_ uint64, c Copy) uint32 { return c.Bytes() },
	})
}
