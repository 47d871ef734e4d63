package blackbox_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

func (d *deployment) ordinaryInput(t *testing.T) {
	utf16 := func(s string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		stacktest.OK(t, err)
		return encoded
	}
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	for name, tc := range map[string]struct {
		path, contentType string
		respell           func(string) string
	}{
		"no content type": {},
		"curl -d":         {contentType: "application/x-www-form-urlencoded"},
		"charset":         {contentType: "application/json; charset=utf-8"},
		"trailing slash":  {path: "/"},
		"byte order mark": {respell: func(s string) string { return "\uFEFF" + s }},
		"UTF-16":          {respell: utf16},
		"CRLF":            {respell: replace(",", ",\r\n  ", "}", "\r\n}\r\n")},
		"small currency":  {respell: replace(`"USD"`, `"usd"`)},
		"spaces":          {respell: replace(`"T-`, `"  T-`, `","attr`, `\t","attr`, `"Mug"`, "\"\u00a0Mug \\r\\n\"")},
	} {
		t.Run(name, func(t *testing.T) {
			sku := unique()
			sent := body(sku, `"attributes":{"a":1,"b":[2,3]}`)
			if tc.respell != nil {
				sent = tc.respell(sent)
			}
			var headers []string
			if tc.contentType != "" {
				headers = append(headers, "Content-Type: "+tc.contentType)
			}
			created := d.a.Do(t, "POST", "/products"+tc.path, sent, headers...).
				Want(201, `"sku":"`+sku+`","name":"Mug",`, `"currency":"USD"`, `"attributes":{"a":1,"b":[2,3]}`)
			d.b.Get(t, created.Header.Get("Location")+tc.path).Want(200, created.Body)
		})
	}
	for _, code := range []string{"JPY", "KWD", "VES", "ZWG"} {
		d.post(t, strings.Replace(body(unique()), `"USD"`, `"`+code+`"`, 1)).Want(201)
	}
}

func (d *deployment) asSent(t *testing.T) {
	members := []string{
		`"description":"<p>Salt & pepper</p>\n'; DROP TABLE products; -- \\u0000 🧂"`,
		`"stock":9007199254740991`,
		`"images":["https://img.example/a.png?w=1&h=2","{\"b\",NULL}"]`,
		`"attributes":{"z":123456789012345678901234567890,"id":9007199254740993,"n":[1.0,1e2,-0,0.10],"<":"&","":null}`,
	}
	p := d.create(t, members...)
	for _, path := range []string{p.path(), p.path(), fmt.Sprint("/products?ids=", p.ID), "/products?sku=" + p.SKU} {
		d.b.Get(t, path).Want(200, members...)
	}
}

func nested(depth int) string {
	return `"attributes":` + strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

// The limits are the ones that the specification states, and count characters, not bytes.
func (d *deployment) largestProduct(t *testing.T) {
	fields := d.a.Spec.Components.Schemas["ProductInput"].Value.Properties
	text := func(length uint64) string {
		runes := make([]rune, length)
		for i := range runes {
			runes[i] = 0x20000 + rune(i*i%40009) // four bytes each, and hard to compress
		}
		return string(runes)
	}
	largest := func(over string) string {
		one := func(field string, limit uint64) uint64 {
			if field == over {
				limit++
			}
			return limit
		}
		full := func(field string) string { return text(one(field, *fields[field].Value.MaxLength)) }
		sku, images := unique(), fields["images"].Value
		// All the images together may have 204,800 characters, and the first is as long as one may be.
		longest, count := *images.Items.Value.MaxLength, one("images", *images.MaxItems)
		each := (204_800 - longest) / *images.MaxItems
		rest := slices.Repeat([]string{text(each)}, int(count-2))
		rest = append(rest, text(one("all images", 204_800-longest-each*(count-2))))
		if over == "images/0" {
			longest++
			rest = rest[1:]
		}
		return fmt.Sprintf(`{"sku":"%s","name":"%s","description":"%s","category":"%s","price_minor":%d,"currency":"CNY",`+
			`"images":["%s","%s"],"attributes":{"a":"%s"}}`,
			sku+string([]rune(full("sku"))[len(sku):]), full("name"), full("description"), full("category"), one("price_minor", 1<<53-1),
			text(longest), strings.Join(rest, `","`), text(one("attributes", 65536-8)))
	}

	created := d.post(t, largest("")).Want(201)
	path := created.Header.Get("Location")
	d.b.Do(t, "PUT", path, d.b.Get(t, path).Want(200, created.Body).Body).Want(200)
	d.a.Do(t, "DELETE", path, "").Want(204)
	for _, field := range []string{"sku", "name", "description", "category", "price_minor", "images", "images/0", "attributes"} {
		d.post(t, largest(field)).Want(422, `"errors":[{"field":"`+field+`"`)
	}
	d.post(t, largest("all images")).Want(422, "204801 characters in all")
	d.create(t, nested(32))
}

func (d *deployment) badBodies(t *testing.T) {
	sku := unique()
	good := body(sku)
	with := func(member string) string { return body(sku, member) }
	priced := func(price string) string { return strings.Replace(good, ":100,", ":"+price+",", 1) }
	for name, tc := range map[string]struct {
		body   string
		status int
		says   string
	}{
		"empty":              {"", 400, "empty"},
		"cut short":          {good[:len(good)-1], 400, "ends too early"},
		"a form":             {"sku=" + sku + "&name=Mug", 400, "not valid JSON"},
		"quotes eaten":       {"{sku:" + sku + "}", 400, "line 1, column 2"},
		"trailing comma":     {"{\n\"sku\":\"A\",\n}", 400, "line 2"},
		"an array":           {"[" + good + "]", 400, "one JSON object"},
		"null":               {"null", 400, "one JSON object"},
		"trailing junk":      {good + "x", 400, "trailing text"},
		"two objects":        {good + "\n" + good, 400, "line 2, column 1"},
		"duplicate key":      {with(`"name":"Cup"`), 400, "name is a duplicate key"},
		"duplicate in depth": {with(`"attributes":{"a":{"b":1,"b":2}}`), 400, "attributes/a/b is a duplicate key"},
		"invalid UTF-8":      {with("\"description\":\"caf\xe9\""), 400, "description is not valid JSON: invalid UTF-8"},
		"the same after BOM": {"\uFEFF" + with("\"description\":\"caf\xe9\""), 400, "invalid UTF-8"},
		"half a surrogate":   {with(`"description":"\ud83d and"`), 400, "surrogate"},
		"NUL":                {with(`"description":"a\u0000"`), 400, "description must not contain the NUL"},
		"NUL in a key":       {with(`"attributes":{"\u0000":1}`), 400, "NUL"},
		"too deep":           {with(nested(33)), 400, "attributes is nested deeper than the limit of 32"},
		"far too deep":       {strings.Repeat("[", 1<<20), 400, "nested deeper"},
		"unknown field":      {with(`"colour":"red"`), 422, "colour is not a known field"},
		"wrong case":         {with(`"Stock":1`), 422, "did you mean stock?"},
		"price":              {with(`"price":19.99`), 422, "did you mean price_minor?"},
		"decimal price":      {priced("19.99"), 422, "19.99 USD is 1999"},
		"round decimal":      {priced("20.00"), 422, "minor units"},
		"quoted price":       {priced(`"1999"`), 422, "not the string"},
		"null price":         {priced("null"), 422, "not null"},
		"negative price":     {priced("-1"), 422, "price_minor must be between 0 and"},
		"huge price":         {priced("99999999999999999999"), 422, "price_minor is out of range"},
		"null stock":         {with(`"stock":null`), 422, "stock must be a whole number, not null"},
		"null image":         {with(`"images":[null]`), 422, "images/0"},
		"null attributes":    {with(`"attributes":null`), 422, "attributes must be an object"},
		"list of attributes": {with(`"attributes":[]`), 422, "attributes must be an object"},
		"SKU of two lines":   {body("A\nB"), 422, "sku must not contain line breaks"},
	} {
		t.Run(name, func(t *testing.T) { d.post(t, tc.body).Want(tc.status, tc.says) })
	}

	d.post(t, good, "Content-Encoding: gzip").Want(415, "gzip")
	huge := good + strings.Repeat(" ", 2<<20)
	d.post(t, huge, "Expect: 100-continue").Want(413, "2 MiB")
	unsized := io.MultiReader(strings.NewReader(huge))
	d.a.Send(t.Context(), t, "POST", "/products", unsized).Want(413, "2 MiB")

	d.a.Get(t, "/products?sku="+sku).Want(200, `"items":[]`)
}

func (d *deployment) allFieldErrors(t *testing.T) {
	type problem struct {
		Errors []struct {
			Field string `json:"field"`
		} `json:"errors"`
	}
	check := func(r apitest.Response, want string) {
		t.Helper()
		var fields []string
		for _, fault := range apitest.Decode[problem](r).Errors {
			fields = append(fields, fault.Field)
		}
		if slices.Sort(fields); strings.Join(fields, " ") != want {
			t.Errorf("got errors for %v, want %s", fields, want)
		}
	}
	check(d.post(t, `{"name":" ","price_minor":1.5,"currency":"ABC","stock":-1,"active":"yes","x":1}`).Want(422),
		"active currency name price_minor sku stock x")
	check(d.a.Get(t, "/products?limit=0&sort=colour&active=maybe&page=2&q=100%").Want(400), "active limit page q sort")
}

func (d *deployment) badParameters(t *testing.T) {
	for query, says := range map[string]string{
		"?colour=red":                     "colour is not a known query parameter",
		"?Limit=5":                        "did you mean limit?",
		"?q=100%":                         "%25",
		"?q=a;b":                          "%3B",
		"?q=%00":                          "q must not contain the NUL",
		"?q=%ff":                          "q is not valid UTF-8",
		"?%ff=1":                          "not a known",
		"?sku=%00":                        "sku",
		"?category=%ff":                   "category",
		"?q=a&q=b":                        "q is given more than once",
		"?limit=101":                      "limit must be between 1 and 100",
		"?limit=":                         "limit must be a whole number",
		"?min_price=9.99":                 "minor units",
		"?min_price=2&max_price=1":        "min_price is above max_price",
		"?sort=id%3Bdrop":                 "sort must be",
		"?cursor=abc":                     "cursor is not",
		"?cursor=bnVsbA":                  "cursor is not", // null
		"?ids=":                           "ids must be",
		"?ids=1,x":                        "ids must be",
		"?ids=1&limit=1":                  "limit cannot be combined with ids",
		"/1?fields=name":                  "fields is not a known query parameter",
		"/MUG-01":                         "/products?sku=",
		"/-1":                             "id must be",
		"/99999999999999999999":           "id must be",
		"?q=" + strings.Repeat("x", 1001): "limit is 1000",
	} {
		d.a.Get(t, "/products"+query).Want(400, says)
	}
	p := d.create(t)
	d.a.Do(t, "DELETE", p.path()+"?dry_run=true", "").Want(400, "dry_run")
	d.a.Get(t, p.path()).Want(200)
}
