package catalogfile_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
)

// wantRead checks that a file in euros, read with these entries of map, gives each of the texts.
func wantRead(t *testing.T, text string, mapping []string, want ...string) {
	t.Helper()
	got := read(t, strings.NewReader(text), catalogfile.Options{Currency: "EUR", Map: mapping}) + "\n"
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("%.400q gives\n%.1000s\nwant %q", text, got, part)
		}
	}
}

func TestASaleInForceIsThePrice(t *testing.T) {
	const header = "ID,Type,SKU,Name,Regular price,Sale price,Date sale price starts,Date sale price ends\n1,simple,A,a,10,"
	const onSale, regular = "|750 EUR|0|true|[]|{}|was 1000\n", "|1000 EUR|0|true|[]|{}\n"
	for cells, want := range map[string]string{
		"7.50,,":   onSale,
		`"7,5",,`:  onSale,
		"0,,":      "|0 EUR|0|true|[]|{}|was 1000\n",
		",,":       regular,
		"10,,":     regular,
		"12,,":     regular,
		",soon,no": regular,

		"7.50,2001-02-03 0:00:00,2999-02-03 23:59:59": onSale + "note: Sale price is the price now, and will not end by itself on 2999-02-03",
		"7.50,2001-02-03,":                            onSale + "note: Sale price is the price since 2001-02-03",
		"7.50,2999-02-03,":                            regular + "note: Sale price starts on 2999-02-03",
		"7.50,,2001-02-03":                            regular + "note: Sale price ended on 2001-02-03",
		"7.50,,02/03/2001 23:59":                      regular + "note: Sale price ended on",
		"7.50,3.2.2001,3.12.2999":                     onSale,
		"7.50,,3 Feb 2001 23:59:59":                   regular,
		"7.50,,Easter":                                `column "Date sale price ends": is "Easter", which does not show whether the sale is in force`,
		"half,,":                                      `column "Sale price": must be a price`,
	} {
		wantRead(t, header+cells, nil, want)
	}
}

func TestWooCommerceStock(t *testing.T) {
	const header = "ID,Type,SKU,Name,Regular price,Parent,In stock?,Stock,Backorders allowed?\n" +
		"1,variable,FEW,p,,,1,9,0\n2,variable,OWING,p,,,1,0,notify\n3,variable,ANY,p,,,1,,0\n4,variation,A,a,1,"
	for cells, want := range map[string]string{
		",1,4,0":             "|4|true|[]|{}\n",
		",0,'-2,0":           "|0|true|[]|{}\n",
		",1,,0":              "|0|true|[]|{}|uncounted\n",
		",backorder,,0":      "|0|true|[]|{}|uncounted\n",
		",0,,0":              "|0|true|[]|{}\n",
		",0,,1":              "|0|true|[]|{}\n",
		",1,4,1":             "|4|true|[]|{}|backorder\n",
		",backorder,'-2,1":   "|-2|true|[]|{}|backorder\n",
		"FEW,1,2,0":          "|2|true|[]|{}\n",
		"FEW,1,parent,0":     "|9|true|[]|{}\nnote: Stock is the 9 that all variations",
		"FEW,1,,0":           "|9|true|[]|{}\nnote: Stock",
		"OWING,1,parent,0":   "|0|true|[]|{}|backorder\n",
		"ANY,1,,0":           "|0|true|[]|{}|uncounted\n",
		"ABSENT,0,parent,0":  "|0|true|[]|{}\n",
		",1,a few dozen,0":   `column "Stock": must be a number`,
		"ABSENT,1,parent,no": "|0|true|[]|{}\nnote: Stock is left as it is",
	} {
		wantRead(t, header+cells, nil, want)
	}
}

func TestWhatIsHiddenFromTheCatalogIsInactive(t *testing.T) {
	for visibility, active := range map[string]bool{"visible": true, "catalog": true, "search": false, "hidden": false} {
		text := "ID,Type,SKU,Name,Published,Visibility in catalog,Regular price,Parent\n" +
			"1,variable,P,p,1," + visibility + ",2,\n2,variation,V,v,1,visible,3,P"
		wantRead(t, text, nil, fmt.Sprintf("200 EUR|0|%t", active), fmt.Sprintf("300 EUR|0|%t", active))
	}
}

func TestEscapesAreUndoneInEveryColumn(t *testing.T) {
	wantRead(t, `ID,Type,SKU,Name,Description,Regular price,Categories,Images,Attribute 1 name,Attribute 1 value(s)
1,simple,A,Salt &amp; pepper&#8217;s,Hot &amp; cold,1,"Nuts\, bolts &amp; more, Sale","https://i.example/w_1\,h_2.jpg?a=1&amp;copy=2&reg=3, https://i.example/b.jpg",W &times; H,"1\,5 m, 3&quot;"
2,simple,B,R&D &notes;,<p>1 &lt; 2 &amp; 3</p>,1,,,,
3,simple,C,c,&lt;script&gt;,1,,,,`, nil,
		`A|Salt & pepper’s|"Hot & cold"|Nuts, bolts & more|100 EUR|0|true|[https://i.example/w_1,h_2.jpg?a=1&copy=2&reg=3 https://i.example/b.jpg]|{"W × H":"1,5 m, 3\""}`,
		`B|R&D &notes;|"<p>1 &lt; 2 &amp; 3</p>"|`, `C|c|"&lt;script&gt;"|`)
	wantRead(t, "Handle,Title,Type,Option1 Name,Option1 Value,Variant SKU,Variant Price\na,Tea &amp; cake,Food &amp; drink,Size,S &amp; M,A,1", nil,
		`A|Tea & cake - S & M|""|Food & drink|100 EUR|0|true|[]|{"Size":"S & M"}`)
}

func TestWooCommerceInOtherLanguages(t *testing.T) {
	const rows = "\n7,variable,P,Lamp,0,One\\nTwo,,,,\"Light, Sale\",\n8,variation,V,Lamp - S,1,,3,\"7,50\",\"9,90\",,P"
	const want = `V|Lamp - S|"One\nTwo"|Light|750 EUR|3|false|[]|{}|was 990`
	for _, header := range []string{
		"ID,Tipo,SKU,Nombre,Publicado,Descripción,Inventario,Precio rebajado,Precio normal,Categorías,Superior",
		"ID,Typ,Artikelnummer,Name,Veröffentlicht,Beschreibung,Bestand,Angebotspreis,Regulärer Preis,Kategorien,Übergeordnetes Produkt",
		"ID,Type,UGS,Nom,Publié,Description,Stock,Tarif promo,Tarif régulier,Catégories,Parent",
		"Identyfikator,Rodzaj,SKU,Nazwa,Opublikowano,Opis,Stan magazynowy,Cena promocyjna,Cena,Kategorie,Nadrzędny",
	} {
		wantRead(t, header+rows, nil, want)
		wantRead(t, header+strings.NewReplacer("variable", "course", "variation", "lesson").Replace(rows), nil, want)
		wantRead(t, "My shop,May\n\n"+header+rows, nil, want)
	}
	wantRead(t, "ID,Type,UGS,Nom,Tarif régulier,Nom de l’attribut 1,Valeur(s) de l’attribut 1 \n1,simple,A,a,1,Taille,S", nil, `{"Taille":"S"}`)

	const unknown = "Nro,Speco,Kodo,Nomo,Eldonita,Priskribo,Stoko,Rabato,Prezo,Fakoj,Patro" + rows
	wantRead(t, unknown, nil, "is WooCommerce's export", "SKU=sku, Name=name", "Regular price=price", "Parent=parent", `"Kodo, Nomo,`)
	main := "Kodo=sku,Nomo=name,Prezo=price"
	wantRead(t, unknown, []string{main}, "note: the file is WooCommerce's export, and some", "Sale price=sale_price")
	wantRead(t, unknown, []string{main, "Eldonita=active,Priskribo=description,Stoko=stock,Rabato=sale_price,Fakoj=category,Patro=parent"}, want)
}

func TestAWholeExportInAnUnknownLanguageNeedsThreeColumnsMapped(t *testing.T) {
	var titles []string
	for i := range 39 {
		titles = append(titles, fmt.Sprint("t", i))
	}
	text := strings.Join(titles, ",") + "\n5,simple,A,Lamp,1,0,hidden,Short,,,,taxable,,1,3,,1,0,,,,,1,,7.5,9.9,Light,,,https://i.example/a.jpg,,,,,,,,,0"
	wantRead(t, text, nil, `is WooCommerce's export`, `map should be "t2=sku,t3=name,t25=price"`)
	wantRead(t, text, []string{"t2=sku,t3=name,t25=price"}, `A|Lamp|"Short"|Light|750 EUR|3|false|[https://i.example/a.jpg]|{}|was 990|backorder`)
}

func TestAFileOfOnesOwnIsNotTakenForWooCommerces(t *testing.T) {
	const want = `17|a|""|x, y|100 EUR`
	wantRead(t, "id,type,sku,name,category,price\n1,simple,17,a,\"x, y\",1", nil, want)
	wantRead(t, "sku,type,name,category,cost\n17,simple,a,\"x, y\",1", []string{"cost=price"}, want)
	wantRead(t, "SKU,Rodzaj,Nazwa,Kategorie,Cena\n17,kubek,a,\"x, y\",1", []string{"Nazwa=name,Kategorie=category,Cena=price"}, want)
}

func TestShopifysPricesStockAndCategories(t *testing.T) {
	for _, header := range []string{
		"Handle,Title,Variant SKU,Variant Price,Variant Compare At Price,Type,Product Category,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy",
		"URL handle,Title,SKU,Price,Compare-at price,Type,Product category,Inventory tracker,Inventory quantity,Continue selling when out of stock",
	} {
		for cells, want := range map[string]string{
			"12.00,Rugs,Home > Rugs,shopify,2,deny": "|Rugs|800 EUR|2|true|[]|{}|was 1200\n",
			"0.00,,Home > Rugs,shopify,-2,deny":     "|Home > Rugs|800 EUR|0|true|[]|{}\n",
			",,Uncategorized,shopify,-2,CONTINUE":   `""||800 EUR|-2|true|[]|{}|backorder` + "\n",
			",,,,0,deny":                            "|0|true|[]|{}|uncounted\n",
			",,,shopify,,deny":                      "note: the file has no quantities",
			",,,shopify,1,perhaps":                  "must be deny or continue",
		} {
			wantRead(t, header+"\nrug,Rug,R,8,"+cells, nil, want)
		}
	}
}

func TestShopifysMostImagesFit(t *testing.T) {
	text := "Handle,Title,Variant Price,Image Src\na,A,1,https://i.example/0.jpg"
	for n := 1; n < 250; n++ {
		text += fmt.Sprintf("\na,,,https://i.example/%d.jpg", n)
	}
	wantRead(t, text, nil, "/249.jpg]")
	wantRead(t, text+"\na,,,https://i.example/more.jpg", nil, "the limit is 250")
}

func TestShopifysInventoryIsSummedOverLocations(t *testing.T) {
	const start = "Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,COO,"
	const long = start + "Location,Incoming,Unavailable,Committed,Available,On hand\n"
	for text, want := range map[string]string{
		long + "a,A,Size,S,'01,,,Shop,9,1,2,3,6\na,A,Size,M,,,,Shop,0,0,0,7,7\na,A,Size,S,'01,,,Depot,0,0,0,10,10": "01=13 a-m=7 ",
		long + "a,A,Size,S,A,,,Shop,0,0,2,-2,0\na,A,Size,S,A,,,Van,,,,not stocked,not stocked":                     "A=0 ",
		long + "a,A,Size,S,A,,,Shop,0,0,0,1,1\na,A,Size,S,A,,,Depot,0,0,0,some,1":                                  "Available on line 3, which is of the same variant, must be a number",
		long + "a,A,Size,S,A,,,Shop,0,0,0,1,1\na,A,Size,S,A,,,Shop,0,0,0,1,1":                                      "is given twice for one location",
		long + "a,A,Size,S,A,,,Shop": "has no quantity",

		start + "Shop,Depot,Van\na,A,Size,S,A,,,2,5,not stocked": "A=7 ",
		start + "Location,Bin name,Unavailable (not editable),Committed (not editable),Available (not editable),On hand (current),On hand (new)\n" +
			"a,A,Size,S,A,,,Shop,,0,1,4,5,\nb,B,Size,S,B,,,Shop,,1,1,3,5,20": "A=4 B=18 ",
	} {
		file, err := catalogfile.Open(strings.NewReader(text), catalogfile.Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for row, err := range file.Rows() {
			if err != nil {
				t.Fatal(err)
			}
			if f, faults := row.Over(&product.Product{Fields: product.Fields{SKU: *row.Input.SKU}}); faults != nil {
				got += file.Column(faults[0].Field) + " " + faults[0].Message
			} else {
				got += fmt.Sprintf("%s=%d ", f.SKU, f.Stock)
			}
		}
		if !strings.Contains(got, want) || file.Format != "shopify-inventory" || file.Close() != nil {
			t.Errorf("%q is read as %s, and gives %s; want %s", text, file.Format, got, want)
		}
	}
}
