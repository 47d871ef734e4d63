package torture

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/testkit/rig"
)

// cup is the product with this id, whose price is 100 less the id.
func cup(id int) string {
	return fmt.Sprintf(`{"id": %d, "version": 2, "price_minor": %d, "name": %q, "sku": "C%[1]d", "category": "cups", "active": true}`,
		id, 100-id, nameAt(int64(100-id)))
}

func pageOf(cursor string, items ...string) string {
	return fmt.Sprintf(`{"items": [%s], "next_cursor": %s}`, strings.Join(items, ","), cursor)
}

func (r reader) shown(q question, status int, text string) []history.Op {
	got := rig.Response{Status: status, Header: http.Header{"Etag": {`"2"`}}, Body: text}
	return r.parse(got).shows(nil, history.Op{Kind: q.kind}, q, []string{"cups", "pots"})
}

var cupsByPrice = question{kind: history.Page, filter: history.Filter{Category: "cups", ByPrice: true}}

func TestFlawedAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		asked         question
		sound, flawed string
	}{
		"another product":        {byID(7), cup(7), cup(8)},
		"no JSON":                {byID(7), cup(7), cup(7)[:20]},
		"another ETag":           {byID(7), cup(7), strings.Replace(cup(7), `"version": 2`, `"version": 3`, 1)},
		"a mix of two writes":    {byID(7), cup(7), strings.Replace(cup(7), "93", "92", 1)},
		"a batch with too few":   {batchOf([]int64{8, 7}), `{"items": [` + cup(8) + `], "missing": [7]}`, pageOf("null", cup(8))},
		"another SKU":            {bySKU("C7"), cup(7), cup(8)},
		"a page out of order":    {cupsByPrice, pageOf("null", cup(8), cup(7)), pageOf("null", cup(7), cup(8))},
		"a product twice":        {cupsByPrice, pageOf("null", cup(7)), pageOf("null", cup(7), cup(7))},
		"a product that moved":   {cupsByPrice, pageOf("null", cup(7)), pageOf("null", strings.Replace(cup(7), "cups", "pots", 1))},
		"one that is not active": {cupsByPrice, pageOf("null", cup(7)), pageOf("null", strings.Replace(cup(7), "true", "false", 1))},
	} {
		if op := newReader().shown(test.asked, http.StatusOK, test.sound)[0]; op.Flaw != "" {
			t.Errorf("%s: the sound answer has the flaw %s", name, op.Flaw)
		}
		if op := newReader().shown(test.asked, http.StatusOK, test.flawed)[0]; op.Flaw == "" {
			t.Errorf("%s: no flaw in %+v", name, op)
		}
	}
}

func TestAnETagStandsForOneBody(t *testing.T) {
	r := newReader()
	for i, text := range []string{pageOf("null", cup(7)), pageOf("null", cup(7)), pageOf("null", cup(8))} {
		if flawed := r.shown(cupsByPrice, http.StatusOK, text)[0].Flaw != ""; flawed != (i == 2) {
			t.Errorf("answer %d is flawed: %t", i, flawed)
		}
	}
}

func TestWhatAnAnswerSaysOfAllProducts(t *testing.T) {
	for name, test := range map[string]struct {
		ops  []history.Op
		want history.View
	}{
		"a first page": {
			newReader().shown(cupsByPrice, http.StatusOK, pageOf(`"x"`, cup(8), cup(7))),
			history.View{Filter: history.Filter{Category: "cups", ByPrice: true, Through: 93}, Size: 2, Shown: []int64{8, 7}},
		},
		"the last page": {
			newReader().shown(cupsByPrice, http.StatusOK, pageOf("null", cup(7))),
			history.View{Filter: cupsByPrice.filter, Size: 1, Shown: []int64{7}},
		},
		"an unknown SKU": {
			newReader().shown(bySKU("C7"), http.StatusNotFound, ""),
			history.View{Filter: history.Filter{SKU: "C7"}, Shown: []int64{}},
		},
		"a category that the menu lacks": {
			newReader().shown(counts, http.StatusOK, `{"items": [{"name": "cups", "products": 3}]}`),
			history.View{Filter: history.Filter{Category: "pots"}},
		},
	} {
		if got := test.ops[len(test.ops)-1].View; !reflect.DeepEqual(got, &test.want) {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}
