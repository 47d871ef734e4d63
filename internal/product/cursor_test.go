package product

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

var sorts = []string{"id", "-id", "name", "-name", "price", "-price", "updated_at", "-updated_at"}

// A client can send any cursor. One that is accepted holds only what Postgres can take, and belongs to one sort.
func FuzzMadeUpCursor(f *testing.F) {
	for _, content := range []string{
		`{"s":"id","i":7}`, `{"s":"-name","i":7,"n":"Tô"}`, `{"s":"price","i":-1,"p":9223372036854775807}`,
		`{"s":"updated_at","i":1,"u":"0000-01-01T00:00:00+23:59"}`, `{"s":"name","n":"\u0000"}`, `{"s":"name","n":"\ud800"}`,
		"{\"s\":\"name\",\"n\":\"\xff\"}", `{"s":"id","s":"name"}`, `{"s":"id","i":1e99}`, `{"s":"id","x":1}`, `null`, `{}`, `[`,
	} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, text := range []string{content, base64.RawURLEncoding.EncodeToString([]byte(content))} {
			accepted := 0
			for _, sort := range sorts {
				o, _ := ParseOrder(sort)
				switch c, err := o.ParseCursor(text); {
				case err != nil && (len(err.Error()) > 500 || !utf8.ValidString(err.Error())):
					t.Errorf("%q is refused with %q", text, err)
				case err != nil, text == "":
				case c == nil || !utf8.ValidString(c.Name) || strings.ContainsRune(c.Name, 0):
					t.Errorf("%q is accepted as %+v", text, c)
				default:
					accepted++
				}
			}
			if accepted > 1 {
				t.Errorf("%q is accepted for %d sorts", text, accepted)
			}
		}
	})
}

// The cursor of any product that Postgres can hold is safe in a URL, and comes back as that product's place.
func FuzzCursorOfAProduct(f *testing.F) {
	f.Add(int64(1), "Cup", int64(0), int64(0))
	f.Add(int64(MaxInteger), strings.Repeat("é", 300), int64(MaxInteger), int64(-1))
	f.Add(int64(7), "\"\\<\u2028\ufffd 100%s", int64(5), int64(1_700_000_000_123_456))
	first, last := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, id int64, name string, price, micros int64) {
		name = strings.ReplaceAll(strings.ToValidUTF8(name, "?"), "\x00", "")
		updated := time.UnixMicro(min(max(micros, first.UnixMicro()), last.UnixMicro())).UTC()
		p := Product{ID: id, Fields: Fields{Name: name, PriceMinor: price}, UpdatedAt: updated}
		for _, sort := range sorts {
			o, _ := ParseOrder(sort)
			text, err := o.CursorAt(p)
			if err != nil || strings.ContainsAny(text, "+/=&%\"\\") {
				t.Fatalf("by %s the cursor is %q, %v", sort, text, err)
			}
			c, err := o.ParseCursor(text)
			if err != nil {
				t.Fatalf("by %s the cursor %s", sort, err)
			}
			runes := []rune(name)
			kept := map[string]bool{
				ByID: true, ByName: c.Name == string(runes[:min(len(runes), sortedName)]), ByPrice: c.Price == price, ByUpdatedAt: c.UpdatedAt.Equal(updated),
			}
			if c.ID != id || !kept[o.Field] {
				t.Errorf("by %s, %+v came back as %+v", sort, p, c)
			}
		}
	})
}
