// The contract itself is tested in test/blackbox. These tests need a server of their own kind.
package httpapi_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func mug(sku string) string {
	return `{"sku":"` + sku + `","name":"Mug","price_minor":100,"currency":"USD"}`
}

func TestWithoutATokenOtherOriginsCannotWrite(t *testing.T) {
	t.Parallel()
	c := apptest.Serve(t, apptest.Config(t, stacktest.Shared(t)))
	for name, tc := range map[string]struct {
		headers []string
		want    int
	}{
		"curl":           {nil, 201},
		"curl via proxy": {[]string{"Host: catalog.test"}, 201},
		"the docs page":  {[]string{"Origin: " + c.URL, "Sec-Fetch-Site: same-origin"}, 201},
		"on localhost":   {[]string{"Host: localhost:8080", "Origin: http://localhost:8080", "Sec-Fetch-Site: same-origin"}, 201},
		"on IPv6":        {[]string{"Host: [::1]:8080", "Origin: http://[::1]:8080"}, 201},
		"another site":   {[]string{"Origin: https://other.example", "Sec-Fetch-Site: cross-site"}, 403},
		"another port":   {[]string{"Origin: http://127.0.0.1:3000", "Sec-Fetch-Site: same-site"}, 403},
		"an old browser": {[]string{"Origin: https://other.example"}, 403},
		"a local file":   {[]string{"Origin: null"}, 403},
		"DNS rebinding":  {[]string{"Host: localhost.other.example:8080", "Origin: http://localhost.other.example:8080"}, 403},
	} {
		t.Run(name, func(t *testing.T) {
			c.Do(t, "POST", "/products", mug(name), tc.headers...).Want(tc.want)
			stored := strings.Contains(c.Get(t, "/products", tc.headers...).Want(200).Body, `"`+name+`"`)
			if stored != (tc.want == 201) {
				t.Errorf("stored: %t", stored)
			}
		})
	}
}

func TestWithThePrimaryDownStaleAnswersAreOptIn(t *testing.T) {
	t.Parallel()
	servers := stacktest.New(t, stack.Options{})
	c := apptest.Serve(t, apptest.Config(t, servers))
	c.Do(t, "POST", "/products", mug("hot")).Want(201)
	c.Do(t, "POST", "/products", mug("cold")).Want(201)
	c.AwaitCacheStatus(t, "/products/1", "hit")
	stacktest.OK(t, servers.CatchUp(t.Context()))

	const staleIsFine, unverified = "Cache-Control: max-age=0, Stale-If-Error=600", "shelflife; fwd=bypass; detail=unverified"
	if status := c.Get(t, "/products", staleIsFine).Want(200).Header.Get("Cache-Status"); status == unverified {
		t.Error("an unverified answer while the primary is up")
	}
	stacktest.OK(t, servers.Primary.Stop())

	c.Get(t, "/readyz").Want(503, `"status":"unready"`)
	c.Get(t, "/healthz").Want(200)
	c.AwaitBody(t, "/products/1", "database is down").Want(503) // once the lease has run out
	c.Get(t, "/products/1", staleIsFine).Want(200).WantHeader("Cache-Status", "shelflife; hit; detail=unverified")
	c.Do(t, "POST", "/products", mug("new"), staleIsFine).Want(503)
	c.Do(t, "DELETE", "/products/1", "").Want(503)
	for _, path := range []string{"/products/2", "/products?ids=1,2", "/products?q=cold", "/products/by-sku/cold"} {
		c.Get(t, path, staleIsFine).Want(200, `"sku":"cold"`).WantHeader("Cache-Status", unverified)
		refused := c.Get(t, path).Want(503, "database is down") // so the answer above was not cached
		if strings.Contains(refused.Body, servers.Primary.Addr()) {
			t.Errorf("the problem shows the database's address: %s", refused.Body)
		}
	}
	c.Get(t, "/products/3", staleIsFine).Want(404).WantHeader("Cache-Status", unverified)

	stacktest.OK(t, servers.Primary.Start(t.Context()))
	attempt := 0
	stacktest.Eventually(t, "a write to succeed", func() bool {
		attempt++
		return c.Do(t, "POST", "/products", mug(fmt.Sprint(attempt))).Status == http.StatusCreated
	})
}
