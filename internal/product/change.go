package product

// State is as much of a product as decides where readers find it. Its Version is 0 if there is no product.
type State struct {
	ID, Version         int64
	SKU, Name, Category string
	PriceMinor          int64
	Active              bool
}

func (p Product) state() State {
	return State{ID: p.ID, Version: p.Version, SKU: p.SKU, Name: p.Name, Category: p.Category, PriceMinor: p.PriceMinor, Active: p.Active}
}

// shelf is the category in whose pages and count the product is. It is empty if there is none.
func (s State) shelf() string {
	if !s.Active {
		return ""
	}
	return s.Category
}

// Change is what the cache must hear about one product.
type Change struct {
	before, after State
	unchanged     bool
	bySKU         bool    // the write found it by its SKU, so a read must too
	product       Product // the whole of after, if the write has it at hand
}

// Changed is a create, an update or a delete. The zero State stands for no product.
func Changed(before, after State) Change {
	if after.Version == 0 {
		after = State{ID: before.ID}
	}
	return Change{before: before, after: after}
}

// Unchanged is a product that a write found just as it wanted it. An earlier try may have died between
// its commit and its invalidation, so all that would list the product hears of it as of a new one.
func Unchanged(s State) Change {
	return Change{after: s, unchanged: true}
}

// changedTo is Changed with the whole product, for the patterns that store what they write.
func changedTo(before State, after Product) Change {
	c := Changed(before, after.state())
	c.product = after
	return c
}
