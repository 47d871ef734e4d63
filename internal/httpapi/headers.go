package httpapi

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/shelflife"
)

// cacheStatus is the Cache-Status (RFC 9211) of a read.
func cacheStatus[V any](result shelflife.Item[V]) string {
	if result.Unverified {
		result.Source = "unverified"
	}
	switch {
	case result.Tier != shelflife.Near && result.Tier != shelflife.Redis:
	case result.Unverified:
		return "shelflife; hit; detail=unverified"
	case result.Tier == shelflife.Near:
		return "shelflife; hit; detail=near"
	default:
		return "shelflife; hit; detail=redis"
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

// staleIfError returns for how long into an outage the request accepts an unverified answer (RFC 5861).
func staleIfError(r *http.Request, byDefault time.Duration) time.Duration {
	for _, directive := range elements(r.Header["Cache-Control"]) {
		name, text, limited := strings.Cut(directive, "=")
		if !strings.EqualFold(strings.TrimSpace(name), "stale-if-error") {
			continue
		}
		// A number that is too large gives the largest, and any other text gives 0.
		seconds, _ := strconv.ParseUint(strings.Trim(text, `" `), 10, 31)
		if !limited {
			seconds = math.MaxInt32
		}
		return time.Duration(seconds) * time.Second
	}
	return byDefault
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
