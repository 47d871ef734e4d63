package productsql

import (
	"strings"
	"testing"
)

func TestAnEventCarriesTheSaleAndTheStockPolicy(t *testing.T) {
	const start = `{"id":"1","sku":"A","name":"a","description":"","category":"","price_minor":"5","currency":"USD","stock":"0","active":"t",
		"images":"{}","attributes":"{}","version":"1","created_at":"2025-01-01 00:00:00+00","updated_at":"2025-01-01 00:00:00+00"`
	for rest, want := range map[string]string{
		`,"compare_at_minor":null,"stock_policy":"counted"}`:  `"USD","stock":0,"active"`,
		`,"compare_at_minor":"9","stock_policy":"backorder"}`: `"USD","compare_at_minor":9,"stock":0,"stock_policy":"backorder","active"`,
	} {
		if row, err := FromEvent([]byte(start + rest)); err != nil || !strings.Contains(string(row.Data), want) {
			t.Errorf("%s gives %s, %v", rest, row.Data, err)
		}
	}
	if _, err := FromEvent([]byte(start + "}")); err == nil {
		t.Error("an event without the policy passes for a whole product")
	}
}
