package product

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Names sort by this many characters, which is what their index holds.
const sortedName = 256

// order is a total order of products: by a key, then by id. Each has an index.
type order struct {
	name       string // as the client writes it
	key        string // SQL
	descending bool
}

const (
	byID        = "id"
	byName      = `left(name, 256) COLLATE "und-x-icu"`
	byPrice     = "price_minor"
	byUpdatedAt = "updated_at"
)

func parseOrder(sort string) (order, bool) {
	sort = cmp.Or(sort, "id")
	field, descending := strings.CutPrefix(sort, "-")
	key, ok := map[string]string{"id": byID, "name": byName, "price": byPrice, "updated_at": byUpdatedAt}[field]
	return order{name: sort, key: key, descending: descending}, ok
}

func (o order) field() string { return strings.TrimPrefix(o.name, "-") }

func (o order) sql() string {
	if o.descending {
		return o.key + " DESC, id DESC"
	}
	return o.key + ", id"
}

// sqlWithin is the order of products that all have the same value of key, as their index has it.
func (o order) sqlWithin(key string) string {
	if o.descending {
		key += " DESC"
	}
	return key + ", " + o.sql()
}

// cursor is the place of a page's last product. It holds the product's key, not an offset,
// so a deep page costs what the first does, and inserts and deletes shift nothing.
type cursor struct {
	Sort      string    `json:"s"`
	ID        int64     `json:"i"`
	Name      string    `json:"n,omitzero"`
	Price     int64     `json:"p,omitzero"`
	UpdatedAt time.Time `json:"u,omitzero"`
}

func (o order) cursorAt(p Product) (string, error) {
	c := cursor{Sort: o.name, ID: p.ID}
	switch o.key {
	case byName:
		c.Name = fmt.Sprintf("%.*s", sortedName, p.Name)
	case byPrice:
		c.Price = p.PriceMinor
	case byUpdatedAt:
		c.UpdatedAt = p.UpdatedAt
	}
	data, err := json.Marshal(c)
	if err != nil {
		return "", fmt.Errorf("encode cursor: %w", err)
	}
	return base64.RawURLEncoding.EncodeToString(data), nil
}

// parseCursor returns nil for the first page.
func (o order) parseCursor(text string) (c *cursor, err error) {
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
	if c.Sort != o.name {
		return nil, fmt.Errorf("belongs to sort=%s; repeat the first page's parameters with it", excerpt(c.Sort))
	}
	return c, nil
}

// after keeps the products that come after c.
func (o order) after(where *conditions, c *cursor) {
	past := " > "
	if o.descending {
		past = " < "
	}
	keyset := func(keyType string) string { return "(" + o.key + ", id)" + past + "(%s::" + keyType + ", %s::bigint)" }
	switch o.key {
	case byID:
		where.and("id"+past+"%s::bigint", params{c.ID})
	case byName:
		where.and(keyset("text"), params{c.Name, c.ID})
	case byPrice:
		where.and(keyset("bigint"), params{c.Price, c.ID})
	case byUpdatedAt:
		where.and(keyset("timestamptz"), params{c.UpdatedAt, c.ID})
	}
}
