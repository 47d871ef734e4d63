package httpapi

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/shelflife/internal/product"
)

func etag(version int64) string {
	var buf [22]byte
	return string(append(strconv.AppendInt(append(buf[:0], '"'), version, 10), '"'))
}

// skuETag names the product too: a SKU can pass to another product that is at the same version.
func skuETag(id, version int64) string {
	var buf [42]byte
	tag := append(strconv.AppendInt(append(buf[:0], '"'), version, 10), '-')
	return string(append(strconv.AppendInt(tag, id, 10), '"'))
}

// etagFor is the tag of a product under the path of r.
func etagFor(r *http.Request, id, version int64) string {
	if strings.Contains(r.Pattern, "{sku}") {
		return skuETag(id, version)
	}
	return etag(version)
}

// listed reports whether a header's tags have * or one of ours, also one whose quotes the shell has eaten.
func listed(tags []string, weakToo bool, ours ...string) bool {
	return slices.ContainsFunc(tags, func(tag string) bool {
		opaque, weak := strings.CutPrefix(tag, "W/")
		return tag == "*" || (weakToo || !weak) && slices.Contains(ours, `"`+strings.Trim(opaque, `"`)+`"`)
	})
}

func notModified(r *http.Request, tag string) bool {
	return listed(elements(r.Header["If-None-Match"]), true, tag)
}

// precondition is what If-Match and If-None-Match ask of the product that a request writes (RFC 9110, 13.1).
func precondition(r *http.Request) product.Precondition {
	lines, mustMatch := r.Header["If-Match"]
	oneOf, noneOf := elements(lines), elements(r.Header["If-None-Match"])
	if !mustMatch && noneOf == nil {
		return nil
	}
	return func(id, version int64) string {
		exists, ours := version != 0, []string{etag(version), skuETag(id, version)}
		switch {
		case mustMatch && exists && !listed(oneOf, false, ours...) && slices.ContainsFunc(oneOf, isWeak):
			return "a weak tag (W/) never satisfies If-Match; the strong tag is now " + etag(version)
		case mustMatch && (!exists || !listed(oneOf, false, ours...)):
			return product.Unexpected(id, version)
		case exists && listed(noneOf, true, ours...):
			return fmt.Sprintf("product %d exists at version %d, which If-None-Match rules out", id, version)
		default:
			return ""
		}
	}
}

func isWeak(tag string) bool { return strings.HasPrefix(tag, "W/") }
