package product

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Names sort by this many characters, which is what their index holds.
const sortedName = 256

// An Order is a total order of products: by a field, and then by id.
type Order struct {
	Sort       string // as the client writes it
	Field      string
	Descending bool
}

// The fields by which products can be sorted.
const (
	ByID        = "id"
	ByName      = "name"
	ByPrice     = "price"
	ByUpdatedAt = "updated_at"
)

// ParseOrder reads a Query's Sort.
func ParseOrder(sort string) (Order, bool) {
	sort = cmp.Or(sort, ByID)
	field, descending := strings.CutPrefix(sort, "-")
	return Order{sort, field, descending}, slices.Contains([]string{ByID, ByName, ByPrice, ByUpdatedAt}, field)
}

// A Cursor is the place of a page's last product. It holds the product's key, not an offset,
// so a deep page costs what the first does, and inserts and deletes shift nothing.
type Cursor struct {
	Sort      string    `json:"s"`
	ID        int64     `json:"i"`
	Name      string    `json:"n,omitzero"`
	Price     int64     `json:"p,omitzero"`
	UpdatedAt time.Time `json:"u,omitzero"`
}

// CursorAt returns the cursor of the page that follows p.
func (o Order) CursorAt(p Product) (string, error) {
	c := Cursor{Sort: o.Sort, ID: p.ID}
	switch o.Field {
	case ByName:
		c.Name = fmt.Sprintf("%.*s", sortedName, p.Name)
	case ByPrice:
		c.Price = p.PriceMinor
	case ByUpdatedAt:
		c.UpdatedAt = p.UpdatedAt
	}
	data, err := json.Marshal(c)
	if err != nil {
		return "", fmt.Errorf("encode cursor: %w", err)
	}
	return base64.RawURLEncoding.EncodeToString(data), nil
}

// ParseCursor returns nil for the first page.
func (o Order) ParseCursor(text string) (c *Cursor, err error) {
	if text == "" {
		return c, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(data, &c, json.RejectUnknownMembers(true))
	}
	if err != nil || c == nil || c.Sort == "" || strings.ContainsRune(c.Name, 0) {
		return nil, errors.New("is not the next_cursor of an earlier page")
	}
	if c.Sort != o.Sort {
		return nil, fmt.Errorf("belongs to sort=%s; repeat the first page's parameters with it", Excerpt(c.Sort))
	}
	return c, nil
}
