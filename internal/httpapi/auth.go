package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// authorize decides whether a request may write.
func (s *server) authorize(w http.ResponseWriter, r *http.Request) error {
	if s.Token == "" {
		return refuseOtherOrigins(r)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "a write needs the header Authorization: Bearer <API_TOKEN>")
	}
	// Comparing digests hides the token's length as well.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.Token))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		return refuse(http.StatusUnauthorized, "the bearer token is not this server's API_TOKEN")
	}
	return nil
}

// refuseOtherOrigins keeps the pages that a developer visits from writing to an open local server.
func refuseOtherOrigins(r *http.Request) error {
	// A page that points its own name at 127.0.0.1 (DNS rebinding) is of the same origin as far
	// as the browser knows. Its Host gives it away. Browsers send Origin with every write.
	rebound := r.Header.Get("Origin") != "" && !isLoopback(r.Host)
	if rebound || new(http.CrossOriginProtection).Check(r) != nil {
		return refuse(http.StatusForbidden, "without an API_TOKEN, cross-origin writes from a browser are refused")
	}
	return nil
}

func isLoopback(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	addr, _ := netip.ParseAddr(name)
	return addr.IsLoopback() || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
