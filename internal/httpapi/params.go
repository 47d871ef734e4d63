package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"example.com/shelflife/internal/product"
)

// maxBatch is the most ids that one request may ask for.
const maxBatch = 100

const parameter = "query parameter"

func pathID(r *http.Request) (int64, error) {
	text := chi.URLParam(r, "id")
	id, ok := parseID(text)
	if !ok {
		var faults product.FieldErrors
		faults.Add("id", fmt.Sprintf("must be a product's number, not %.40q; to find a SKU, use /products/by-sku/{sku} or /products?sku=", text))
		return 0, faults.Err(product.Malformed)
	}
	return id, nil
}

// routeEscaped has the router split the path before it is decoded, so that a segment may
// hold a slash. It also allows a slash at the end.
func routeEscaped(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.RawPath // EscapedPath disregards one that has a character unescaped, as curl sends them.
		if path == "" {
			path = r.URL.EscapedPath()
		}
		chi.RouteContext(r.Context()).RoutePath = cmp.Or(strings.TrimSuffix(path, "/"), "/")
		next.ServeHTTP(w, r)
	})
}

func pathText(r *http.Request, name string) string {
	text, _ := url.PathUnescape(chi.URLParam(r, name)) // net/http has refused a broken escape.
	return text
}

func parseID(text string) (int64, bool) {
	id, err := strconv.ParseUint(text, 10, 63)
	return int64(id), err == nil // 63 bits fit.
}

// eachParameter calls visit with each parameter that can be read, and records the others.
// URL.Query would drop those without a word.
func eachParameter(rawQuery string, faults *product.FieldErrors, visit func(name, value string), repeatable ...string) {
	seen := map[string]bool{}
	for pair := range strings.SplitSeq(rawQuery, "&") {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		switch {
		case pair == "":
		case nameErr != nil || valueErr != nil:
			faults.Add(rawName, "has a % that starts no escape; write a plain % as %25")
		case strings.Contains(pair, ";"):
			faults.Add(name, "has a semicolon; separate parameters with &, and write a plain ; as %3B")
		case seen[name] && !slices.Contains(repeatable, name):
			faults.Add(name, "is given more than once")
		default:
			seen[name] = true
			visit(name, value)
		}
	}
}

func noParameters(r *http.Request) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	var faults product.FieldErrors
	eachParameter(r.URL.RawQuery, &faults, func(name, _ string) { faults.Unknown(name, parameter) })
	return faults.Err(product.Malformed)
}

// parseListing reads the parameters of GET /products, which are either a query or ids.
func parseListing(rawQuery string) (q product.Query, ids []int64, err error) {
	var faults product.FieldErrors
	var names []string
	eachParameter(rawQuery, &faults, func(name, value string) {
		names = append(names, name)
		switch name {
		case "ids":
			ids = parseIDs(value, &faults)
		case "sku":
			q.SKU = &value
		case "category":
			q.Category = &value
		case "active":
			q.Active = new(parseFlag(name, value, &faults))
		case "in_stock":
			q.InStock = new(parseFlag(name, value, &faults))
		case "min_price":
			q.MinPrice = parseInteger(name, value, product.MinorUnits, &faults)
		case "max_price":
			q.MaxPrice = parseInteger(name, value, product.MinorUnits, &faults)
		case "limit":
			q.Limit = parseInteger(name, value, "a whole number", &faults)
		case "q":
			q.Search = value
		case "sort":
			q.Sort = value
		case "cursor":
			q.Cursor = value
		default:
			faults.Unknown(name, parameter,
				"ids", "sku", "category", "active", "in_stock", "min_price", "max_price", "q", "sort", "limit", "cursor")
		}
	})
	for _, fault := range q.Faults() {
		faults.Add(fault.Field, fault.Message)
	}
	if slices.Contains(names, "ids") {
		for _, name := range names {
			if name != "ids" {
				faults.Add(name, "cannot be combined with ids")
			}
		}
	}
	return q, ids, faults.Err(product.Malformed)
}

func parseFlag(name, value string, faults *product.FieldErrors) bool {
	on, err := strconv.ParseBool(value)
	if err != nil {
		faults.Add(name, fmt.Sprintf("must be true or false, not %.40q", value))
	}
	return on
}

func parseInteger(name, value, want string, faults *product.FieldErrors) *int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil {
		faults.Add(name, fmt.Sprintf("must be %s, not %.40q", want, value))
		return nil
	}
	return &n
}

// parseIDs keeps each id once, at its first place. It allows the comma that a shell loop leaves at the end.
func parseIDs(list string, faults *product.FieldErrors) []int64 {
	var ids []int64
	for text := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		id, ok := parseID(strings.TrimSpace(text))
		switch {
		case !ok:
			faults.Add("ids", fmt.Sprintf("must be product numbers with commas between them; %.40q is not one", text))
			return nil
		case slices.Contains(ids, id):
		case len(ids) == maxBatch:
			faults.Add("ids", fmt.Sprintf("has more than the limit of %d", maxBatch))
			return nil
		default:
			ids = append(ids, id)
		}
	}
	return ids
}
