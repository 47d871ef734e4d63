package product

// State is as much of a product as decides where readers find it. Its Version is 0 if there is no product.
type State struct {
	ID, Version         int64
	SKU, Name, Category string
	PriceMinor          int64
	Active              bool
}

// State returns the product's own.
func (p Product) State() State {
	return State{ID: p.ID, Version: p.Version, SKU: p.SKU, Name: p.Name, Category: p.Category, PriceMinor: p.PriceMinor, Active: p.Active}
}

// shelf is the category in whose pages and count the product is. It is empty if there is none.
func (s State) shelf() string {
	if !s.Active {
		return ""
	}
	return s.Category
}
