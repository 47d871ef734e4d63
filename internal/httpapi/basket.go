package httpapi

import (
	"net/http"

	"example.com/shelflife/internal/product"
)

func (s *server) adjustBasket(c change) (product.Written, error) {
	if c.Header["If-Match"] != nil {
		return product.Written{}, refuse(http.StatusPreconditionFailed, "a basket has no ETag, so If-Match cannot hold; leave it out")
	}
	key, err := idempotencyKey(c.Request)
	if err != nil {
		return product.Written{}, err
	}
	items, err := product.ParseBasket(c.body)
	if err != nil {
		return product.Written{}, err
	}
	return s.Service.AdjustBasket(c.Context(), items, key)
}
