package product

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// How many products a listing holds. Most readers stay in the short one, which is cheap to load again.
const (
	shallowListing = 250
	deepListing    = 5000
)

// A ListingKey has no cursor and no limit, so a category has twelve keys whatever clients make up.
type ListingKey struct {
	Category, Sort string
	Depth          int
}

// A Listing is the first active products of a category, in one order. It is
// a string of entries, so that readers of the near cache can share one.
type Listing string

// Listed is a product's id, and a hash of the value that it was sorted by.
type Listed [16]byte

// ListedAs returns the entry of a product that was sorted by this text.
func ListedAs(id int64, sortedBy string) (entry Listed) {
	binary.BigEndian.PutUint64(entry[:], uint64(id))
	binary.BigEndian.PutUint64(entry[8:], xxhash.Sum64String(sortedBy))
	return entry
}

// entry is how a listing in this order has a product with this name and price.
func (o Order) entry(id int64, name string, price int64) Listed {
	switch {
	case o.Field == ByPrice:
		return ListedAs(id, strconv.FormatInt(price, 10))
	case o.Field == ByID:
		return ListedAs(id, "")
	case len(name) > sortedName:
		return ListedAs(id, fmt.Sprintf("%.*s", sortedName, name))
	default:
		return ListedAs(id, name)
	}
}

func (l Listing) len() int { return len(l) / len(Listed{}) }

func (l Listing) entry(i int) (entry Listed) {
	copy(entry[:], l[i*len(entry):])
	return entry
}

func (l Listing) id(i int) int64 {
	entry := l.entry(i)
	return int64(binary.BigEndian.Uint64(entry[:]))
}

// after returns what follows a cursor. It reports false unless the cursor's product is listed where the cursor says.
func (l Listing) after(o Order, c *Cursor) (rest Listing, placed bool) {
	if c == nil || l == "" {
		return l, true
	}
	last := o.entry(c.ID, c.Name, c.Price)
	for i := range l.len() {
		if l.entry(i) == last {
			return l[(i+1)*len(last):], true
		}
	}
	return "", false
}
