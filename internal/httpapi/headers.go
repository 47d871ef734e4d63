package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
)

// cacheStatus is the Cache-Status (RFC 9211) of a read.
func cacheStatus[V any](result shelflife.Item[V]) string {
	switch result.Tier {
	case shelflife.Near:
		return "shelflife; hit; detail=near"
	case shelflife.Redis:
		return "shelflife; hit; detail=redis"
	case shelflife.Miss, shelflife.Bypass:
	}
	status := "shelflife; fwd=" + string(result.Tier)
	if result.Stored {
		status += "; stored"
	}
	if result.Collapsed {
		status += "; collapsed"
	}
	if result.Source != "" {
		status += "; detail=" + result.Source
	}
	return status
}

// acceptsStale reports whether the client prefers an unverified answer to err.
func acceptsStale(r *http.Request, err error) bool {
	if err == nil || product.CodeOf(err) != product.Unavailable {
		return false
	}
	return slices.ContainsFunc(elements(r.Header["Cache-Control"]), func(directive string) bool {
		name, seconds, _ := strings.Cut(directive, "=")
		return strings.EqualFold(name, "stale-if-error") && seconds != "0"
	})
}

// idempotencyKey takes the key with or without the quotes of a structured field.
func idempotencyKey(r *http.Request) (string, error) {
	keys := r.Header["Idempotency-Key"]
	if keys == nil {
		return "", nil
	}
	key := strings.Trim(keys[0], `"`)
	if len(keys) > 1 || key == "" {
		return "", refuse(http.StatusBadRequest, "Idempotency-Key must be given once, and not be empty")
	}
	return key, nil
}

// elements splits the lines of a header that is a list.
func elements(lines []string) []string {
	var all []string
	for _, line := range lines {
		for element := range strings.SplitSeq(line, ",") {
			all = append(all, strings.TrimSpace(element))
		}
	}
	return all
}
