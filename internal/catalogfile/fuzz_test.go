package catalogfile_test

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
)

// products returns the new products that a file would make. Whatever it refuses, it must refuse at a line that it has.
func products(t *testing.T, text []byte, options catalogfile.Options) (all []product.Fields) {
	t.Helper()
	refused := func(err error) bool {
		if err == nil {
			return false
		}
		refusal, ok := errors.AsType[*product.FileError](err)
		if !ok || len(refusal.Lines) == 0 || refusal.Lines[0].Line < 1 || refusal.Lines[0].Line > len(text)+1 {
			t.Fatalf("%q fails with %v", text, err)
		}
		return true
	}
	file, err := catalogfile.Open(bytes.NewReader(text), options)
	if refused(err) {
		return nil
	}
	defer file.Close()
	last := 0
	for row, err := range file.Rows() {
		if refused(err) {
			return nil
		}
		// The import tells a SKU's rows apart by their lines, and sizes its index by Lines.
		if row.Line <= last || row.Line > file.Lines() {
			t.Fatalf("%q has line %d after line %d, of %d", text, row.Line, last, file.Lines())
		}
		last = row.Line
		if fields, faults := row.Over(nil); faults == nil && row.Skip.Message == "" {
			all = append(all, fields)
		}
	}
	return all
}

// FuzzRead gives the reader any bytes. What it makes products of must come back the same from an export.
func FuzzRead(f *testing.F) {
	for _, name := range []string{"shopify", "woocommerce"} {
		text, err := os.ReadFile("testdata/" + name + ".csv")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text, false)
	}
	f.Add([]byte("Title\r\n\r\nSKU;Name;Price;Stock;Active\r\n007;Caf\xe9;1.234,50;5;yes\r\n"), true)
	f.Add([]byte("sku,name,description,price,images,attributes\n=\"01\",27\" tv,\"'=a\r\nb\",$1.50,a|b,\"{\"\"k\"\":1e2}\"\n"), false)
	f.Add([]byte("sku\tname\tprice_minor\rA\t\"a\rb\"\t1\rB\t@b\t2\r"), false)
	f.Add([]byte("sku,name,price_minor\rA,\"a\nb\nc\",1\rB,b,2"), false)
	f.Add([]byte("sku,name,price,compare_at,currency,stock,stock_policy\nA,a,0.05,1.234,KWD,-2,backorder\nB,b,5,,JPY,,uncounted"), false)
	f.Add([]byte("Handle,SKU,Location,Available\na,A,Shop,1\na,A,Depot,x"), false)
	f.Add([]byte("ID,Tipo,SKU,Nombre,Precio rebajado,Precio normal\n1,simple,A,a,1,2"), false)
	f.Add([]byte("A\rtitle\rsku,name\nA,a\nB,b\nC,c"), false)
	f.Add([]byte("\xff\xfes\x00k\x00u\x00,\x00a\x00\n\x00"), false)
	f.Add([]byte(`{"sku":"-1","name":"a\r\nb","price_minor":1,"images":["x"],"attributes":{"a":[null]}}`+"\n{"), false)

	f.Fuzz(func(t *testing.T, text []byte, legacy bool) {
		options := catalogfile.Options{Currency: "USD"}
		if legacy {
			options.Encoding = "windows-1252"
		}
		want := products(t, text, options)
		for _, format := range []catalogfile.Format{catalogfile.CSV, catalogfile.NDJSON} {
			var export strings.Builder
			writer := catalogfile.NewWriter(&export, format)
			for _, fields := range want {
				if err := writer.Write(product.Product{ID: 1, Version: 1, Fields: fields}); err != nil {
					t.Fatal(err)
				}
			}
			if err := writer.Flush(); err != nil {
				t.Fatal(err)
			}
			if got := products(t, []byte(export.String()), catalogfile.Options{}); !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives\n%+v\nand its export %q gives\n%+v", text, want, &export, got)
			}
		}
	})
}
