package productsql

import "example.com/shelflife/internal/product"

// sortKeys has the expression for each field of an order. Each has an index.
var sortKeys = map[string]string{
	product.ByID:        "id",
	product.ByName:      `left(name, 256) COLLATE "und-x-icu"`,
	product.ByPrice:     "price_minor",
	product.ByUpdatedAt: "updated_at",
}

func orderSQL(o product.Order) string {
	if o.Descending {
		return sortKeys[o.Field] + " DESC, id DESC"
	}
	return sortKeys[o.Field] + ", id"
}

// orderInCategorySQL is the order of one category's products, as their index has it.
func orderInCategorySQL(o product.Order) string {
	if o.Descending {
		return categoryKey + " DESC, " + orderSQL(o)
	}
	return categoryKey + ", " + orderSQL(o)
}

// after keeps the products that come after c.
func (where *conditions) after(o product.Order, c *product.Cursor) {
	past := " > "
	if o.Descending {
		past = " < "
	}
	keyset := func(keyType string) string {
		return "(" + sortKeys[o.Field] + ", id)" + past + "(%s::" + keyType + ", %s::bigint)"
	}
	switch o.Field {
	case product.ByID:
		where.and("id"+past+"%s::bigint", params{c.ID})
	case product.ByName:
		where.and(keyset("text"), params{c.Name, c.ID})
	case product.ByPrice:
		where.and(keyset("bigint"), params{c.Price, c.ID})
	case product.ByUpdatedAt:
		where.and(keyset("timestamptz"), params{c.UpdatedAt, c.ID})
	}
}
