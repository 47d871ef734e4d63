package catalogfile_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
)

// read gives a line for each row: the new product that it would make, or why it would make none.
func read(t *testing.T, r io.Reader, options catalogfile.Options) string {
	t.Helper()
	file, err := catalogfile.Open(r, options)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	var lines []string
	for _, note := range file.Notes {
		lines = append(lines, "note: "+note.Message)
	}
	for row, err := range file.Rows() {
		if err != nil {
			return err.Error()
		}
		f, faults := row.Over(nil)
		switch {
		case row.Skip.Message != "":
			lines = append(lines, "skipped "+row.Skip.Error())
		case faults != nil:
			lines = append(lines, product.LineError{Line: row.Line, Column: file.Column(faults[0].Field), Message: faults[0].Message}.Error())
		default:
			lines = append(lines, fmt.Sprintf("%s|%s|%q|%s|%d %s|%d|%t|%s|%s",
				f.SKU, f.Name, f.Description, f.Category, f.PriceMinor, f.Currency, f.Stock, f.Active, f.Images, f.Attributes))
			if f.CompareAtMinor != 0 {
				lines[len(lines)-1] += fmt.Sprint("|was ", f.CompareAtMinor)
			}
			if f.StockPolicy != product.Counted {
				lines[len(lines)-1] += "|" + f.StockPolicy.String()
			}
			for _, note := range row.Notes {
				lines = append(lines, "note: "+file.Column(note.Field)+" "+note.Message)
			}
		}
	}
	return strings.Join(lines, "\n")
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFilesAsPeopleSaveThemReadAsTheCleanOne(t *testing.T) {
	const clean = "sku,name,description,price,stock,active\n007,Café set,\"Two,\nor three\",1234.50,5,true\nTV,\"27\"\" screen\",,0.99,0,false\n"
	const want = "007|Café set|\"Two,\\nor three\"||123450 EUR|5|true|[]|{}\nTV|27\" screen|\"\"||99 EUR|0|false|[]|{}"
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, tc := range map[string]struct {
		text, encoding string
		mapping        []string
	}{
		"clean":               {text: clean},
		"byte order mark":     {text: "\uFEFF" + clean, encoding: "gbk"},
		"UTF-16":              {text: encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), clean)},
		"windows-1252":        {text: encode(t, charmap.Windows1252, clean), encoding: "Windows-1252"},
		"GBK":                 {text: encode(t, simplifiedchinese.GBK, with("sku", "货号")), encoding: "gbk", mapping: []string{"货号=sku"}},
		"CRLF":                {text: with("\n", "\r\n")},
		"CR":                  {text: with("\n", "\r")},
		"mixed line ends":     {text: with("true\n", "true\r\n")},
		"no last line end":    {text: strings.TrimSpace(clean)},
		"tabs":                {text: with("Two,", "Two,", ",", "\t")},
		"semicolons":          {text: "sep=;\n" + with("Two,", "Two,", ",", ";", "1234.50", "1.234,50", ".", ",")},
		"spaces after commas": {text: with("Two,", "Two,", ",", ", ")},
		"header's case":       {text: with("sku,name", " SKU ,Name", "price", "PRICE")},
		"a title":             {text: "Spring's 12\" list, by SKU\nSKU\n,,,\n\n" + clean},
		"empty rows":          {text: with("true\n", "true\n\n,,,,,\n \n") + ",,\n\n"},
		"empty columns":       {text: with("active\n", "active,,\n", "true\n", "true,,\n")},
		"the header again":    {text: with("true\n", "true\nsku,name,description,price,stock,active\n")},
		"flags":               {text: with("true", "Yes", "false", "FALSE")},
		"flags as numbers":    {text: with("true", "1.0", "false", "0.0")},
		"full-width flags":    {text: with("true", "１", "false", "０")},
		"a full-width header": {text: with("sku", "ＳＫＵ", "stock", "ｓｔｏｃｋ")},
		"a bare quote":        {text: with(`"27"" screen"`, `27" screen`)},
		"formatted numbers":   {text: with("1234.50", "\"€1,234.500\"", "0.99", "0.99\u00a0EUR", ",5,", ",5.0,")},
		"a formula for zeros": {text: with("007", `="007"`)},
		"invisible marks":     {text: with("007", "\u200b007\u00a0", "0.99", "\u200e0.99")},
		"mapped":              {text: with("sku", "Artikel", "price", `"Preis, netto"`), mapping: []string{"Artikel=sku,Preis, netto=price"}},
		"mapped crosswise":    {text: with("sku,name,description", "name,description,sku"), mapping: []string{"name=sku", "description=name", "sku=description"}},
		"NDJSON": {text: "\uFEFF" + `{"sku":"007","name":"Café set","description":"Two,\nor three","price_minor":123450,"stock":5}` + "\r\n\r\n" +
			`{"id":9,"version":3,"sku":"TV","name":"27\" screen","price_minor":99,"active":false}`},
	} {
		if got := read(t, strings.NewReader(tc.text), catalogfile.Options{Currency: "eur", Encoding: tc.encoding, Map: tc.mapping}); got != want {
			t.Errorf("%s gives\n%s", name, got)
		}
	}
}

func TestWhatIsAmbiguousOrBrokenIsNamed(t *testing.T) {
	const header = "SKU,Name,Price\n"
	for _, tc := range []struct {
		text, want string
		options    catalogfile.Options
	}{
		{text: header + "\nA,\"a\nb\",1\nB,b,\"1,234\"", want: `line 5, column "Price": is "1,234", which could be thousands or decimals`},
		{text: header + "A,a,19,99", want: `line 2, column "4": is past the header's last column`},
		{text: header + "A,a", want: `line 2, column "Price": is empty`},
		{text: header + ",a,1", want: `line 2, column "SKU": must not be empty`},
		{text: header + "4.00638E+12,a,1", want: `line 2, column "SKU": is "4.00638E+12", a number that a spreadsheet has rounded`},
		{text: header + "A,a,1\nB,Caf\xe9,1", want: `line 3, column "Name": is not UTF-8`},
		{text: header + "A,Caf\xe9,1", options: catalogfile.Options{Encoding: "gbk"}, want: `line 2, column "Name": is not in gbk`},
		{text: header + "A,\"a,1\nB,b,2\n", want: `line 2, column "Name": starts with a quote`},
		{text: header + "A,12\" a,1\nB,\"b,2\nC,c,3\n", want: `line 3, column "Name": starts with a quote`},
		{text: header + "A," + strings.Repeat("n", 1001) + ",1", want: `line 2, column "Name": has 1001 characters`},
		{text: header + "A,\"" + strings.Repeat("line\n", 500_000), want: "line 2: the file has a row past the limit of 2 MiB"},
		{text: "sku,name,price,active\nA,a,1,maybe", want: `line 2, column "active": must be true or false`},
		{text: "sku,name,price,attributes\nA,a,1,red", want: `line 2, column "attributes": must be a JSON object`},
		{text: "sku,name,price_minor\nA,a,20.00", want: `line 2, column "price_minor": must be a whole number of minor units`},
		{text: "sku,name,price,stock\nA,a,1,(2)", want: `line 2, column "stock": must be between 0 and 9007199254740991, not -2, unless stock_policy is backorder`},
		{text: "sku,name,price,stock_policy\nA,a,1,always", want: `line 2, column "stock_policy": must be counted, backorder or uncounted`},
		{text: "sku,name,price,Compare at\nA,a,1,1.999", want: `line 2, column "Compare at": is "1.999", which could be`},
		{text: "sku,name,price,was\nA,a,1,2", options: catalogfile.Options{Map: []string{"was=sale_price"}}, want: "only WooCommerce's export has"},
		{text: "sku,price\nA,1", want: `line 2, column "name": is required, as no product has this SKU yet`},
		{text: "sku,price,Price\n", want: `line 1, column "price": is in the header twice`},
		{text: "sku,price,price minor\n", want: "both give the price"},
		{text: "Liste\nArtikel;Preis\n", want: `line 2: the file has no header with a column for the SKU and at least one more; its columns seem to be "Artikel, Preis"`},
		{text: header, options: catalogfile.Options{Map: []string{"Menge=stock"}}, want: `line 1, column "Menge": is named in map, but is not in the header`},
		{text: header, options: catalogfile.Options{Map: []string{"Artikel=sku"}}, want: `no header with the column "Artikel", which map names for the SKU`},
		{text: header, options: catalogfile.Options{Map: []string{"sku=Artikel"}}, want: `map names the field "Artikel"`},
		{text: header, options: catalogfile.Options{Encoding: "ansi"}, want: "encoding must be a name such as"},
		{text: "PK\x03\x04\x14\x00", want: "is a workbook"},
		{text: "s\x00k\x00u\x00", want: "UTF-16 with no byte order mark"},
		{text: "\uFEFF \n", want: "is empty"},
		{text: "[\n {\"sku\": \"A\"}]", want: "is a JSON array"},
		{text: "# May\n\n{\"sku\":\"A\",\"stock\":1}", want: "seems to be NDJSON from line 3 on"},
		{text: "{\"sku\":\"A\",\"name\":\"a\",\"price_minor\":1}\n{\"sku\":", want: `line 2, column "body": is not valid JSON`},
		{text: `{"sku":"A","name":"a","price":1}`, want: `line 1, column "price": is not a known field (did you mean price_minor?)`},
	} {
		tc.options.Currency = "USD"
		if got := read(t, strings.NewReader(tc.text), tc.options); !strings.Contains(got, tc.want) {
			t.Errorf("%.60q gives\n%.300s\nwant %s", tc.text, got, tc.want)
		}
	}
}

func TestPricesAreExactOrRefused(t *testing.T) {
	for row, want := range map[string]string{
		"19.99;USD": "|1999 ", "19,9;EUR": "|1990 ", ".5;USD": "|50 ", "0.500;USD": "|50 ", "19.9900;USD": "|1999 ", "１９．９９;USD": "|1999 ",
		"1 234,50;EUR": "|123450 ", "1'234.50;CHF": "|123450 ", "1,23,456.70;INR": "|12345670 ", "1.234.567;JPY": "|1234567 ", "$5;USD": "|500 ",
		"1500;JPY": "|1500 ", "1500;IDR": "|150000 ", "0,125;KWD": "|125 ", "1234.567;IQD": "|1234567 ", "90071992547409.91;USD": "|9007199254740991 ",
		"1.234;KWD": "thousands or decimals", "1.000;USD": "thousands or decimals", "1,000;JPY": "thousands or decimals",
		"0.125;USD": "never rounded", "19.5;JPY": "never rounded", "19.990000000000002;USD": "never rounded",
		"-1;USD": "negative", "(1.00);USD": "negative", "€5;USD": "does not stand for its currency", "5k;USD": "does not stand for its currency",
		"9.9E-01;USD": "may have rounded", "1;ＥＵＲ": "|100 EUR", "1e3;USD": "must be a price", "free;USD": "must be a price", "1.2.3;USD": "must be a number", "12 34;USD": "must be a number", ".;USD": "must be a number",
		"90071992547409.92;USD": "must be between", "99999999999999999999;USD": "out of range", "1;": "set the import's currency", "1;DOLLAR": "ISO 4217",
	} {
		if got := read(t, strings.NewReader("sku;name;price;currency\nA;a;"+row), catalogfile.Options{}); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", row, got, want)
		}
	}
	if got := read(t, strings.NewReader("sku,name,price,currency\nA,a,1.234,KWD"), catalogfile.Options{}); !strings.Contains(got, "|1234 ") {
		t.Errorf("dinars in a file with commas give %s", got)
	}
}

func TestShopsExports(t *testing.T) {
	for name, tc := range map[string]struct{ unused, want []string }{
		"shopify": {[]string{"Vendor"}, []string{
			`00417|Oak tray|"<p>Oiled, and 40 cm long.</p>"|Kitchen|3450 GBP|6|true|[https://img.example/tray.jpg https://img.example/tray-side.jpg]|{}`,
			`apron-small-sea-green|Linen apron - Small / Sea Green|"With a pocket."|Textiles|2800 GBP|3|true|[https://img.example/apron.jpg]|{"Size":"Small","Colour":"Sea Green"}`,
			`candle|Beeswax candle|""|Home|950 GBP|0|false|[]|{}`,
			`APR-L|Linen apron - Large / Rust|"With a pocket."|Textiles|3000 GBP|0|true|[https://img.example/apron-rust.jpg https://img.example/apron.jpg]|{"Size":"Large","Colour":"Rust"}`,
			`skipped line 7, column "Variant Price": is empty, so the row is no product`,
		}},
		"woocommerce": {nil, []string{
			`woo-12|Throw - Grey|"Woven wool.\nWash cold."|Home > Beds, sofas|8000 GBP|4|true|[https://img.example/a.jpg https://img.example/b.jpg]|{"Colour":"Grey"}`,
			`skipped line 3, column "Regular price": is empty, so the row is no product`,
			`THROW-OC|Throw - Ochre|"Woven wool.\nWash cold."|Home > Beds, sofas|7000 GBP|20|true|[https://img.example/ochre.jpg]|{"Colour":"Ochre"}|was 8550`,
			`note: Stock is the 20 that all variations of "THROW" share. Here each has that many of its own, so divide them up`,
			`0099|Brass hook|"Holds a coat."|Hall|600 GBP|12|false|[]|{}`,
			`skipped line 6, column "SKU": is empty, and there is no ID to make one from`,
		}},
	} {
		text, err := os.ReadFile("testdata/" + name + ".csv")
		if err != nil {
			t.Fatal(err)
		}
		pounds := catalogfile.Options{Currency: "GBP"}
		if got := read(t, strings.NewReader(string(text)), pounds); got != strings.Join(tc.want, "\n") {
			t.Errorf("%s gives\n%s", name, got)
		}
		if got := read(t, strings.NewReader(string(text)), catalogfile.Options{}); !strings.Contains(got, "set currency") {
			t.Errorf("%s with no currency gives\n%s", name, got)
		}
		file, err := catalogfile.Open(strings.NewReader(string(text)), pounds)
		if err != nil || file.Format != name || !slices.Equal(file.Unused, tc.unused) || file.Close() != nil {
			t.Errorf("%s opens as %+v, %v", name, file, err)
		}
	}
}

func TestAShopsExportThatWentThroughASpreadsheet(t *testing.T) {
	const header, want = "ID,Type,Parent,SKU,Name,Published,Stock,Regular price\n", `woo-12|Throw|""||100 GBP|0|false|[]|{}`
	for _, stock := range []string{"-2", "'-2", "-2.0", "−2", "2-", "(2)"} {
		text := header + "11.0,variable,,,Throw,-1.0,,\n12.0,variation,id:11,,,1.0," + stock + ",1"
		if got := read(t, strings.NewReader(text), catalogfile.Options{Currency: "GBP"}); !strings.HasSuffix(got, want) {
			t.Errorf("with the stock %s it gives %s", stock, got)
		}
	}
	for published, active := range map[string]string{"'-1": "false", "−1": "false", "(1)": "false", "1-": "false", "０": "false", "1": "true", "": "true"} {
		wantRead(t, header+"1,simple,,A,a,"+published+",1,1", nil, "|1|"+active+"|")
	}
}

// endless repeats a byte, and counts how often.
type endless struct {
	b    byte
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.b
	}
	e.read += len(p)
	return len(p), nil
}

func TestAnEndlessFileIsRefusedEarly(t *testing.T) {
	line := &endless{b: 'x'}
	if got := read(t, line, catalogfile.Options{}); !strings.Contains(got, "limit of 2 MiB") || line.read > 3<<20 {
		t.Errorf("after %d bytes of one line: %s", line.read, got)
	}
	if _, err := catalogfile.Open(&endless{b: '\n'}, catalogfile.Options{}); !errors.Is(err, catalogfile.ErrTooLarge) {
		t.Errorf("endless lines give %v", err)
	}
}
