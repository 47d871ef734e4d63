package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A digest stands for a token. Comparing digests hides the token's length as well.
type digest = [sha256.Size]byte

func digestsOf(first string, more []string) (digests []digest) {
	for _, token := range append([]string{first}, more...) {
		if token != "" {
			digests = append(digests, sha256.Sum256([]byte(token)))
		}
	}
	return digests
}

// authorize decides whether a request may write.
func (s *server) authorize(w http.ResponseWriter, r *http.Request) error {
	if s.tokens == nil {
		return refuseOtherOrigins(w, r)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "a write needs the header Authorization: Bearer <API_TOKEN>")
	}
	got := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if !slices.ContainsFunc(s.tokens, func(want digest) bool { return subtle.ConstantTimeCompare(got[:], want[:]) == 1 }) {
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		return refuse(http.StatusUnauthorized, "the bearer token is not this server's API_TOKEN, nor one of its API_TOKENS")
	}
	return nil
}

// refuseOtherOrigins keeps the pages that a developer visits from writing to an open local server.
func refuseOtherOrigins(w http.ResponseWriter, r *http.Request) error {
	if originIsListed(w, r) {
		return nil
	}
	// A page that points its own name at 127.0.0.1 (DNS rebinding) is of the same origin as far
	// as the browser knows. Its Host gives it away. Browsers send Origin with every write.
	rebound := r.Header.Get("Origin") != "" && !isLoopback(r.Host)
	if rebound || new(http.CrossOriginProtection).Check(r) != nil {
		return refuse(http.StatusForbidden, "without an API_TOKEN, cross-origin writes from a browser are refused, unless CORS_ORIGINS names the origin")
	}
	return nil
}

func isLoopback(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	addr, _ := netip.ParseAddr(name)
	return addr.IsLoopback() || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
