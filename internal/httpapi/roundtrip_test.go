package httpapi_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
)

func TestAPriceTypedIntoAnExportIsInMajorUnits(t *testing.T) {
	_, c := shop(t)
	c.Do(t, "POST", importPath, "sku,name,price_minor,compare_at_minor,currency\nA,a,1999,2999,USD\nB,b,5,,KWD").Want(200)
	file := export(t, c, "csv")
	if !strings.Contains(file, ",19.99,29.99,USD,") || !strings.Contains(file, ",0.005,,KWD,") {
		t.Fatalf("the export is\n%s", file)
	}
	edited := strings.Replace(file, ",19.99,29.99,", ",25,,", 1)
	c.Do(t, "POST", importPath, edited).Want(200, counts(0, 1, 1, 0))
	c.Get(t, "/products/1").Want(200, `"price_minor":2500,"currency":"USD","stock"`)
	// The row is now older than its product, but has nothing to undo.
	c.Do(t, "POST", importPath, edited).Want(200, counts(0, 0, 2, 0))
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

func TestASKUThatASpreadsheetChangedMakesNoDuplicate(t *testing.T) {
	w, c := shop(t)
	c.Do(t, "POST", importPath, "sku,name,price,currency\n0017,a,1,USD\n90.750,b,1,USD\n12E3,c,1,USD\n3-4,d,1,USD\nE,e,1,USD").Want(200)
	file := export(t, c, "csv")
	saved := strings.NewReplacer("\n0017,", "\n17,", "\n90.750,", "\n90.75,", "\n12E3,", "\n1.20E+04,", "\n3-4,", "\n04-Mar,").Replace(file)
	both := func(now, was string) string {
		return `is \"` + now + `\", but the row's id is that of the product \"` + was + `\"`
	}

	c.Do(t, "POST", importPath, saved).Want(422, both("17", "0017"), both("90.75", "90.750"), both("1.20E+04", "12E3"), both("04-Mar", "3-4"))
	c.Do(t, "POST", importPath+"?skip_invalid&overwrite", saved).Want(200, counts(0, 0, 1, 4))
	c.Do(t, "POST", importPath, timestamp.ReplaceAllString(saved, "")).Want(422, both("17", "0017"), both("90.75", "90.750"))
	c.Do(t, "POST", importPath, timestamp.ReplaceAllString(saved, "2001-01-01T00:00:00Z")).Want(422, both("17", "0017"))
	c.Do(t, "POST", importPath, "sku,name,price,currency,id,version\n17,a,1,USD,6.28305E+12,1").Want(422, `"column":"id"`, "rounded")

	// Nor does the row go to another product that has the changed SKU.
	c.Do(t, "POST", "/products", mug("17")).Want(201)
	c.Do(t, "POST", importPath, saved).Want(422, both("17", "0017"))

	// In another catalog the same ids are other products.
	_, other := shopBeside(t)
	other.Do(t, "POST", importPath, "sku,name,price,currency\nX,x,1,USD\nY,y,1,USD\n12E3,z,1,USD").Want(200)
	other.Do(t, "PATCH", "/products/3", `{"stock":1}`).Want(200)
	other.Do(t, "POST", importPath, file).Want(200, counts(4, 1, 0, 0))

	// And so they are in a file from another program.
	c.Do(t, "POST", importPath, "id,sku,name,price,currency\n1,NEW,n,1,USD\nx7,NEWER,n,1,USD").Want(200, counts(2, 0, 0, 0))
	if n := testkit.Query[int](w, `SELECT count(*) FROM products`); n != 8 {
		t.Errorf("the catalog has %d products", n)
	}
}

func TestAnOldExportUndoesNoSale(t *testing.T) {
	_, c := shop(t)
	c.Do(t, "POST", importPath, "sku,name,price,currency,stock\nA,a,1,USD,5\nB,b,1,USD,5").Want(200)
	for _, format := range []string{"csv", "ndjson"} {
		file := export(t, c, format)
		c.Do(t, "POST", "/products/1/stock-adjustments", `{"delta":-5}`).Want(200)
		c.Do(t, "POST", importPath, file).Want(409, `"column":"version"`, `stock from \"0\" to \"5\"`, "overwrite")
		c.Do(t, "POST", importPath, timestamp.ReplaceAllString(file, "")).Want(409)
		c.Do(t, "POST", importPath, strings.ReplaceAll(file, ",version,", ",old,")).Want(409)
		c.Do(t, "POST", importPath+"?skip_invalid", file).Want(200, counts(0, 0, 1, 1))
		c.Get(t, "/products/1").Want(200, `"stock":0`)
		c.Do(t, "POST", importPath+"?overwrite", file).Want(200, counts(0, 1, 1, 0))
		c.Get(t, "/products/1").Want(200, `"stock":5`)
	}
}

func TestAnExportUndoesNoSaleThatComesAfterTheCheck(t *testing.T) {
	w, c := shop(t)
	c.Do(t, "POST", importPath, "sku,name,price,currency,stock\nA,a,1,USD,5").Want(200)
	file := strings.Replace(export(t, c, "csv"), ",1.00,", ",2,", 1) + "NEW,n,,,1,,USD\n"
	// New products are written before changed ones.
	w.Exec(`CREATE FUNCTION sell() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE products SET stock = 0 WHERE id = 1; RETURN NULL; END';
		CREATE TRIGGER sell AFTER INSERT ON products EXECUTE FUNCTION sell()`)
	c.Do(t, "POST", importPath, file).Want(409, "created: 1, updated: 0", "is older than the product")
	if stock := testkit.Query[int](w, `SELECT stock FROM products WHERE id = 1`); stock != 0 {
		t.Errorf("the stock is back at %d", stock)
	}
}

func TestShopifysVariantsThatShareASKUAllComeIn(t *testing.T) {
	_, c := shop(t)
	const products = "Handle,Title,Type,Option1 Name,Option1 Value,Variant SKU,Variant Price\n" +
		"cap,Cap,,Size,S,C1,5\ncap,,,,X L,C1,6\nhat,Hat,,Title,Default Title,C1,7\nbag,Bag,,Title,Default Title,B1,8"
	const inventory = "Handle,Option1 Value,SKU,Location,Available\n" +
		"cap,X L,C1,Shop,2\ncap,S,C1,Shop,1\ncap,X L,C1,Depot,3\nbag,Default Title,B1,Shop,4\nbag,Default Title,B1,Depot,4"
	c.Do(t, "POST", importPath+"?split_skus", inventory).Want(422, "import the products before their stock")
	c.Do(t, "POST", importPath+"?currency=USD", products).Want(422, "also on line 2", "split_skus")
	c.Do(t, "POST", importPath+"?currency=USD&split_skus", products).Want(200, counts(4, 0, 0, 0), `"notes":[{"line":1,"column":"","message":"the file has no quantities`)
	c.Do(t, "POST", importPath+"?split_skus", inventory).Want(200, counts(0, 3, 0, 0), `"format":"shopify-inventory"`)
	c.Get(t, "/products/by-sku/C1-cap-x-l").Want(200, `"price_minor":600,`, `"stock":5`)
	c.Get(t, "/products/by-sku/C1-hat").Want(200, `"price_minor":700,`)

	c.Do(t, "PATCH", "/products/4", `{"category":"Bags"}`).Want(200, `"sku":"B1"`, `"stock":8`)
	c.Do(t, "POST", importPath+"?currency=USD&split_skus", products).Want(200, counts(0, 0, 4, 0))
}

func TestAShopsExportIsSoldAndListedAsInTheShop(t *testing.T) {
	_, c := shop(t)
	c.Do(t, "POST", importPath+"?currency=USD", "ID,Type,SKU,Name,Visibility in catalog,In stock?,Stock,Backorders allowed?,Regular price,Categories\n"+
		"1,simple,FREE,Air pump,visible,1,,0,1,Bikes\n2,simple,OWED,b,visible,backorder,0,1,1,Bikes\n"+
		"3,simple,GONE,Oil pump,visible,0,,0,1,Bikes\n4,simple,HIDDEN,d,hidden,1,5,0,1,Bikes").Want(200, counts(4, 0, 0, 0))
	for sku, status := range map[string]int{"FREE": 200, "OWED": 200, "GONE": 409} {
		c.Do(t, "POST", "/stock-adjustments", `{"items":[{"sku":"`+sku+`","delta":-1}]}`).Want(status)
	}
	for path, want := range map[string]string{
		"/categories/Bikes/products":               "FREE OWED GONE",
		"/categories/Bikes/products?in_stock=true": "FREE OWED",
		"/products?q=pump+air":                     "FREE",
	} {
		if got := skusIn(c.Get(t, path).Want(200).Body); got != want {
			t.Errorf("%s lists %s, want %s", path, got, want)
		}
	}
}

func TestShopifysMostImagesAreStored(t *testing.T) {
	_, c := shop(t)
	file := "Handle,Title,Variant Price,Image Src\na,A,1,"
	for n := range 250 {
		file += fmt.Sprintf("\na,,,https://i.example/%s/%d.jpg", strings.Repeat("x", 200), n)
	}
	c.Do(t, "POST", importPath+"?currency=USD", file).Want(200, counts(1, 0, 0, 0))
	c.Get(t, "/products/1").Want(200, `/0.jpg",`, `/249.jpg"]`)
	c.Do(t, "POST", importPath, export(t, c, "csv")).Want(200, counts(0, 0, 1, 0))
}

func TestTheEndOfASaleIsImportedAndReported(t *testing.T) {
	_, c := shop(t)
	const file = "ID,Type,SKU,Name,Regular price,Sale price,Date sale price ends\n1,simple,A,a,10,8,"
	c.Do(t, "POST", importPath+"?currency=USD", file+"2999-01-01").Want(200, `"notes":[{"line":2,"column":"Sale price"`)
	c.Get(t, "/products/1").Want(200, `"price_minor":800,`, `"compare_at_minor":1000,`)
	c.Do(t, "POST", importPath+"?currency=USD", file+"2001-01-01").Want(200, counts(0, 1, 0, 0))
	c.Get(t, "/products/1").Want(200, `"price_minor":1000,"currency":"USD","stock"`)
}

func TestADryRunShowsWhereLongTextsDiffer(t *testing.T) {
	_, c := shop(t)
	file := func(word string) string {
		return "sku,name,price,currency,description\nA,a,1,USD," + strings.Repeat("é", 500) + word + strings.Repeat("z", 500)
	}
	c.Do(t, "POST", importPath, file("cotton")).Want(200)
	lead := `"…` + strings.Repeat("é", 30)
	c.Do(t, "POST", importPath+"?dry_run", file("linen")).Want(200, `"from":`+lead+"cottonz", `"to":`+lead+"linenz")
}
