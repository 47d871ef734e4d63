package catalogfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
)

// scratchFile returns an empty file in TMPDIR, for what would else grow in memory with an import.
// It has no name, so even a killed process leaves nothing behind.
func scratchFile() (*os.File, error) {
	file, err := os.CreateTemp("", "shelflife-")
	if err != nil {
		return nil, fmt.Errorf("set TMPDIR to a writable folder: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// An Index maps texts to numbers. It is a hash table in a sparse file, and knows a text by 128 bits of hash.
type Index struct {
	file  *os.File
	slots uint64
	seeds [2]maphash.Seed
}

const slotSize = 24

// NewIndex returns an index with room for this many keys.
func NewIndex(keys int) (*Index, error) {
	file, err := scratchFile()
	if err != nil {
		return nil, err
	}
	x := &Index{file: file, slots: 2*uint64(keys) + 1, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	if err := file.Truncate(int64(x.slots * slotSize)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return x, nil
}

// Close frees the disk.
func (x *Index) Close() error { return x.file.Close() }

// Get returns the value of key, which is 0 if it has none.
func (x *Index) Get(key string) (uint64, error) {
	return x.Update(key, func(value uint64) uint64 { return value })
}

// Update gives key the value that change makes of its present one, and returns the present one.
func (x *Index) Update(key string, change func(uint64) uint64) (uint64, error) {
	order := binary.LittleEndian
	high, low := maphash.String(x.seeds[0], key), maphash.String(x.seeds[1], key)|1 // never that of an empty slot
	var slot [slotSize]byte
	for probe := range x.slots {
		at := int64((high%x.slots + probe) % x.slots * slotSize)
		if _, err := x.file.ReadAt(slot[:], at); err != nil {
			return 0, err
		}
		if held := order.Uint64(slot[8:]); held != 0 && (held != low || order.Uint64(slot[:]) != high) {
			continue
		}
		old := order.Uint64(slot[16:])
		value := change(old)
		if value == old {
			return old, nil
		}
		_, err := x.file.WriteAt(order.AppendUint64(order.AppendUint64(order.AppendUint64(slot[:0], high), low), value), at)
		return old, err
	}
	return 0, errors.New("the index is full")
}
