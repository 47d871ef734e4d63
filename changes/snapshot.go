package changes

import "slices"

// A Snapshot says which transactions had ended at one moment: all below Next, except those in Open.
// A database that numbers its commits in order leaves Open empty.
type Snapshot struct {
	Next uint64
	Open []uint64 // in ascending order
}

// Clock counts the transactions that had ended, so it rises with every commit.
// Of two snapshots of one era, the one with the higher clock sees all that the other does.
func (s Snapshot) Clock() uint64 { return s.Next - uint64(len(s.Open)) }

// Sees reports whether every transaction from first to last had ended.
func (s Snapshot) Sees(first, last uint64) bool {
	i, _ := slices.BinarySearch(s.Open, first)
	return last < s.Next && (i == len(s.Open) || s.Open[i] > last)
}
