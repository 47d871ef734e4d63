package httpapi_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
)

func TestLongNamesAreImportedInShorterTransactions(t *testing.T) {
	w, c := shop(t)
	c.Do(t, "POST", importPath, strings.ReplaceAll(mugs(1, 60, "1"), "mug", strings.Repeat("n", 1000))).Want(200, counts(60, 0, 0, 0))
	if n := testkit.Query[int](w, `SELECT count(DISTINCT xmin::text) FROM products`); n != 2 {
		t.Errorf("they took %d transactions", n)
	}
}
