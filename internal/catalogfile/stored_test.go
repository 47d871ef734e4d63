package catalogfile_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
)

// over returns what the last row of a file makes of a stored product.
func over(t *testing.T, text string, stored product.Product) (fields product.Fields) {
	t.Helper()
	file, err := catalogfile.Open(strings.NewReader(text), catalogfile.Options{Currency: "EUR"})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for row, err := range file.Rows() {
		var faults product.FieldErrors
		if fields, faults = row.Over(&stored); err != nil || faults != nil {
			t.Fatalf("%q: %v, %v", text, err, faults)
		}
	}
	return fields
}

func stocked(policy product.StockPolicy, stock int64) product.Product {
	return product.Product{ID: 1, Version: 1, Fields: product.Fields{
		SKU: "A", Name: "a", PriceMinor: 100, Currency: "EUR", Stock: stock, StockPolicy: policy, Active: true, Images: []string{}, Attributes: []byte("{}"),
	}}
}

func TestAnExportEndsASaleAndRestoresThePolicy(t *testing.T) {
	plain, onSale := stocked(product.Counted, 3), stocked(product.Backorder, -5)
	onSale.CompareAtMinor = 200
	for _, format := range []catalogfile.Format{catalogfile.CSV, catalogfile.NDJSON} {
		for _, tc := range []struct{ exported, stored product.Product }{{plain, onSale}, {onSale, plain}} {
			var export strings.Builder
			writer := catalogfile.NewWriter(&export, format)
			if err := writer.Write(tc.exported); err != nil || writer.Flush() != nil {
				t.Fatal("the export failed:", err)
			}
			if got := over(t, export.String(), tc.stored); !got.Equal(tc.exported.Fields) {
				t.Errorf("%q gives %+v", &export, got)
			}
		}
	}
}

func TestAShopsFileChangesOnlyThePolicyThatItContradicts(t *testing.T) {
	const (
		tracker   = "Handle,Title,Variant SKU,Variant Price,Variant Inventory Tracker\na,a,A,1,"
		policy    = "Handle,Title,Variant SKU,Variant Price,Variant Inventory Policy\na,a,A,1,"
		both      = "Handle,Title,Variant SKU,Variant Price,Variant Inventory Tracker,Variant Inventory Policy\na,a,A,1,"
		variation = "ID,Type,SKU,Name,Regular price,Parent,In stock?,Stock,Backorders allowed?\n4,variation,A,a,1,"
		unchanged = "counted 3, backorder -5, uncounted 0"
	)
	for text, want := range map[string]string{
		tracker + "shopify":             "counted 3, backorder -5, counted 0",
		tracker:                         "uncounted 3, uncounted 0, uncounted 0",
		policy + "deny":                 "counted 3, counted 0, uncounted 0",
		policy + "continue":             "backorder 3, backorder -5, uncounted 0",
		policy:                          unchanged,
		both + "shopify,deny":           "counted 3, counted 0, counted 0",
		variation + "ABSENT,1,parent,0": unchanged,
		variation + "ABSENT,1,,0":       unchanged,
		variation + ",1,parent,0":       unchanged,
		variation + "ABSENT,0,parent,0": "counted 0, counted 0, counted 0",
	} {
		var results []string
		for _, stored := range []product.Product{stocked(product.Counted, 3), stocked(product.Backorder, -5), stocked(product.Uncounted, 0)} {
			f := over(t, text, stored)
			results = append(results, fmt.Sprintf("%s %d", f.StockPolicy, f.Stock))
		}
		if got := strings.Join(results, ", "); got != want {
			t.Errorf("%q gives %s; want %s", text, got, want)
		}
	}
}
