// Package journal lets an instance keep a copy in memory until its key changes.
//
// Every invalidation is appended to one capped Redis stream, and the writer
// then waits for one lease. An instance polls the stream while reads come. A
// poll proves that nothing else had been appended when it was sent, so for one
// lease from then no write that the instance has not heard of is acknowledged.
//
// It needs no pub/sub and no list of instances. When the stream is lost, so are
// the copies: silence never means that nothing changed.
package journal

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"time"

	"example.com/shelflife/internal/cache/link"
)

const (
	// MaxEntries is about how many appends the stream keeps. An instance that
	// has polled none of them drops all its copies.
	MaxEntries = 10_000
	// abandonedAfter removes the stream of a cache that is no longer used.
	abandonedAfter = 24 * time.Hour
)

var (
	//go:embed append.lua
	appendSource string
	appendScript = link.NewScript(appendSource)
)

// Name is the stream's Redis key, for a cache with this prefix.
func Name(prefix string) string { return prefix + ":{journal}:log" }

// Mark stands for a key in the journal. Keys that share one void each other's copies, which costs a lookup.
type Mark uint32

// MarkOf returns the mark of a key, which is the same in every instance and release.
func MarkOf(key string) Mark { return Mark(crc32.ChecksumIEEE([]byte(key))) }

// Append tells every instance that these keys have changed. Call it only once
// their invalidation has been answered, or an instance could hear of the change
// and then copy the old entry again.
func Append(ctx context.Context, to *link.Link, name string, marks []Mark) error {
	_, err := add(ctx, to, name, marks)
	return err
}

// A position is one entry. The nonce tells it from a namesake in a later stream.
type position struct{ id, nonce string }

// add returns a position without an id if Redis deleted the stream instead.
func add(ctx context.Context, to *link.Link, name string, marks []Mark) (position, error) {
	nonce := rand.Text()
	cmd := appendScript.Cmd(ctx, name, nonce, encode(marks), MaxEntries, abandonedAfter.Milliseconds())
	err := to.Send(ctx, link.Invalidations, cmd)
	id, _ := cmd.Text()
	return position{id, nonce}, err
}

func encode(marks []Mark) string {
	var packed []byte
	for _, mark := range marks {
		packed = binary.BigEndian.AppendUint32(packed, uint32(mark))
	}
	return hex.EncodeToString(packed)
}

func decode(text string) (marks []Mark, ok bool) {
	packed, err := hex.DecodeString(text)
	for ; len(packed) >= 4; packed = packed[4:] {
		marks = append(marks, Mark(binary.BigEndian.Uint32(packed)))
	}
	return marks, err == nil && len(packed) == 0
}
