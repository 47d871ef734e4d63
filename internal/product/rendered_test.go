package product

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestNoTextPassesForAMemberOfTheJSON(t *testing.T) {
	pieces := []string{`"`, `\`, `,`, `:`, `é`, "\n", " ", `{"id":7`, `,"sku":`, `,"name":`, `,"description":`, `,"category":"x"`, `,"price_minor":1`, `,"active":true`, `,"version":9`}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var b strings.Builder
		for range random.IntN(5) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	for i := range int64(2000) {
		p := Product{ID: i - 5, Version: i + 1, Fields: Fields{
			SKU: text(), Name: text(), Description: text(), Category: text(), PriceMinor: i * 7, Currency: "USD", Active: i%2 == 0,
			CompareAtMinor: i % 3, StockPolicy: []StockPolicy{Counted, Backorder}[i%5%2],
			Images: []string{text()}, Attributes: jsontext.Value(`{"id":1,"category":"y","active":true,"images":1,"version":3,"created_at":1}`),
		}}
		r, err := p.Render()
		if err != nil {
			t.Fatal(err)
		}
		if r.state() != p.State() || r.ID() != p.ID || r.sku() != p.SKU {
			t.Fatalf("%s reads as %+v", r.JSON, r.state())
		}
	}
}
