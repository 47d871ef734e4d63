package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/cors"
)

// ParseOrigin returns an origin as browsers send it. It also takes *, and a host that starts with "*.".
func ParseOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host || strings.Contains(strings.TrimPrefix(u.Host, "*."), "*") {
		return "", fmt.Errorf("%q is no origin: write a scheme and a host in ASCII, with no path, as in https://shop.example or https://*.shop.example", text)
	}
	if u.Scheme == "https" && u.Port() == "443" || u.Scheme == "http" && u.Port() == "80" {
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	return u.String(), nil
}

func allowOrigins(origins []string) func(http.Handler) http.Handler {
	return cors.Handler(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{"ETag", "Cache-Status", "Server-Timing", "Location",
			"Retry-After", "Idempotent-Replayed", "Content-Disposition", requestIDHeader},
		MaxAge: 7200, // seconds, and the most that Chrome takes
	})
}

// originIsListed reports whether allowOrigins has let the request in by its name, and not by *.
func originIsListed(w http.ResponseWriter, r *http.Request) bool {
	allowed := w.Header().Get("Access-Control-Allow-Origin")
	return allowed != "" && allowed != "*" && allowed == r.Header.Get("Origin")
}
