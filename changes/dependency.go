package changes

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
)

// A Dependency is a hash of something that can change. Its upper half names a group, which is a
// table or a keyspace, and its lower half names something in that group. Two things that share
// a hash cost a needless load, and never a stale read.
//
// Triggers compute the same hashes in SQL, so the recipe cannot change without a migration.
type Dependency uint64

const (
	lowerHalf = 1<<32 - 1
	whole     = 0
	some      = 1
	named     = 2 // set in every other lower half, which keeps those apart from the two above
)

// Table returns the dependency on a table as a whole. The name includes the schema.
func Table(name string) Dependency { return hash("table "+name) << 32 }

// Keyspace returns the dependency on a cache or a tag as a whole.
func Keyspace(name string) Dependency { return hash("keyspace "+name) << 32 }

// Reader is the group of the dependencies that say who loaded a value, such as a role. See [Poll.Readers].
var Reader = hash("reader") << 32

// Of returns the dependency on one thing in d's group. In a table, the parts are a column's
// name and a value, and stand for the rows with that value. In a keyspace, they are a key's parts.
func (d Dependency) Of(parts ...string) Dependency {
	return d.Whole() | hash(strings.Join(parts, "\x1f")) | named
}

// Whole means that anything in d's group may have changed, as after TRUNCATE.
// Whatever depends on something in a group also depends on this.
func (d Dependency) Whole() Dependency { return d&^lowerHalf | whole }

// Some means that something in d's group has changed. Every change in the group implies it.
func (d Dependency) Some() Dependency { return d&^lowerHalf | some }

// hash is the first four bytes of the SHA-256 of the text in UTF-8.
func hash(text string) Dependency {
	sum := sha256.Sum256([]byte(text))
	return Dependency(binary.BigEndian.Uint32(sum[:]))
}
